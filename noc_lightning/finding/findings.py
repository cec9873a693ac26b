"""What was found in a photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from noc_lightning.names.object_name import ObjectName
from noc_lightning.photos.detections import WHOLE_PHOTO, Detections

if TYPE_CHECKING:
    from torch import Tensor

RUNNERS_UP = 2


@dataclass(frozen=True, eq=False)
class Finding:
    """One of the user's objects in one photo.

    Attributes:
        score: From 0 to 1.
        box: Corners as fractions of the photo.
        threshold: The least score at which the name is written.
        tied: The names that fit equally well, this one included. Then none of them is written.
        runners_up: The next best names for the same box.
        example: The object's example that fitted best, if it has any.
        view: The box's vector, from a CLIP-family finder.
        appearance: The mean of such vectors over the object's examples.
        rank: What orders one photo's findings of one kind.
        fits_whole: The name fits the whole photo too, and not only `box`.
        is_held_back: It was found, but the caption has no sure place for it.
        required: It must be mentioned, whether it is there or not.
        is_vouched: The user has said that the photo shows it.
        is_tagged: They have said so with a tag, or in a report.
        is_subject: It was found in the whole photo, or in a large part of it.
        is_optional: It comes from a long list, and is written only if it improves the caption.
        detected_as: The detector's class for its box.
        beside: The detector's classes for the other things in the photo.
    """

    object: ObjectName
    score: float = 1.0
    box: np.ndarray = field(default_factory=lambda: np.array(WHOLE_PHOTO, np.float32), repr=False)
    threshold: float = 0.0
    tied: Sequence[ObjectName] = ()
    runners_up: Sequence["Finding"] = field(default=(), repr=False)
    example: Any = field(default=None, repr=False)
    view: "Tensor | None" = field(default=None, repr=False)
    appearance: "Tensor | None" = field(default=None, repr=False)
    rank: float = field(default=0.0, repr=False)
    fits_whole: bool = field(default=False, repr=False)
    is_held_back: bool = False
    required: bool = False
    is_vouched: bool = False
    is_tagged: bool = False
    is_subject: bool = False
    is_optional: bool = False
    detected_as: str | None = None
    beside: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.object.name

    @property
    def is_sure(self) -> bool:
        return self.score >= self.threshold and not (self.tied or self.is_held_back)

    @property
    def shared_kind(self) -> ObjectName | None:
        """What tied names have in common, to be written in their place."""
        kinds = {item.stands_for for item in self.tied}
        kind = kinds.pop() if len(kinds) == 1 else None
        return ObjectName(kind) if kind and self.score >= self.threshold else None


@dataclass(frozen=True)
class Found:
    """All that the step of finding says about one photo.

    Attributes:
        detections: The detector's boxes, if it ran, or those that the user gave.
        findings: One for each thing that is or may be one of the user's objects.
        to_name: What the caption should name: the required objects, then the sure findings.
        view: The whole photo's vector, if the finder has made it.
    """

    detections: Detections
    findings: Sequence[Finding]
    to_name: Sequence[Finding]
    view: "Tensor | None" = field(default=None, repr=False)
