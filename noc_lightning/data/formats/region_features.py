"""Ready region features: Oscar's and VinVL's files, and bottom-up attention's."""

import base64
import binascii
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from noc_lightning.core import FormatError, a_few, first_line
from noc_lightning.data.formats.detections import AnyDetections
from noc_lightning.data.formats.label_tsv import IndexedLabels
from noc_lightning.data.formats.offsets import KeyedRows
from noc_lightning.data.records import Record, Records
from noc_lightning.data.vision import Features
from noc_lightning.files.text import decode, read_yaml
from noc_lightning.photos.detections import Detections
from noc_lightning.photos.loading import full_size

_BOX_VALUES = 6  # Oscar appends x1, y1, x2, y2, width and height, over the photo's size


class RegionFiles:
    """Feature rows and label rows, joined by key and read by offset.

    Args:
        paths: Feature TSVs, or Oscar's YAML files that name a `feature` and a `label` TSV.
        given: Detections to use in place of the YAML files' labels.
    """

    def __init__(
        self, paths: Sequence[Path], store: Path, given: AnyDetections | None, max_detections: int, min_score: float
    ) -> None:
        named = [_named_in(path) if path.suffix.lower() in (".yaml", ".yml") else {"feature": path} for path in paths]
        self.given, self.max_detections, self.min_score = given, max_detections, min_score
        self._features = KeyedRows([files["feature"] for files in named], store)
        self._labels = IndexedLabels([files["label"] for files in named if "label" in files], {}, store)
        if not len(self._features):
            raise FormatError(paths[0], "holds no rows.")
        if given is None and not len(self._labels):
            raise FormatError(paths[0], "has features but no object names. Give those as --data.detections.")
        features = (_decode(*self._features.row(place))[0] for place in range(len(self._features)))
        self.width = next((regions.shape[1] for regions in features if len(regions)), 0)

    @property
    def class_names(self) -> list[str]:
        return self._labels.class_names

    def check_covers(self, records: Records, split: str) -> None:
        if self.given:
            self.given.check_covers(records, split)
        if len(missing := self._features.missing(records)):
            ids = a_few(records[position].id for position in missing)
            raise FormatError(a_few(self._features.paths), f"no features for {len(missing):,} {split} photos: {ids}")

    def __call__(self, position: int, record: Record) -> Features:
        place = self._features.find(record)
        assert place is not None  # `check_covers` ran in setup
        path, cells = self._features.row(place)
        regions, boxes, size = _decode(path, cells)
        if not len(regions):
            regions = np.zeros((0, self.width), np.float32)
        if regions.shape[1] != self.width:
            raise FormatError(
                path, f"photo {record.id} has features of width {regions.shape[1]}, but others of {self.width}."
            )
        given = self.given(record) if self.given else self._labels(record)
        if size is None and given.in_pixels and len(given.detections):
            size = _size(record, given.detections, boxes)
        found = given.within(size or (1, 1)).clipped().best(self.max_detections, self.min_score)
        return Features(regions.sum(axis=0) / max(len(regions), 1), regions, boxes, found)


def _size(record: Record, labels: Detections, boxes: np.ndarray) -> tuple[int, int]:
    """The photo's size. Without the photo, it is estimated by making labels and regions reach equally far."""
    if Path(record.path).is_file():
        return full_size(record.load())
    reach = boxes[:, 2:].max(axis=0).clip(min=0.01) if len(boxes) else 1
    width, height = (labels.boxes[:, 2:].max(axis=0) / reach).round().clip(min=1)
    return int(width), int(height)


def _named_in(path: Path) -> dict[str, Path]:
    content = read_yaml(path)
    if not isinstance(content, dict) or not content.get("feature"):
        raise FormatError(path, "names no `feature` file.")
    return {kind: path.parent / str(content[kind]) for kind in ("feature", "label") if content.get(kind)}


def _decode(path: Path, cells: list[bytes]) -> tuple[np.ndarray, np.ndarray, tuple[int, int] | None]:
    """Features (regions, width), boxes (regions, 4) as fractions, and the photo's size where the row has it."""
    key = decode(cells[0][:40], "utf-8")
    try:
        if len(cells) == 6:
            size, count = (int(cells[1]), int(cells[2])), int(cells[3])
            if min(size) < 1:
                raise ValueError(f"its size is {size}")
            boxes = _floats(cells[4], count).reshape(count, 4) / np.array(size * 2, np.float32)
            return _floats(cells[5], count), boxes, size
        if len(cells) == 2:
            row = json.loads(cells[1])
            values = _floats(row["features"], int(row["num_boxes"]))
        elif len(cells) == 3:
            values = _floats(cells[2], int(cells[1]))
        else:
            raise ValueError(f"it has {len(cells)} cells, not Oscar's 2, VinVL's 3 or bottom-up's 6")
        if len(values) and values.shape[1] <= _BOX_VALUES:
            raise ValueError(f"its width is {values.shape[1]}, and {_BOX_VALUES} values are the box alone")
        if len(values) and not _are_boxes(values[:, -_BOX_VALUES:]):
            raise ValueError("each region must be float32 and end with x1, y1, x2, y2, width and height, from 0 to 1")
        return values[:, :-_BOX_VALUES], values[:, -_BOX_VALUES:-2].reshape(len(values), 4), None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError, binascii.Error) as error:
        raise FormatError(path, f"the row of {key} holds no region features: {first_line(error)}.") from error


def _are_boxes(values: np.ndarray) -> bool:
    """Oscar's tools count a box's last pixel in, so its size may differ a little from its corners."""
    corners, sizes = values[:, :4], values[:, 4:]
    fit = abs(corners[:, 2:] - corners[:, :2] - sizes) < 0.02
    return bool((abs(values - 0.5) < 0.7).all() and fit.all() and sizes.max() > 0.02)


def _floats(encoded: bytes | str, count: int) -> np.ndarray:
    values = np.frombuffer(base64.b64decode(encoded), "<f4")
    if count < 0 or (len(values) % count if count else len(values)) or (count and not len(values)):
        raise ValueError(f"{len(values)} values do not divide among {count} boxes")
    if not np.isfinite(values).all():
        raise ValueError("a value is not finite")
    # Two float16 values that are read as one float32 are nearly 0 wherever the second is small.
    if np.count_nonzero(abs(values) < 1e-12) - np.count_nonzero(values == 0) > 0.05 * len(values):
        raise ValueError("its values must be float32, and look like float16")
    return values.reshape(count, len(values) // max(count, 1))
