"""Checks on single values, shared by the readers."""

import math
from typing import Any

from noc_lightning.core.errors import FormatError
from noc_lightning.core.limits import MAX_CAPTION_CHARACTERS, MAX_NAME_CHARACTERS
from noc_lightning.data.records import PhotoId
from noc_lightning.files.text import PathLike

_SPLITS = {"train": "train", "training": "train", "restval": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(["val", "valid", "validation", "dev"], "val")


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
    return row[name] if name in row else next((value for key, value in row.items() if key.lower() == name), None)


def listed(value: Any, path: PathLike, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise FormatError(path, f"{what} must be a list, not {str(value)[:60]!r}.")
    return value


def photo_id(value: Any, path: PathLike) -> PhotoId:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise FormatError(path, f"{str(value)[:60]} is no id: ids are whole numbers or text.")
    return value


def split(value: Any, path: PathLike, line: int | None = None) -> str:
    if (written := str(value).strip().lower()) not in _SPLITS:
        raise FormatError(path, f"the split {written[:30]!r} is none of train, val and test.", line)
    return _SPLITS[written]


def caption(value: Any, path: PathLike, owner: object, as_typed: bool = False) -> str:
    """The caption on one line and with single spaces, unless it is wanted `as_typed`."""
    if not isinstance(value, str):
        raise FormatError(path, f"the caption of {owner} is not text: {str(value)[:60]}")
    if len(value) > MAX_CAPTION_CHARACTERS:
        raise FormatError(path, f"the caption of {owner} has more than {MAX_CAPTION_CHARACTERS:,} characters.")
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
