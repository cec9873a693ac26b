"""What a captioner is asked for, and what it gives back."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from noc_lightning.text.names import ObjectName
from noc_lightning.vision.detections import Detections


class Wanted(NamedTuple):
    """One of the user's objects, found in the photo or `required` whether it is there or not.

    `seen_as` is the detector's class for the box in which it was found.
    """

    object: ObjectName
    score: float
    required: bool = False
    seen_as: str | None = None


class Chip(NamedTuple):
    """A word or name in an explanation, with a note under it."""

    text: str
    note: str = ""
    marked: bool = False


class Trace(Protocol):
    """How a caption came about."""

    before_title: ClassVar[str]

    @property
    def before(self) -> str | None:
        """The caption before revision, or without constraints."""

    def explain(self) -> dict[str, list[Chip]]:
        """Its stages by title, for a report."""


@dataclass
class Caption:
    """One photo's caption.

    Attributes:
        objects: The detected or wanted objects that it names, and their scores.
        novel: Those of them that the user asked for, or that no training caption names.
    """

    text: str
    detections: Detections
    trace: Trace
    objects: dict[str, float]
    novel: list[ObjectName]
