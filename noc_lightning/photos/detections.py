"""What a detector found in one photo."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

WHOLE_PHOTO = (0.0, 0.0, 1.0, 1.0)


class Detections:
    """Named boxes.

    Attributes:
        names: One class name a box.
        scores: (boxes,), from 0 to 1.
        boxes: (boxes, 4): left, top, right and bottom, as fractions of the photo's width and height.
    """

    __slots__ = ("boxes", "names", "scores")

    def __init__(self, names: Iterable[str] = (), scores: ArrayLike = (), boxes: ArrayLike = ()) -> None:
        self.names = tuple(names)
        self.scores = np.asarray(scores, np.float32).reshape(len(self.names))
        self.boxes = np.asarray(boxes, np.float32).reshape(len(self.names), 4)

    def __repr__(self) -> str:
        listed = (f"{name} {score:.2f}" for name, score in zip(self.names, self.scores, strict=True))
        return f"Detections({', '.join(listed)})"

    def __len__(self) -> int:
        return len(self.names)

    def __add__(self, other: "Detections") -> "Detections":
        scores, boxes = np.concatenate([self.scores, other.scores]), np.concatenate([self.boxes, other.boxes])
        return Detections(self.names + other.names, scores, boxes)

    @property
    def areas(self) -> np.ndarray:
        """(boxes,): the share of the photo that each covers."""
        return (self.boxes[:, 2:] - self.boxes[:, :2]).clip(min=0).prod(axis=1)

    def take(self, indices: Iterable[int]) -> Self:
        chosen = list(indices)
        return type(self)(tuple(self.names[index] for index in chosen), self.scores[chosen], self.boxes[chosen])

    def best(self, most: int | None = None, min_score: float = 0.0, min_area: float = 0.0) -> Self:
        """The `most` highest-scoring boxes that are sure and large enough, best first."""
        order = np.argsort(-self.scores, kind="stable")
        return self.take(order[((self.scores >= min_score) & (self.areas >= min_area))[order]][:most])

    def distinct(self) -> Self:
        """The first box of each name."""
        return self.take(self.names.index(name) for name in dict.fromkeys(self.names))

    def clipped(self) -> Self:
        """Boxes cut to the photo, less those that lie wholly outside it."""
        inside = (self.boxes[:, :2] < 1).all(axis=1) & (self.boxes[:, 2:] > 0).all(axis=1)
        return type(self)(self.names, self.scores, self.boxes.clip(0, 1)).take(np.flatnonzero(inside))

    def rows(self) -> list[dict[str, object]]:
        """As plain data, for JSON."""
        return [
            {"name": name, "score": round(score, 4), "box": [round(edge, 4) for edge in box]}
            for name, score, box in zip(self.names, self.scores.tolist(), self.boxes.tolist(), strict=True)
        ]


@dataclass(frozen=True, eq=False)
class GivenDetections:
    """Detections from a file, whose boxes may be in pixels of a photo that has not been opened yet.

    Attributes:
        frame: The size that the photo had when its boxes were drawn, if the file says so.
    """

    detections: Detections = field(default_factory=Detections)
    in_pixels: bool = False
    frame: tuple[float, float] | None = None

    def within(self, size: tuple[int, int]) -> Detections:
        found = self.detections
        boxes = found.boxes / ((self.frame or size) * 2) if self.in_pixels else found.boxes
        return Detections(found.names, found.scores, boxes)

    def joined(self, other: "GivenDetections") -> "GivenDetections":
        """With those of another row for the same photo, the best first."""
        return replace(self if len(self.detections) else other, detections=(self.detections + other.detections).best())

    def as_bytes(self) -> bytes:
        found = self.detections
        return repr((found.names, self.in_pixels)).encode() + found.scores.tobytes() + found.boxes.tobytes()


def crop_box(box: np.ndarray, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """A box of fractions as whole pixels, at least one wide and high."""
    width, height = size
    left, top = min(int(box[0] * width), width - 1), min(int(box[1] * height), height - 1)
    return left, top, max(round(float(box[2]) * width), left + 1), max(round(float(box[3]) * height), top + 1)


def area(box: np.ndarray) -> float:
    return float((box[2:] - box[:2]).clip(min=0).prod())


def shared_area(first: np.ndarray, second: np.ndarray) -> float:
    return area(np.concatenate([np.maximum(first[:2], second[:2]), np.minimum(first[2:], second[2:])]))


def iou(first: np.ndarray, second: np.ndarray) -> float:
    shared = shared_area(first, second)
    return shared / max(area(first) + area(second) - shared, 1e-9)
