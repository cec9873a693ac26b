"""What a reward is, and what it is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from noc_lightning.data.batch import Batch
from noc_lightning.data.records import Record
from noc_lightning.objectives.part import Needs, Objective, PhotoKind


@dataclass(frozen=True)
class Rollouts:
    """Captions that the model wrote. For each, its photo's row in `batch`, and whether it ended before being cut."""

    batch: Batch
    photos: list[int]
    captions: list[str]
    ended: list[bool]

    def take(self, rows: Sequence[int]) -> "Rollouts":
        return Rollouts(
            self.batch, [self.photos[r] for r in rows], [self.captions[r] for r in rows], [self.ended[r] for r in rows]
        )


class Reward(Objective):
    """A term of the self-critical reward. Subclasses write `__call__`.

    Args:
        weight: Its factor; 0 switches it off.
        cap: The most that it gives, before weighting.
        photos: The photos that it is for; by default those that the paper gives it to.
    """

    usual_photos: PhotoKind = "all"

    def __init__(self, weight: float = 1.0, cap: float | None = None, photos: PhotoKind | None = None) -> None:
        self.weight, self.cap, self.photos = weight, cap, photos or self.usual_photos

    def applies_to(self, record: Record) -> bool:
        return self.photos in ("all", "captioned" if record.captions else "uncaptioned")

    def needs(self) -> Needs:
        return Needs(self.photos)

    def __call__(self, rollouts: Rollouts) -> Tensor | Sequence[float]:
        """One number a caption."""
        raise NotImplementedError
