"""Captions that were written elsewhere, as drafts."""

from collections.abc import Sequence

from noc_lightning.drafting.drafter import Draft, Drafter
from noc_lightning.finding.findings import Found
from noc_lightning.photos.photo import Photo


class GivenText(Drafter):
    """Takes each photo's own `text`. It is someone's wording, so a name that has no place in it is not added.

    Args:
        judged_by: The drafter that would otherwise have written.
    """

    def __init__(self, judged_by: Drafter) -> None:
        self.judged_by = judged_by

    def draft(self, photos: Sequence[Photo], found: Sequence[Found]) -> list[Draft]:
        return [Draft(photo.text or "", self.judged_by.judge(photo), may_grow=False) for photo in photos]
