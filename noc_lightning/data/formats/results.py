"""A system's captions: COCO's results format, or what `lightning caption` wrote."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noc_lightning.core.errors import FormatError
from noc_lightning.data.formats import fields
from noc_lightning.data.formats.coco import CocoPhoto
from noc_lightning.data.matching import PhotoIndex
from noc_lightning.data.records import id_key
from noc_lightning.files.tables import from_cell, read_table
from noc_lightning.files.text import PathLike, read_json, read_json_lines

_COLUMNS = {"file": ("file", "file_name", "image_id"), "caption": ("caption",)}


def read_results(path: PathLike, photos: Mapping[str, CocoPhoto] | None = None) -> dict[str, str]:
    """One caption a photo, by `id_key`. A row that gives a `file` is looked up among the references' `photos`."""
    ids = {photo.file_name.replace("\\", "/"): key for key, photo in (photos or {}).items() if photo.file_name}
    index = PhotoIndex(ids)
    results: dict[str, str] = {}
    for row in _rows(path):
        if fields.optional(row, "image_id") is None and (file := fields.optional(row, "file")):
            found = index.find(str(file), path)
            key = ids[found] if found else id_key(Path(str(file)).stem.rpartition("_")[2])  # COCO_val2014_42.jpg
        else:
            key = id_key(fields.photo_id(fields.get(row, "image_id", path, "a result"), path))
        if key in results:
            raise FormatError(path, f"photo {key} has two results. Keep one.")
        results[key] = fields.caption(fields.get(row, "caption", path, "a result"), path, f"photo {key}")
    if not results:
        raise FormatError(path, "holds no results.")
    return results


def _rows(path: PathLike) -> list[Any]:
    suffix = Path(path).suffix.lower()
    if suffix in (".csv", ".tsv"):
        return [row | {"caption": from_cell(row["caption"])} for _, row in read_table(path, _COLUMNS, list(_COLUMNS))]
    if suffix == ".jsonl":
        return [row for _, row in read_json_lines(path)]
    content = read_json(path)
    example = 'results (as in [{"image_id": 42, "caption": "a dog"}])'
    return fields.listed(fields.optional(content, "annotations") or content, path, example)
