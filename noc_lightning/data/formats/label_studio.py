"""Label Studio's own exports, JSON and JSON-MIN. Its COCO and YOLO exports are read as those."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from noc_lightning.core import FormatError
from noc_lightning.data.formats.detection_rows import Box, DetectionRows, as_given
from noc_lightning.files import fields
from noc_lightning.photos.folders import is_photo_name

_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "labels")


def is_label_studio(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and (isinstance(first.get("data"), dict) or "annotation_id" in first)


def read_tasks(tasks: list[Any], path: Path) -> DetectionRows:
    """Of a task, the last annotation that was not cancelled counts, or else its last prediction."""
    rows = DetectionRows()
    for task in tasks:
        data = fields.optional(task, "data") or task
        urls = [value for value in data.values() if isinstance(value, str)] if isinstance(data, dict) else []
        files = [unquote(url.rpartition("?d=")[2].partition("?")[0]) for url in urls]
        if (file := next((file for file in files if is_photo_name(file.rpartition("/")[2])), None)) is None:
            raise FormatError(path, f"a task names no photo: {str(task)[:80]}")
        boxes = [box for region in _regions(task, path) for box in _boxes(region, path, file)]
        rows.by_file[file if "/" not in file else f"/{file}"] = as_given(boxes, in_pixels=False)
    return rows


def _regions(task: dict[str, Any], path: Path) -> list[Any]:
    if "data" not in task:
        return [region for value in task.values() if isinstance(value, list) for region in value]
    made = [*fields.listed(task.get("predictions") or [], path, "'predictions'")]
    made += fields.listed(task.get("annotations") or [], path, "'annotations'")
    kept = [item for item in made if isinstance(item, dict) and not item.get("was_cancelled")]
    results = fields.listed(kept[-1].get("result") or [], path, "a result") if kept else []
    values = [(fields.optional(result, "value"), fields.optional(result, "score")) for result in results]
    return [value | {"score": score} for value, score in values if isinstance(value, dict)]


def _boxes(region: Any, path: Path, file: str) -> Iterator[Box]:
    """Its coordinates are percentages of the photo's sides."""
    labels: Any = next(filter(None, (fields.optional(region, key) for key in _LABEL_KEYS)), [])
    for label in fields.listed(labels, path, f"the labels of {file}"):
        if points := region.get("points"):
            pairs = [fields.listed(point, path, "a point") for point in fields.listed(points, path, "'points'")]
            xs, ys, _, _ = zip(*(fields.box(pair * 2, path, file) for pair in pairs), strict=True)
            corners = min(xs), min(ys), max(xs), max(ys)
        else:
            x, y, width, height = fields.box([region.get(key) for key in ("x", "y", "width", "height")], path, file)
            corners = x, y, x + width, y + height
        score = 1.0 if region.get("score") is None else fields.number(region["score"], path, "a score")
        yield fields.class_name(label, path), score, [edge / 100 for edge in corners]
