"""A system's captions: COCO's results format, or what `lightning caption` wrote."""

import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from noc_lightning.core import FormatError
from noc_lightning.data.formats.coco import CocoPhoto
from noc_lightning.files import fields
from noc_lightning.files.fields import id_key
from noc_lightning.files.rows import read_rows
from noc_lightning.files.tables import from_cell
from noc_lightning.files.text import PathLike, read_json, read_json_lines
from noc_lightning.photos.folders import is_photo_name
from noc_lightning.photos.matching import match_rows

_COLUMNS = {"file": ("file", "file_name", "image_id"), "caption": ("caption",)}


def read_results(path: PathLike, photos: Mapping[str, CocoPhoto] | None = None) -> dict[str, str]:
    """One caption a photo, by `id_key`. A row that gives a `file` is looked up among the references' `photos`."""
    ids = {photo.file_name.replace("\\", "/"): key for key, photo in (photos or {}).items() if photo.file_name}
    rows = _rows(path)
    files = [fields.optional(row, "file") if fields.optional(row, "image_id") is None else None for row in rows]
    photo_of = match_rows(map(str, filter(None, files)), ids, path, Path("/"))
    named = set(ids.values())
    results: dict[str, str] = {}
    for row, file in zip(rows, files, strict=True):
        if not file:
            key = id_key(fields.photo_id(fields.get(row, "image_id", path, "a result"), path))
        elif str(file) in photo_of:
            key = ids[photo_of[str(file)]]
        else:  # references that list no file names leave only the stem
            stem = id_key(re.sub(r"^COCO_[a-z]+\d{4}_", "", PureWindowsPath(str(file)).stem))
            key = str(file) if stem in named else stem
        if key in results:
            raise FormatError(path, f"photo {key} has two results. Keep one.")
        results[key] = fields.caption(fields.get(row, "caption", path, "a result"), path, f"photo {key}")
    if not results:
        raise FormatError(path, "holds no results.")
    return results


def _rows(path: PathLike) -> list[Any]:
    suffix = Path(path).suffix.lower()
    if suffix in (".csv", ".tsv"):
        table = read_rows(Path(path), _COLUMNS, list(_COLUMNS))
        has_files = any(is_photo_name(row["file"]) for _, row in table.rows)
        is_id = fields.is_id_title(table.titles["file"]) and not has_files
        key = "image_id" if is_id else "file"
        return [{key: row["file"], "caption": from_cell(row["caption"])} for _, row in table.rows]
    if suffix == ".jsonl":
        return [row for _, row in read_json_lines(path)]
    content = read_json(path)
    example = 'results (as in [{"image_id": 42, "caption": "a dog"}])'
    return fields.listed(fields.optional(content, "annotations") or content, path, example)
