"""Checks on single values, shared by the readers."""

import math
import re
from typing import Any

from noc_lightning.core import MAX_CAPTION_CHARACTERS, MAX_NAME_CHARACTERS, FormatError
from noc_lightning.files.printed_lists import printed_list
from noc_lightning.files.tables import simplify_title
from noc_lightning.files.text import PathLike

PhotoId = int | str

SPLITS = {"train": "train", "training": "train", "restval": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(["val", "valid", "validation", "dev"], "val")
_ID_TITLES = ("image_id", "id")
FILE_TITLES = (*"file file_name image image_name photo path image_path file_path img".split(), *_ID_TITLES)


def is_file_title(title: str) -> bool:
    return simplify_title(title) in map(simplify_title, FILE_TITLES)


def is_id_title(title: str) -> bool:
    return simplify_title(title) in map(simplify_title, _ID_TITLES)


def file(value: Any, path: PathLike, line: int | None) -> str:
    """A photo's path or id, with forward slashes."""
    text = str(photo_id(value, path)).strip().replace("\\", "/").removeprefix("./")
    if not text:
        raise FormatError(path, "this row names no file.", line)
    return text


def items(value: Any, path: PathLike, line: int | None) -> list[Any]:
    """A list, also one that was printed into a cell. Any other value is a list of one."""
    try:
        listed = printed_list(value) if isinstance(value, str) else value
    except ValueError as error:
        raise FormatError(path, f"{error}. Save the table again, with all of its text.", line) from error
    return [item for item in listed if item is not None and item == item] if isinstance(listed, list) else [value]


def names(value: Any, path: PathLike, line: int | None) -> list[str]:
    """The names in a cell: a list, or text with commas, semicolons or bars between them."""
    written = items(value, path, line)
    if written == [value]:
        written = re.split(r"[,;|\n]", str(value))
    return [class_name(name, path) for name in written if any(map(str.isalnum, str(name)))]


def get(row: Any, name: str, path: PathLike, where: str) -> Any:
    """`row[name]`, whatever the key's letter case."""
    if isinstance(row, dict):
        value = row[name] if name in row else optional(row, name)
        if value is not None:
            return value
    raise FormatError(path, f"{where} has no {name!r}: {str(row)[:80]}")


def optional(row: Any, name: str) -> Any:
    if not isinstance(row, dict):
        return None
    # In YAML, a key may be a number.
    return row[name] if name in row else next((value for key, value in row.items() if str(key).lower() == name), None)


def listed(value: Any, path: PathLike, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise FormatError(path, f"{what} must be a list, not {str(value)[:60]!r}.")
    return value


def photo_id(value: Any, path: PathLike) -> PhotoId:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and re.fullmatch(r"[0-9]+\.0", value):  # a column that pandas took for floats
        return value[:-2]
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise FormatError(path, f"{str(value)[:60]} is no id: ids are whole numbers or text.")
    return value


def id_key(photo_id: object) -> str:
    """One spelling for ids that mean the same photo: 42, 42.0, "42" and "000000000042"."""
    if isinstance(photo_id, float) and photo_id.is_integer():
        photo_id = int(photo_id)
    text = str(photo_id).strip()
    return text.lstrip("0") or "0" if text.isascii() and text.isdigit() else text


def split(value: Any, path: PathLike, line: int | None = None) -> str:
    if (written := str(value).strip().lower()) not in SPLITS:
        raise FormatError(path, f"the split {written[:30]!r} is none of train, val and test.", line)
    return SPLITS[written]


def caption(value: Any, path: PathLike, owner: object, as_typed: bool = False, line: int | None = None) -> str:
    """The caption on one line and with single spaces, unless it is wanted `as_typed`."""
    if not isinstance(value, str):
        raise FormatError(path, f"the caption of {owner} is not text: {str(value)[:60]}", line)
    if len(value) > MAX_CAPTION_CHARACTERS:
        raise FormatError(path, f"the caption of {owner} has more than {MAX_CAPTION_CHARACTERS:,} characters.", line)
    # JSON can spell half of a surrogate pair, which nothing downstream can encode.
    text = value.encode(errors="replace").decode()
    return text if as_typed else " ".join(text.split())


def class_name(value: Any, path: PathLike) -> str:
    name = " ".join(str(value).encode(errors="replace").decode().split())
    if not any(map(str.isalnum, name)) or len(name) > MAX_NAME_CHARACTERS:
        raise FormatError(
            path, f"{name[:40]!r} is no class name: it needs a letter, and {MAX_NAME_CHARACTERS} at most."
        )
    return name


def number(value: Any, path: PathLike, what: str, line: int | None = None) -> float:
    """A finite number; as text it may have a decimal comma or a percent sign."""
    try:
        if isinstance(value, str):
            text = value.replace(",", ".").strip()
            result = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        else:
            result = float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not abs(result) < 1e30:  # beyond this, single precision overflows
        raise FormatError(path, f"{what} must be a number, not {str(value)[:40]!r}.", line)
    return result


def box(value: Any, path: PathLike, owner: object) -> list[float]:
    if not isinstance(value, list) or len(value) != 4:
        raise FormatError(path, f"a box of {owner} must be a list of four numbers, not {str(value)[:60]}.")
    return [number(edge, path, "a box's edge") for edge in value]
