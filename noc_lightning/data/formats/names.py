"""Lists of object names: typed in, built in, or in a file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from noc_lightning.core.errors import FormatError, InputError
from noc_lightning.core.limits import MAX_OBJECT_NAMES
from noc_lightning.data.formats import fields
from noc_lightning.data.formats.examples import read_examples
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
    "individual": ("individual", "proper_name"),
}
_ANSWERS = dict.fromkeys(["yes", "y", "true", "1", "x"], True) | dict.fromkeys(["no", "n", "false", "0"], False)
_FILE_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".names")


def read_names(source: Names) -> list[ObjectName]:
    """From "okapi,french horn", a built-in list's name, a file, a folder of example photos, or a list."""
    names: Iterable[str | ObjectName]
    if not isinstance(source, str | os.PathLike):
        names = source
    elif listed := built_in_list(os.fspath(source)) or (source == "held-out-coco" and HELD_OUT_COCO):
        names = listed
    elif os.path.isdir(source):
        names = read_examples(Path(source), _read_file)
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


def _yes_or_no(cell: str) -> bool | None:
    if cell and cell.lower() not in _ANSWERS:
        raise InputError(f"`individual` must be yes, no or empty, not {cell[:30]!r}.")
    return _ANSWERS.get(cell.lower())


def _first_given(row: dict[str, Any], titles: Iterable[str]) -> Any:
    values = (row.get(simplify_title(title)) for title in titles)
    return next((value for value in values if value not in (None, "")), "")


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
                    {name: _first_given(simple, titles) for name, titles in _COLUMNS.items()},
                )
            )
    elif header := find_header(text, path, _COLUMNS, ["name"]):
        rows += rows_under(header, text, path, _COLUMNS)
        for _, row in rows if "individual" in header.positions else ():
            row["individual"] = row["individual"] or "no"  # beside others' "yes", an empty cell is an answer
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
            name, individual = tidy.pop("name"), _yes_or_no(tidy.pop("individual", ""))
            stated: dict[str, Any] = {key: value for key, value in tidy.items() if value}
            objects.append(ObjectName(name, individual=individual, **stated))
        except InputError as error:
            raise FormatError(path, str(error), number) from error
    return objects
