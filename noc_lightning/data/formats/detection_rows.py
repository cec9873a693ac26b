"""What every reader of detections gives."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError, a_few, say
from noc_lightning.data.records import Records
from noc_lightning.photos.detections import Detections, GivenDetections

Box = tuple[str, float, Sequence[float]]
"""A name, a score, and corners."""


@dataclass
class DetectionRows:
    """A file's detections, by the photo's path as the file gives it, or else by the photo's id.

    Attributes:
        classes: All names that the file could have held, where it says so.
        category_ids: The file's own numbers for them.
    """

    by_file: dict[str, GivenDetections] = field(default_factory=dict)
    by_id: dict[str, GivenDetections] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)
    category_ids: Mapping[Any, str] | None = None


def as_given(boxes: Iterable[Box], in_pixels: bool, frame: tuple[float, float] | None = None) -> GivenDetections:
    return GivenDetections(Detections(*zip(*boxes, strict=True)), in_pixels, frame)


def say_what_is_covered(path: Path, without: int, records: Records, split: str, listed: Iterable[str]) -> None:
    """`without` of the photos have no row. If that is all of them, it is the wrong file."""
    if len(records) and without == len(records):
        has = f" It has {keys}." if (keys := a_few(listed)) else ""
        raise FormatError(path, f"names none of the {split} photos, which are {a_few(r.id for r in records)}.{has}")
    if without:
        say(f"{without:,} of {len(records):,} {split} photos have no detection in {path.name}.")
