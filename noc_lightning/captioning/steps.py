"""From photos to captions, step by step. While a server drafts one batch, the next can be begun."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch

from noc_lightning.captioning.result import Result
from noc_lightning.checking.checker import call_witnesses, check
from noc_lightning.checking.other_drafts import naming_most, truest
from noc_lightning.core import InputError, PhotoError, ServerError
from noc_lightning.drafting.drafter import Coming, Draft, Drafter
from noc_lightning.drafting.styles import Style
from noc_lightning.finding.findings import Found
from noc_lightning.finding.object_finder import ObjectFinder
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.photos.loading import is_blank
from noc_lightning.photos.photo import Photo
from noc_lightning.revision.alt_text import revise_as_alt_text
from noc_lightning.revision.reviser import revise


class Begun(NamedTuple):
    """A batch whose drafts may still be on their way."""

    photos: Sequence[Photo]
    found: Sequence[Found]
    written: Sequence[str | Draft | Coming]


@torch.no_grad()
def begin_captions(photos: Sequence[Photo], names: PreparedNames, finder: ObjectFinder, drafter: Drafter) -> Begun:
    # 1. Find the user's objects.
    found = finder.find(photos, names, drafter.classes)

    # 2. Draft a text for each photo.
    written = drafter.draft(photos, found)
    if isinstance(written, str) or len(written) != len(photos):
        raise ValueError(f"{type(drafter).__name__}.draft must return a list with one caption for each photo.")
    return Begun(photos, found, written)


@torch.no_grad()
def finish_captions(
    begun: Begun, names: PreparedNames, finder: ObjectFinder, drafter: Drafter, style: Style
) -> list[Result | InputError]:
    arrived = list(map(partial(_arrived, drafter), begun.written, begun.photos))
    rows = [row for row, draft in enumerate(arrived) if isinstance(draft, Draft)]
    photos, found = [begun.photos[row] for row in rows], [begun.found[row] for row in rows]
    drafts = [draft for draft in arrived if isinstance(draft, Draft)]

    # 3. A draft that names more of what was found, or a truer one, may take the first one's place.
    witnesses = call_witnesses(photos, found, drafts, finder)
    for choose in (naming_most, truest):
        drafts = list(map(choose, drafts, witnesses, [own.to_name for own in found]))

    # 4. Revise it, so that it names what was found.
    revised, reviser = [], revise_as_alt_text if style == "alt" else revise
    for draft, photo, own in zip(drafts, photos, found, strict=True):
        revised.append(reviser(draft, own.to_name, partial(finder.sight, photo), names))

    # 5. Check it, and gather all that is known of each photo in its result.
    checked = map(check, revised, witnesses, found)
    results = map(partial(Result.of_draft, names=names), revised, photos, found, checked)
    return [next(results) if isinstance(draft, Draft) else draft for draft in arrived]


def _arrived(drafter: Drafter, written: str | Draft | Coming, photo: Photo) -> Draft | InputError:
    """A drafter may give plain text."""
    try:
        draft = written() if callable(written) else written
    except (PhotoError, ServerError) as error:
        return error
    return _unless_blank(Draft(draft, drafter.judge(photo)) if isinstance(draft, str) else draft, photo)


def _unless_blank(draft: Draft, photo: Photo) -> Draft:
    """Shown a picture of one colour, any captioner invents a scene."""
    if draft.is_given or not is_blank(photo.image):
        return draft
    return replace(draft, text="A blank picture.", others=(), go_on=None, is_foreign=False, is_final=True, trace=None)
