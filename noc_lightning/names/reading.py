"""Lists of object names: typed in, built in, or in a file."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Any

from noc_lightning.core import MAX_OBJECT_NAMES, FormatError, InputError, a_few, warn
from noc_lightning.files import fields
from noc_lightning.files.rows import rows_of_json
from noc_lightning.files.tables import Header, find_header, rows_under, simplify_title
from noc_lightning.files.text import parse_json, read_text
from noc_lightning.names.example_photos import example_key
from noc_lightning.names.examples import read_examples
from noc_lightning.names.object_name import ObjectName, name_key
from noc_lightning.names.typed import listed_lines, split_names
from noc_lightning.text.catalog import HELD_OUT_COCO, built_in_list
from noc_lightning.text.tagging import known_tag

Names = str | os.PathLike[str] | Iterable[str | ObjectName]

_COLUMNS = {
    "name": ("name", "names", "object", "objects", "object_name"),
    "description": ("description", "look_for"),
    "stands_for": ("stands_for", "stands_in_for", "common_noun", "noun"),
    "plural": ("plural",),
    "individual": ("individual", "proper_name"),
}
_ANSWERS = dict.fromkeys(["yes", "y", "true", "1", "x"], True) | dict.fromkeys(["no", "n", "false", "0"], False)
_FILE_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".names", ".yaml", ".yml", ".xlsx", ".xls", ".ods", ".md")
_BUILT_IN = {simplify_title(name): name for name in ("coco", "open-images", "imagenet", "held-out-coco")}


def read_names(source: Names, may_be_a_place: bool = True) -> list[ObjectName]:
    """From "okapi,french horn", a built-in list's name, a file, a folder of example photos, or a list.

    Args:
        may_be_a_place: Text that looks like a path is refused if there is none.
    """
    names: Iterable[str | ObjectName]
    if not isinstance(source, str | os.PathLike):
        names = source
    elif list_name := built_in_name(source):
        names = built_in_list(list_name) or HELD_OUT_COCO
    elif os.path.isdir(path := os.path.expanduser(source)):
        names = read_examples(Path(path), _read_file)
    elif isinstance(source, os.PathLike) or os.path.isfile(path) or source.lower().endswith(_FILE_SUFFIXES):
        names = _read_file(Path(path))
    elif may_be_a_place and ((meant := _misspelt_place(source)) or _looks_like_a_path(source)):
        guess = f" Did you mean {meant}?" if meant else ""
        raise FormatError(source, f"no such file or folder.{guess} If it is an object's name, put a comma after it.")
    else:
        names = split_names(source)
    objects: dict[str, ObjectName] = {}
    for name in names:
        item = ObjectName(" ".join(name.split())) if isinstance(name, str) else name
        if not _say_the_same(objects.setdefault(name_key(item.name), item), item):
            raise InputError(f"{item.name} is given twice, with other values or photos. Join the two.")
        if len(objects) > MAX_OBJECT_NAMES:
            raise InputError(f"There are more than {MAX_OBJECT_NAMES:,} object names in {str(source)[:200]}")
    return list(objects.values())


def built_in_name(source: Names) -> str | None:
    """The built-in list that is meant, however it is spelled. "Coco" is someone's dog."""
    if not isinstance(source, str) or source == "Coco" or not re.fullmatch(r"[\w -]+", source):
        return None
    return _BUILT_IN.get(simplify_title(source)) if source in _BUILT_IN.values() or not os.path.exists(source) else None


def _looks_like_a_path(text: str) -> bool:
    """As against "AC/DC", "1/2 inch wrench" and a list."""
    is_a_name = re.match(r"[^/\\]*\b([A-Z]+/[A-Z]+|\d+/\d+)\b[^/\\]*$", text) or re.search(r"[,;\n]| / ", text)
    return bool(re.search(r"[/\\]", text) or re.fullmatch(r"my[-_][\w-]+", text)) and not is_a_name


def _misspelt_place(text: str) -> str | None:
    """The built-in list, names file or folder of examples that one typed word is nearly. "dog" is not "dogs/"."""
    if not re.fullmatch(r"[\w.-]+", text) or known_tag(text.lower()) or text.istitle():
        return None
    places = {name: name for name in _BUILT_IN.values()}
    with suppress(OSError):
        for path in Path().iterdir():
            if path.suffix in _FILE_SUFFIXES or (path.is_dir() and os.access(path, os.R_OK) and any(path.glob("*/"))):
                places |= dict.fromkeys([path.name.lower(), path.stem.lower()], path.name)
    return next((places[near] for near in get_close_matches(text.lower(), places, 1, 0.8)), None)


def _read_file(path: Path) -> list[ObjectName]:
    """A table with a `name` column, a JSON list, or one name a line."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers") and path.exists():
        raise FormatError(path, "is a spreadsheet, which is not read. Save it as CSV.")
    text = read_text(path)
    # Counted roughly and at once, since reading a million would take a while. Rows may be repeated, or be comments.
    if len({*re.findall(r"[^\n,;\t]+" if text.count("\n") < 2 else r"[^\n]+", text)}) > 8 * MAX_OBJECT_NAMES:
        raise FormatError(path, f"has more than {MAX_OBJECT_NAMES:,} object names.")
    rows: list[tuple[int | None, dict[str, Any]]] = []
    if path.suffix.lower() == ".json":
        listed = fields.listed(parse_json(text, path), path, "the names")
        mappings = [row if isinstance(row, dict) else {"name": row} for row in listed]
        table = rows_of_json(mappings, path, _COLUMNS, ["name"])
        _check_titles(table.unread, path, None)
        rows = table.rows
    elif header := _header(text, path):
        _check_titles(header.unread, path, header.line + 1)
        rows += rows_under(header, text, path, _COLUMNS)
    else:
        lines = listed_lines(text)
        for line, written in lines:
            if len(cells := split_names(written)) > 1 and len(lines) > 1:
                advice = "Put one name on each line, in quotes if it has a comma, or start with `name,description`."
                raise FormatError(path, f"has several cells, but no header. {advice}", line)
            rows += [(line, {"name": cell}) for cell in cells]
    if not rows:
        raise FormatError(path, "lists no names.")
    first: dict[str, tuple[ObjectName, int | None]] = {}
    for number, row in rows:
        item = _object(row, path, number)
        earlier, earlier_line = first.setdefault(name_key(item.name), (item, number))
        if not _say_the_same(earlier, item):
            where = f" in line {earlier_line}" if earlier_line else ""
            raise FormatError(path, f"{item.name} stands{where} already, with other values. Keep one row.", number)
    return [item for item, _ in first.values()]


def _say_the_same(first: ObjectName, second: ObjectName) -> bool:
    if first is second:
        return True
    photos = [list(map(example_key, (*item.examples, *item.counter_examples))) for item in (first, second)]
    return replace(first, name=second.name) == second and photos[0] == photos[1]


def _header(text: str, path: Path) -> Header | None:
    """In a plain list, a word such as "object" is a title only if no name can stand above it."""
    header = find_header(text, path, _COLUMNS, ["name"])
    if header is None or len([title for title in header.titles if title.strip()]) > 1:
        return header
    lines = text.split("\n")[: header.line]
    is_under_a_title = not "".join(lines[-1:]).strip(" \t,;") or re.match(r"(?i)sep=", lines[0])
    is_plain = simplify_title(header.titles[0]) in ("name", "names")
    is_title = not listed_lines("\n".join(lines)) or (is_plain and (is_under_a_title or path.suffix != ".txt"))
    return header if is_title else None


def _check_titles(unread: Sequence[str], path: Path, line: int | None) -> None:
    if not (unknown := [title for title in dict.fromkeys(unread) if simplify_title(title)]):
        return
    known = {simplify_title(title): title for title in chain.from_iterable(_COLUMNS.values())}
    guesses = [known[near] for title in unknown for near in get_close_matches(simplify_title(title), known, 1, 0.85)]
    if guesses:
        raise FormatError(path, f"unknown columns {a_few(unknown, 8)}. Did you mean {', '.join(guesses)}?", line)
    warn(f"{path}: the unknown columns {a_few(unknown, 8)} are not read. The known ones are {', '.join(_COLUMNS)}.")


def _object(row: dict[str, Any], path: Path, line: int | None) -> ObjectName:
    tidy = {key: " ".join(str(value).encode(errors="replace").decode().split()) for key, value in row.items()}
    name, answer = tidy.pop("name"), tidy.pop("individual", "").lower()
    is_empty = row.get("individual") == "" and path.suffix.lower() != ".json"
    if answer and answer not in _ANSWERS:
        raise FormatError(path, f"`individual` must be yes, no or empty, not {answer[:30]!r}.", line)
    stated: dict[str, Any] = {key: value for key, value in tidy.items() if value}
    try:
        return ObjectName(name, individual=_ANSWERS.get(answer), has_empty_individual=is_empty, **stated)
    except InputError as error:
        raise FormatError(path, str(error), line) from error
