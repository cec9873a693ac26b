"""COCO's JSON files: captions (nocaps' too), instances, and results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from noc_lightning.core import FormatError
from noc_lightning.data.formats.detection_rows import Box, DetectionRows, as_given
from noc_lightning.files import fields
from noc_lightning.files.fields import PhotoId, id_key
from noc_lightning.files.text import PathLike, read_json
from noc_lightning.text.catalog import COCO_CLASSES, caption_name


@dataclass
class CocoPhoto:
    id: PhotoId
    file_name: str | None = None
    captions: list[str] = field(default_factory=list)
    domain: str | None = None
    url: str | None = None
    open_images_id: str | None = None
    size: tuple[float, float] | None = None


@dataclass
class Instances:
    photos: dict[str, CocoPhoto]
    classes: dict[int, str]
    labels: dict[str, list[str]]


def read_captions(path: PathLike, as_typed: bool = False) -> dict[str, CocoPhoto]:
    """Photos by `id_key`. Either `images` or `annotations` may be absent, and a bare list is the annotations."""
    return captions_in(read_json(path), path, as_typed)


def is_coco_captions(content: Any) -> bool:
    photos = fields.optional(content, "images")
    has_ids = isinstance(photos, list) and all(fields.optional(photo, "sentences") is None for photo in photos)
    return has_ids or fields.optional(content, "annotations") is not None


def captions_in(content: Any, path: PathLike, as_typed: bool) -> dict[str, CocoPhoto]:
    annotations = content if isinstance(content, list) else fields.optional(content, "annotations")
    photos = _photos(content, path)
    if annotations is None and not photos:
        raise FormatError(path, "is no COCO captions file: it has neither 'annotations' nor 'images'.")
    for row in fields.listed(annotations or [], path, "'annotations'"):
        photo_id = fields.photo_id(fields.get(row, "image_id", path, "an annotation"), path)
        text = fields.caption(fields.get(row, "caption", path, "an annotation"), path, f"photo {photo_id}", as_typed)
        if (key := id_key(photo_id)) not in photos:
            photos[key] = CocoPhoto(photo_id)
        photos[key].captions.append(text)
    return photos


def read_instances(path: PathLike) -> Instances:
    content = read_json(path)
    photos, classes = _photos(content, path), _classes(content, path)
    labels: dict[str, dict[str, None]] = {key: {} for key in photos}
    for row in fields.listed(fields.get(content, "annotations", path, "the file"), path, "'annotations'"):
        key = id_key(fields.get(row, "image_id", path, "an annotation"))
        labels.setdefault(key, {})[_class_name(row, classes, path)] = None
    return Instances(photos, classes, {key: list(names) for key, names in labels.items()})


def detections_in(content: Any, path: PathLike, classes: Mapping[int, str]) -> DetectionRows:
    """COCO results, or an instances file. A row may give its class by `name`, and its photo by `file_name`.

    Where the file lists a photo's file name, its id means nothing outside the file.
    """
    photos, rows = _photos(content, path), content
    if isinstance(content, dict):
        classes = _classes(content, path) or classes
        rows = fields.get(content, "annotations", path, "the file")
    files = {key: photo.file_name for key, photo in photos.items() if photo.file_name}
    by_file: dict[str, list[Box]] = {file: [] for file in files.values()}
    by_id: dict[str, list[Box]] = {}
    for row in fields.listed(rows, path, "the detections"):
        if file := fields.optional(row, "file_name"):
            owner, boxes = str(file), by_file
        else:
            key = id_key(fields.get(row, "image_id", path, "a detection"))
            owner, boxes = (files[key], by_file) if key in files else (key, by_id)
        left, top, width, height = fields.box(fields.get(row, "bbox", path, "a detection"), path, f"photo {owner}")
        score = 1.0 if (given := fields.optional(row, "score")) is None else fields.number(given, path, "a score")
        corners = left, top, left + width, top + height
        boxes.setdefault(owner, []).append((_class_name(row, classes, path), score, corners))
    frames = {photo.file_name: photo.size for photo in photos.values()}
    return DetectionRows(
        {file: as_given(boxes, bool(boxes), frames.get(file)) for file, boxes in by_file.items()},
        {key: as_given(boxes, True) for key, boxes in by_id.items()},
        category_ids=classes,
    )


def _photos(content: Any, path: PathLike) -> dict[str, CocoPhoto]:
    photos = {}
    for row in fields.listed(fields.optional(content, "images") or [], path, "'images'"):
        photo_id = fields.photo_id(fields.get(row, "id", path, "an image"), path)
        lowered = {key.lower(): str(value) for key, value in row.items() if value is not None}
        width, height = row.get("width"), row.get("height")
        photos[id_key(photo_id)] = CocoPhoto(
            photo_id,
            lowered.get("file_name"),
            domain=lowered.get("domain", "").strip().lower() or None,
            url=lowered.get("coco_url"),
            open_images_id=lowered.get("open_images_id"),
            size=(width, height) if all(type(side) is int and 0 < side < 1e6 for side in (width, height)) else None,
        )
    return photos


def _classes(content: Any, path: PathLike) -> dict[int, str]:
    rows = fields.listed(fields.optional(content, "categories") or [], path, "'categories'")
    classes = {}
    for row in rows:
        number = fields.number(fields.get(row, "id", path, "a category"), path, "a category's id")
        classes[int(number)] = fields.class_name(caption_name(str(fields.get(row, "name", path, "a category"))), path)
    return classes


def _class_name(row: Any, classes: Mapping[int, str], path: PathLike) -> str:
    for key in ("category", "category_name", "name"):
        if isinstance(row.get(key), str) and row[key].strip():
            return fields.class_name(row[key], path)
    number = int(fields.number(fields.get(row, "category_id", path, "a box"), path, "a category's id"))
    if number not in classes:
        hint = (
            " COCO's ids run from 1 to 90 with gaps; YOLO's 0 to 79 are not those." if classes == COCO_CLASSES else ""
        )
        raise FormatError(path, f"category_id {number} is none of the {len(classes)} known classes.{hint}")
    return classes[number]
