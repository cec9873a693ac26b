"""COCO's JSON files: captions (nocaps' too), instances, and results."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from noc_lightning.core.errors import FormatError
from noc_lightning.data.formats import fields
from noc_lightning.data.records import PhotoId, id_key
from noc_lightning.files.text import PathLike, read_json
from noc_lightning.text.catalog import COCO_CLASSES, caption_name
from noc_lightning.vision.detections import Detections, GivenDetections


@dataclass
class CocoPhoto:
    id: PhotoId
    file_name: str | None = None
    captions: list[str] = field(default_factory=list)
    domain: str | None = None
    url: str | None = None
    open_images_id: str | None = None


@dataclass
class Instances:
    photos: dict[str, CocoPhoto]
    classes: dict[int, str]
    labels: dict[str, list[str]]


def read_captions(path: PathLike, as_typed: bool = False) -> dict[str, CocoPhoto]:
    """Photos by `id_key`. Either `images` or `annotations` may be absent, and a bare list is the annotations."""
    content = read_json(path)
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


def read_detections(path: PathLike, classes: Mapping[int, str]) -> tuple[dict[str, GivenDetections], Mapping[int, str]]:
    """COCO results, or an instances file, by `id_key` or file name. A row may give its class by `name`.

    Also returns the classes by id: the file's if it lists any, else those that were given.
    """
    rows = read_json(path)
    photos = _photos(rows, path)
    if isinstance(rows, dict):
        classes = _classes(rows, path) or classes
        rows = fields.get(rows, "annotations", path, "the file")
    by_photo = defaultdict(list)
    for row in fields.listed(rows, path, "the detections"):
        owner = fields.optional(row, "file_name") or fields.get(row, "image_id", path, "a detection")
        left, top, width, height = fields.box(fields.get(row, "bbox", path, "a detection"), path, f"photo {owner}")
        score = 1.0 if (given := fields.optional(row, "score")) is None else fields.number(given, path, "a score")
        by_photo[id_key(owner)].append(
            (_class_name(row, classes, path), score, (left, top, left + width, top + height))
        )
    found = {key: GivenDetections(Detections(*zip(*rows, strict=True)), True) for key, rows in by_photo.items()}
    by_name = {photo.file_name: found[key] for key, photo in photos.items() if photo.file_name and key in found}
    return found | by_name, classes


def _photos(content: Any, path: PathLike) -> dict[str, CocoPhoto]:
    photos = {}
    for row in fields.listed(fields.optional(content, "images") or [], path, "'images'"):
        photo_id = fields.photo_id(fields.get(row, "id", path, "an image"), path)
        lowered = {key.lower(): str(value) for key, value in row.items() if value is not None}
        photos[id_key(photo_id)] = CocoPhoto(
            photo_id,
            lowered.get("file_name"),
            domain=lowered.get("domain", "").strip().lower() or None,
            url=lowered.get("coco_url"),
            open_images_id=lowered.get("open_images_id"),
        )
    return photos


def _classes(content: Any, path: PathLike) -> dict[int, str]:
    rows = fields.listed(fields.optional(content, "categories") or [], path, "'categories'")
    return {
        int(fields.number(fields.get(row, "id", path, "a category"), path, "a category's id")): fields.class_name(
            caption_name(str(fields.get(row, "name", path, "a category"))), path
        )
        for row in rows
    }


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
