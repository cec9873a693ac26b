"""YOLO's labels, as Ultralytics, Darknet, Roboflow and Label Studio write them: a text file for each photo."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError, warn
from noc_lightning.data.formats.detection_rows import Box, DetectionRows, as_given
from noc_lightning.files import fields
from noc_lightning.files.text import read_json, read_lines, read_yaml
from noc_lightning.photos.folders import find_files
from noc_lightning.text.catalog import COCO_CLASSES

_CLASS_LISTS = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml", "_darknet.labels", "notes.json")
_NO_LABELS = re.compile(r"(readme|licen[cs]e).*|(classes|train|val|valid|validation|test)\.txt", re.IGNORECASE)
_LABELS = "labels"


def read_yolo(folder: Path) -> DetectionRows:
    """`folder` holds the labels, or is a whole export with `labels/` folders in it."""
    files = [path.relative_to(folder) for path in find_files(folder) if path.suffix.lower() == ".txt"]
    files = [file for file in files if not _NO_LABELS.fullmatch(file.name)]
    files = [file for file in files if _LABELS in file.parts] or files
    if not files:
        raise FormatError(folder, "holds no YOLO labels, which are a .txt for each photo.")
    class_lists = {place: _class_list(folder / place, len(place.parts)) for place in {file.parent for file in files}}
    if None in class_lists.values():
        warn(f"{folder} has no classes.txt or data.yaml in or above it, so its classes are taken to be COCO's 80.")
    classes = {path: _read_classes(path) for path in dict.fromkeys(class_lists.values())}

    rows = DetectionRows(classes=[name for names, _ in classes.values() for name in names.values()])
    for file in files:
        names, has_keypoints = classes[class_lists[file.parent]]
        boxes = [_box(text, names, has_keypoints, folder / file, line) for line, text in read_lines(folder / file)]
        # The photos may lie anywhere, so the path is given as one of another machine.
        parts = ["images" if part == _LABELS else part for part in file.with_suffix("").parts]
        rows.by_file["/".join(["", *parts])] = as_given(boxes, in_pixels=False)
    return rows


def _box(text: str, names: Mapping[int, str], has_keypoints: bool, path: Path, line: int) -> Box:
    """A class; centre x, centre y, width and height, or a polygon's points; and perhaps a score."""
    number, *values = (fields.number(cell, path, "each value", line) for cell in text.split())
    values = values[:4] if has_keypoints else values
    score = values.pop() if len(values) % 2 else 1.0
    if len(values) < 4 or max(values) > 1.5:
        cause = (
            "expected a class, then centre x, centre y, width and height or a polygon (from 0 to 1), then any score."
        )
        raise FormatError(path, cause, line)
    if number not in names:
        cause = f"class {number:g} is none of the {len(names)} known. List the names in classes.txt."
        raise FormatError(path, cause, line)
    if len(values) == 4:
        x, y, width, height = values
        return names[int(number)], score, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return names[int(number)], score, (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))


def _class_list(folder: Path, depth: int) -> Path | None:
    """The nearest one. An export keeps it two folders above its labels, in `train/labels` and in `labels/train`."""
    places = [folder.absolute(), *folder.absolute().parents[: max(depth, 2)]]
    for place in places:
        named = [path for path in map(place.joinpath, _CLASS_LISTS) if path.is_file()]
        others = [path for path in sorted(place.glob("[!.]*.y*ml")) if re.search(rb"(?m)^names:", path.read_bytes())]
        if found := [*named, *others, *sorted(place.glob("[!.]*.names"))]:
            return found[0]
    return None


def _read_classes(path: Path | None) -> tuple[dict[int, str], bool]:
    """The names by number, and whether a line has keypoints after its box."""
    if path is None:
        return dict(enumerate(COCO_CLASSES.values())), False
    content: Any = {}
    if path.suffix in (".yaml", ".yml"):
        names = fields.get(content := read_yaml(path), "names", path, "the file")
    elif path.suffix == ".json":
        rows = fields.listed(fields.get(read_json(path), "categories", path, "the file"), path, "'categories'")
        names = {str(fields.get(row, "id", path, "a class")): fields.get(row, "name", path, "a class") for row in rows}
    else:
        names = [name for _, name in read_lines(path)]
    pairs = names.items() if isinstance(names, dict) else enumerate(fields.listed(names, path, "`names`"))
    numbered = {int(fields.number(key, path, "a class's number")): fields.class_name(name, path) for key, name in pairs}
    return numbered, "kpt_shape" in content
