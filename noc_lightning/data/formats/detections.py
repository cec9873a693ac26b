"""Ready detections, in any of the forms that people have them in."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, product
from pathlib import Path
from typing import Any

from noc_lightning.core.errors import FormatError, first_line
from noc_lightning.core.messages import a_few, say
from noc_lightning.data.formats import coco, fields
from noc_lightning.data.formats.offsets import record_keys
from noc_lightning.data.records import Record, Records, id_key
from noc_lightning.files.tables import read_table
from noc_lightning.files.text import decode, parse_json, read_lines, read_yaml, reading
from noc_lightning.text.catalog import COCO_CLASSES, caption_name
from noc_lightning.vision.detections import WHOLE_PHOTO, Detections, GivenDetections

FILE_TITLES = (
    "file",
    "file_name",
    "image",
    "image_name",
    "photo",
    "path",
    "image_path",
    "file_path",
    "img",
    "image_id",
    "id",
)
_COLUMNS = {
    "file": FILE_TITLES,
    "names": ("names", "name", "objects", "object", "labels", "label", "tags", "classes", "class"),
    "score": ("score", "confidence", "conf"),
}
_CLASS_LISTS = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")


class DetectionsFile:
    """COCO results (`.json`), a folder of YOLO labels, Oscar's label TSV, or a table of file and names.

    Photos are found by the end of their path, their file name, its stem, or their id.
    """

    def __init__(self, path: Path, classes: Mapping[Any, str]) -> None:
        self.path = path
        self.category_ids: Mapping[Any, str] = classes
        """The names that `category_id`s stand for."""
        possible: list[str] = []
        if path.is_dir():
            self._by_key, possible = _read_yolo(path)
        elif path.suffix.lower() == ".json":
            self._by_key, self.category_ids = coco.read_detections(path, classes)
        else:
            self._by_key = _read_labels(path) if _is_label_tsv(path) else _read_names(path)
        found = set(chain.from_iterable(given.detections.names for given in self._by_key.values()))
        possible = possible or (
            list(classes.values()) if found <= set(classes.values()) and path.suffix.lower() == ".json" else []
        )
        self.class_names = list(dict.fromkeys([*possible, *sorted(found)]))

    def __call__(self, record: Record) -> GivenDetections:
        return self._find(record) or GivenDetections()

    def _find(self, record: Record) -> GivenDetections | None:
        parts = Path(record.path).parts
        keys = []
        for start in range(len(parts) - 1):  # "a/1.jpg" must be told from "b/1.jpg", so longer paths come first
            tail = "/".join(parts[start:]).replace("//", "/")
            keys += [tail, os.path.splitext(tail)[0]]
        keys += record_keys(record)
        return next((self._by_key[key] for key in keys if key in self._by_key), None)

    def check_covers(self, records: Records, split: str) -> None:
        without = sum(self._find(record) is None for record in records)
        if len(records) and without == len(records):
            raise FormatError(
                self.path,
                f"names none of the {split} photos. It has {a_few(self._by_key)}; they are "
                f"{a_few(r.id for r in records)}.",
            )
        if without:
            say(f"{without:,} of {len(records):,} {split} photos have no detection in {self.path.name}.")


def label_row(path: Path, cells: list[bytes]) -> Detections:
    """Oscar's key, tab, and JSON list of `class`, `rect` and `conf`. Boxes stay in pixels."""
    key = cells[0][:40].decode(errors="replace")
    text = decode(cells[-1])
    if text.startswith('"'):  # written by a CSV library
        text = text[1:-1].replace('""', '"')
    content = parse_json(text, f"{path}, row {key}")
    rows = fields.listed(
        fields.optional(content, "objects") if isinstance(content, dict) else content, path, f"the labels of {key}"
    )
    names = [caption_name(str(fields.get(row, "class", path, f"a label of {key}"))) for row in rows]
    scores = [fields.number(row.get("conf", 1), path, "a label's conf") for row in rows]
    boxes = [fields.box(row.get("rect", [0, 0, 1, 1]), path, key) for row in rows]
    return Detections(names, scores, boxes).take(row for row, name in enumerate(names) if any(map(str.isalnum, name)))


def _start_of(path: Path) -> bytes:
    with reading(path), path.open("rb") as file:
        return file.read(1 << 20)


def _is_label_tsv(path: Path) -> bool:
    start = _start_of(path)
    return re.match(r'\s*[^\t\n]+\t"?[\[{]', start.decode(json.detect_encoding(start), "replace")) is not None


def _read_labels(path: Path) -> dict[str, GivenDetections]:
    """Line by line, since Open Images' labels are gigabytes."""
    with path.open(encoding=json.detect_encoding(_start_of(path)), errors="surrogateescape") as file:
        rows = (line.strip().encode(errors="surrogateescape").split(b"\t") for line in file if line.strip())
        return {id_key(decode(cells[0]).strip('"')): GivenDetections(label_row(path, cells), True) for cells in rows}


def _read_names(path: Path) -> dict[str, GivenDetections]:
    by_file: dict[str, dict[str, float]] = defaultdict(dict)
    for line, row in read_table(path, _COLUMNS, ["file", "names"]):
        if not row["file"]:
            raise FormatError(path, "this row names no file.", line)
        score = fields.number(row["score"], path, "a score", line) if row["score"] else 1.0
        names = [" ".join(name.split()) for name in re.split(r"[,;|\n]", row["names"]) if any(map(str.isalnum, name))]
        by_file[id_key(row["file"].replace("\\", "/").removeprefix("./"))] |= dict.fromkeys(names, score)
    return {
        key: GivenDetections(Detections(tuple(scores), list(scores.values()), [WHOLE_PHOTO] * len(scores)))
        for key, scores in by_file.items()
    }


def _read_yolo(folder: Path) -> tuple[dict[str, GivenDetections], list[str]]:
    """A text file a photo, with lines of class, centre x, centre y, width, height and perhaps a score."""
    names, found = _yolo_classes(folder), {}
    for path in sorted(folder.rglob("[!.]*.txt")):
        if path.name in _CLASS_LISTS:
            continue
        rows = []
        for line, text in read_lines(path):
            values = [fields.number(cell, path, "each value", line) for cell in text.split()]
            if len(values) not in (5, 6) or max(values[1:5]) > 1.5:
                raise FormatError(
                    path, "expected class, centre x, centre y, width, height (from 0 to 1) and perhaps a score.", line
                )
            if values[0] not in names:
                raise FormatError(
                    path, f"class {values[0]:g} is none of the {len(names)} known. List the names in classes.txt.", line
                )
            x, y, width, height = values[1:5]
            rows.append(
                (
                    names[int(values[0])],
                    [*values, 1.0][5],
                    (x - width / 2, y - height / 2, x + width / 2, y + height / 2),
                )
            )
        found[id_key(path.relative_to(folder).with_suffix("").as_posix())] = GivenDetections(
            Detections(*zip(*rows, strict=True))
        )
    stems = defaultdict(list)
    for key in found:
        stems[id_key(key.rpartition("/")[2])].append(key)
    return {stem: found[keys[0]] for stem, keys in stems.items() if len(keys) == 1} | found, list(names.values())


def _yolo_classes(folder: Path) -> dict[int, str]:
    """From a list in the folder or beside it; without one, COCO's 80 in YOLO's order."""
    lists = (place / name for place, name in product((folder, folder.parent), _CLASS_LISTS))
    path = next(filter(Path.is_file, lists), None)
    if path is None:
        return dict(enumerate(COCO_CLASSES.values()))
    if path.suffix != ".yaml":
        return {number: name for number, (_, name) in enumerate(read_lines(path))}
    names = fields.get(read_yaml(path), "names", path, "the file")
    try:
        return {
            int(number): str(name) for number, name in (names.items() if isinstance(names, dict) else enumerate(names))
        }
    except (ValueError, TypeError) as error:
        raise FormatError(path, f"has no list of `names` ({first_line(error)}).") from error
