"""What a drafter is, and the simplest one: text that was written elsewhere."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import torch

from noc_lightning.core.trace import Trace
from noc_lightning.drafting.judges import Judge
from noc_lightning.finding.findings import Found
from noc_lightning.finding.proposer import Proposer
from noc_lightning.names.object_name import ObjectName
from noc_lightning.photos.photo import Photo


@dataclass(frozen=True)
class Draft:
    """A first caption of one photo.

    Attributes:
        judge: If the drafter has one ready from writing this.
        is_given: It is someone's wording. So only a required name may be added at its end.
        others: Further drafts, for the check to turn to if it doubts this one.
        go_on: Writes another draft, which opens with the given words. Revision asks for it.
        retell: Writes another draft, with the given hint before its instruction.
        is_foreign: It is not in English, so no name is added to it.
        is_final: The check may neither swap it nor cut it.
        trace: How the names got in, once they have. CRN and P2C put them in by their papers' own methods.
        novel: The names in it that no training caption has.
    """

    text: str
    judge: Judge | None = None
    is_given: bool = False
    others: Sequence[str] = ()
    go_on: Callable[[str], str] | None = None
    retell: Callable[[str], str] | None = None
    is_foreign: bool = False
    is_final: bool = False
    trace: Trace | None = None
    novel: Collection[str] = ()


Coming = Callable[[], Draft]
"""Waits for a draft that is being written elsewhere. A `PhotoError` from it fails only its own photo."""


class Drafter:
    """Writes each photo's first caption. A subclass writes `draft`, and `judge` if it can score a given sentence."""

    device: torch.device | None = None
    """Where its networks run. The finder's go there too."""
    proposer: Proposer | None = None
    """For a drafter that was trained on a detector's boxes: how they are made."""
    classes: Collection[str] | None = None
    """For such a drafter: the detected classes that it names without being asked."""
    category_ids: Mapping[int, str] | None = None
    """For such a drafter: the classes by their ids in its training data's files."""
    learned_names: Sequence[ObjectName] = ()
    """Names that it has learned from a few labels, and may be guessing. They are always looked for."""
    photos_ahead = 0
    """For a drafter whose drafts are `Coming`: how many photos it is given before the first draft is waited for."""

    def draft(self, photos: Sequence[Photo], found: Sequence[Found]) -> Sequence[str | Draft | Coming]:
        """One caption for each photo. It need not have the names, since revision puts them in.

        Args:
            photos: Each has its PIL `image`, and its `file` if it came from one.
            found: For each photo, `to_name` lists the user's objects that the caption should name.
        """
        raise NotImplementedError

    def judge(self, photo: Photo) -> Judge | None:
        """A function from some sentences to their log-probabilities. Revision and the check use it."""
        return None

    def fetch(self) -> None:
        """Load what it needs now, so that a fault shows before any long work."""


class GivenText(Drafter):
    """Takes each photo's own `text`.

    Args:
        judged_by: The drafter that would otherwise have written.
    """

    def __init__(self, judged_by: Drafter) -> None:
        self.judged_by = judged_by

    def draft(self, photos: Sequence[Photo], found: Sequence[Found]) -> list[Draft]:
        return [Draft(photo.text or "", self.judged_by.judge(photo), is_given=True, is_final=True) for photo in photos]
