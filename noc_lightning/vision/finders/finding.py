"""What a finder saw in a photo."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from noc_lightning.text.names import ObjectName

RUNNERS_UP = 2


class Match(NamedTuple):
    """An object, how well a view of a photo fits it (from 0 to 1), and its example that fitted best, if it has any."""

    object: ObjectName
    score: float
    example: Any = None


@dataclass(eq=False)
class Finding:
    """One thing in a photo, and the names that it could have.

    Attributes:
        matches: The best name, then its runners-up.
        box: Corners as fractions of the photo.
        threshold: The least score at which the best name is written.
        tied: The names that fit equally well, the best one included. Then none of them is written.
        view: The box's vector, from a CLIP-family finder.
        rank: What orders one photo's findings of one kind.
        fits_whole: The name fits the whole photo too, and not only `box`.
    """

    matches: list[Match]
    box: np.ndarray
    threshold: float = 0.0
    tied: list[ObjectName] = field(default_factory=list)
    view: Tensor | None = field(default=None, repr=False)
    rank: float = field(default=0.0, repr=False)
    fits_whole: bool = field(default=False, repr=False)

    @classmethod
    def by_name(
        cls, matches: list[Match], box: np.ndarray, threshold: float = 0.0, view: Tensor | None = None
    ) -> "Finding":
        """Names tie only if they are looked for by the same words. The best one's own threshold comes first."""
        best, score, _ = matches[0]
        alike = [match.object for match in matches if match.object.look_for.lower() == best.look_for.lower()]
        threshold = threshold if best.threshold is None else best.threshold
        return cls(matches, box, threshold, alike if len(alike) > 1 else [], view, 0.0 if view is None else score)

    @property
    def name(self) -> str:
        return self.matches[0].object.name

    @property
    def score(self) -> float:
        return self.matches[0].score

    @property
    def is_sure(self) -> bool:
        return self.score >= self.threshold and not self.tied

    @property
    def shared(self) -> ObjectName | None:
        """What tied names have in common, to be written in their place: their kind."""
        kinds = {item.stands_for for item in self.tied}
        kind = kinds.pop() if len(kinds) == 1 else None
        return ObjectName(kind) if kind and self.score >= self.threshold else None
