"""Oscar's label TSV: a key, a tab, and a JSON list of `class`, `rect` and `conf`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from noc_lightning.core import slow_work
from noc_lightning.data.formats.detection_rows import DetectionRows, say_what_is_covered
from noc_lightning.data.formats.offsets import KeyedRows
from noc_lightning.data.indexes import index_path, kept_array
from noc_lightning.data.records import Record, Records
from noc_lightning.files import fields
from noc_lightning.files.text import decode, parse_json, read_lines, reading
from noc_lightning.photos.detections import Detections, GivenDetections
from noc_lightning.text.catalog import caption_name

LARGE_BYTES = 1 << 25


class IndexedLabels:
    """Label files that are too large to hold. A row is read when it is asked for; it serves as a `DetectionsFile`."""

    def __init__(self, paths: Sequence[Path], classes: Mapping[Any, str], store: Path) -> None:
        self.category_ids, self._rows = classes, KeyedRows(paths, store)
        self.stamp = self._rows.stamp

    def __len__(self) -> int:
        return len(self._rows)

    def __call__(self, record: Record) -> GivenDetections:
        place = self._rows.find(record)
        return GivenDetections() if place is None else GivenDetections(label_row(*self._rows.row(place)), True)

    @cached_property
    def class_names(self) -> list[str]:
        def read() -> np.ndarray:
            names: set[str] = set()
            for place in slow_work(range(len(self)), len(self), "Listing the labels' classes", "row"):
                names.update(label_row(*self._rows.row(place)).names)
            return np.array(sorted(names), str)

        return kept_array(index_path(self._rows.store, "classes", self.stamp), read).tolist()

    def match(self, photos: Iterable[Record]) -> None:
        """A key is an id, so no row can fit two photos."""

    def check_covers(self, records: Records, split: str) -> None:
        say_what_is_covered(self._rows.paths[0], len(self._rows.missing(records)), records, split, [])


def is_label_tsv(path: Path) -> bool:
    with reading(path), path.open("rb") as file:
        return re.match(r'\s*[^\t\n]+\t"?(\[\s*[\]{]|\{)', decode(file.read(1 << 16))) is not None


def read_label_tsv(path: Path) -> DetectionRows:
    rows = (line.split("\t") for _, line in read_lines(path))
    return DetectionRows(by_id={cells[0].strip('"'): GivenDetections(_labels(path, cells), True) for cells in rows})


def label_row(path: Path, cells: list[bytes]) -> Detections:
    """From a file that is read by offset."""
    return _labels(path, [decode(cell, "utf-8") for cell in cells])


def _labels(path: Path, cells: list[str]) -> Detections:
    """Boxes stay in pixels."""
    key, text = cells[0][:40], cells[-1]
    if text.startswith('"'):  # written by a CSV library
        text = text[1:-1].replace('""', '"')
    content = parse_json(text, f"{path}, row {key}")
    objects = fields.optional(content, "objects") if isinstance(content, dict) else content
    rows = fields.listed(objects, path, f"the labels of {key}")
    names = [caption_name(str(fields.get(row, "class", path, f"a label of {key}"))) for row in rows]
    scores = [fields.number(row.get("conf", 1), path, "a label's conf") for row in rows]
    boxes = [fields.box(row.get("rect", [0, 0, 1, 1]), path, key) for row in rows]
    return Detections(names, scores, boxes).take(row for row, name in enumerate(names) if any(map(str.isalnum, name)))
