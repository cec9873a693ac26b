"""Lists of object names: typed in, built in, or in a file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from noc_lightning.core.errors import FormatError, InputError
from noc_lightning.core.limits import MAX_OBJECT_NAMES
from noc_lightning.data.formats import fields
from noc_lightning.files.tables import find_header, rows_under, simplify_title
from noc_lightning.files.text import parse_json, read_text
from noc_lightning.text.catalog import HELD_OUT_COCO, built_in_list
from noc_lightning.text.names import ObjectName

Names = str | os.PathLike[str] | Iterable[str | ObjectName]

_COLUMNS = {
    "name": ("name", "names", "object", "objects", "object_name"),
    "description": ("description", "look_for"),
    "stands_for": ("stands_for", "stands_in_for", "common_noun", "noun"),
    "plural": ("plural",),
}
_FILE_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".names")


def read_names(source: Names) -> list[ObjectName]:
    """From "okapi,french horn", a built-in list's name, a file, or a list."""
    names: Iterable[str | ObjectName]
    if not isinstance(source, str | os.PathLike):
        names = source
    elif listed := built_in_list(os.fspath(source)) or (source == "held-out-coco" and HELD_OUT_COCO):
        names = listed
    elif isinstance(source, os.PathLike) or os.path.isfile(source) or source.lower().endswith(_FILE_SUFFIXES):
        names = _read_file(Path(source))
    else:
        names = _split(source)
    objects: dict[str, ObjectName] = {}
    for name in names:
        item = ObjectName(" ".join(name.split())) if isinstance(name, str) else name
        objects.setdefault(item.name.lower(), item)
        if len(objects) > MAX_OBJECT_NAMES:
            raise InputError(f"There are more than {MAX_OBJECT_NAMES:,} object names in {str(source)[:200]}")
    return list(objects.values())


def _split(text: str) -> list[str]:
    return [name for part in re.split(r"[,;\n]", text) if (name := part.strip().strip("\"'“”"))]


def _read_file(path: Path) -> list[ObjectName]:
    """A table with a `name` column, a JSON list, or one name a line."""
    text = read_text(path)
    rows: list[tuple[int | None, dict[str, Any]]] = []
    if path.suffix.lower() == ".json":
        for row in fields.listed(parse_json(text, path), path, "the names"):
            simple = (
                {simplify_title(key): value for key, value in row.items()} if isinstance(row, dict) else {"name": row}
            )
            rows.append(
                (
                    None,
                    {
                        name: next(filter(None, (simple.get(simplify_title(t)) for t in titles)), "")
                        for name, titles in _COLUMNS.items()
                    },
                )
            )
    elif header := find_header(text, path, _COLUMNS, ["name"]):
        rows += rows_under(header, text, path, _COLUMNS)
    else:
        for line, written in enumerate(text.split("\n"), 1):
            cells = [] if written.lstrip().startswith("#") else _split(written.replace("\t", ";"))
            if len(cells) > 1 and text.strip().count("\n"):
                raise FormatError(
                    path,
                    "has several cells, but no header. Put one name on each line, or start with "
                    "`name,description,stands_for,plural`.",
                    line,
                )
            rows += [(line, {"name": cell}) for cell in cells]
    if not rows:
        raise FormatError(path, "lists no names.")
    objects = []
    for number, row in rows:
        try:
            tidy = {key: " ".join(str(value).encode(errors="replace").decode().split()) for key, value in row.items()}
            objects.append(ObjectName(tidy.pop("name"), **{key: value for key, value in tidy.items() if value}))
        except InputError as error:
            raise FormatError(path, str(error), number) from error
    return objects
