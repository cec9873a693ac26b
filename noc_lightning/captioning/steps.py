"""From photos to captions, step by step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from noc_lightning.captioning.result import Result
from noc_lightning.checking.checker import call_witnesses, check
from noc_lightning.checking.other_drafts import naming_most, truest
from noc_lightning.drafting.drafter import Draft, Drafter
from noc_lightning.finding.object_finder import ObjectFinder
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.photos.loading import is_blank
from noc_lightning.photos.photo import Photo
from noc_lightning.revision.reviser import revise


@torch.no_grad()
def caption_photos(
    photos: Sequence[Photo], names: PreparedNames, finder: ObjectFinder, drafter: Drafter
) -> list[Result]:
    """One batch."""
    # 1. Find the user's objects.
    found = finder.find(photos, names, drafter.classes)

    # 2. Draft a sentence for each photo. One that names more of them, or a truer one, may take its place.
    drafts = _drafts(drafter, photos, drafter.draft(photos, found))
    drafts = list(map(_unless_blank, drafts, photos))
    witnesses = call_witnesses(photos, found, drafts, finder)
    for choose in (naming_most, truest):
        drafts = list(map(choose, drafts, witnesses, [own.to_name for own in found]))

    # 3. Revise it, so that it names what was found.
    revised = []
    for draft, photo, own in zip(drafts, photos, found, strict=True):
        revised.append(revise(draft, own.to_name, partial(finder.sight, photo), names))

    # 4. Check it.
    checked = map(check, revised, witnesses, found)

    # 5. Gather all that is known of each photo in its result.
    return list(map(partial(Result.of_draft, names=names), revised, photos, found, checked))


def _drafts(drafter: Drafter, photos: Sequence[Photo], written: Sequence[str | Draft]) -> list[Draft]:
    """A drafter may give plain text."""
    if isinstance(written, str) or len(written) != len(photos):
        raise ValueError(f"{type(drafter).__name__}.draft must return a list with one caption for each photo.")
    pairs = zip(written, photos, strict=True)
    return [draft if isinstance(draft, Draft) else Draft(draft, drafter.judge(photo)) for draft, photo in pairs]


def _unless_blank(draft: Draft, photo: Photo) -> Draft:
    """Shown a picture of one colour, any captioner invents a scene."""
    if draft.is_given or not is_blank(photo.image):
        return draft
    return replace(draft, text="A blank picture.", others=(), go_on=None, is_final=True, trace=None)
