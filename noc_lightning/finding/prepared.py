"""The user's names, ready for any number of photos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from noc_lightning.finding.finder import is_fine_grained
from noc_lightning.finding.findings import Finding
from noc_lightning.finding.views import Views
from noc_lightning.names.mentions import Mentions
from noc_lightning.names.object_name import ObjectName, name_key

Look = Callable[[Sequence[Views]], list[list[Finding]]]
"""One way of looking, with the vectors and thresholds that it needs: for each photo, what it may show."""

NeedsBoxes = Callable[[Sequence[Views]], list[bool]]


def for_none(photos: Sequence[Views]) -> list[bool]:
    return [False] * len(photos)


def for_all(photos: Sequence[Views]) -> list[bool]:
    return [True] * len(photos)


@dataclass(frozen=True)
class PreparedNames:
    """What `Captioner.prepare` gives. It belongs to that captioner's finder.

    Attributes:
        wanted: The objects to look for.
        required: Those to mention whether they are found or not.
        looks: By example, by name and among the detections, as far as each applies.
        needs_boxes: For each of some photos, whether any of those needs the detector's boxes.
        reads_tags: Whether the names that each photo has already are wanted too.
        learned: The drafter's `learned_names`.
        unasked: Those of them that are wanted for that reason alone.
    """

    wanted: Sequence[ObjectName] = ()
    required: Sequence[ObjectName] = ()
    looks: Sequence[Look] = ()
    needs_boxes: NeedsBoxes = for_none
    reads_tags: bool = False
    learned: Sequence[ObjectName] = ()
    unasked: Sequence[ObjectName] = ()

    @cached_property
    def by_name(self) -> dict[str, ObjectName]:
        """The wanted objects, whatever their letter case and the form of their accents."""
        return {name_key(item.name): item for item in self.wanted}

    @cached_property
    def mentions(self) -> Mentions:
        """Of all the user's objects."""
        return Mentions([*self.wanted, *self.required])

    @cached_property
    def taught(self) -> list[str]:
        """For each object that has examples, what it is taken for: "Rex: a dog, an individual"."""
        return [item.told() for item in (*self.wanted, *self.required) if item.examples]

    @cached_property
    def are_fine_grained(self) -> bool:
        return is_fine_grained(self.wanted)
