"""The one rule for every output: it replaces no input, and no file but our own earlier output of its kind."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError, InputError
from noc_lightning.files.atomic import check_writable
from noc_lightning.files.text import PathLike, read_json

IsOurs = Callable[[Path], bool]


def check_output(path: Path, is_ours: IsOurs, inputs: Mapping[str, Any] | None = None, advice: str = "") -> None:
    """Refuse now a file that could not or must not be written after the work.

    Args:
        inputs: By flag, what the command reads. Values that are no paths are ignored.
    """
    check_writable(path)
    advice = advice or "Write to another."
    for flag, source in (inputs or {}).items():
        if is_among(path, source if isinstance(source, list | tuple) else [source]):
            raise FormatError(path, f"is also the file of {flag}. {advice}")
    if not may_replace(path, is_ours):
        raise FormatError(path, f"is a file that this command did not write. {advice}")


def may_replace(path: Path, is_ours: IsOurs) -> bool:
    if not path.exists():
        return True
    try:
        return path.is_file() and (path.stat().st_size == 0 or is_ours(path))
    except InputError:
        return False


def is_among(path: Path, others: Iterable[Any]) -> bool:
    """By any name or link."""
    files = (other for other in others if isinstance(other, str | os.PathLike) and os.path.isfile(other))
    return path.exists() and any(map(path.samefile, files))


def starts_with(*starts: bytes) -> IsOurs:
    return lambda path: first_bytes(path, max(map(len, starts))).startswith(starts)


def has_rows_with(keys: Collection[str]) -> IsOurs:
    """For a JSON list whose rows have just these keys."""

    def is_ours(path: Path) -> bool:
        rows = read_json(path)
        return isinstance(rows, list) and all(isinstance(row, dict) and row.keys() == set(keys) for row in rows)

    return is_ours


def has_scores(path: Path) -> bool:
    """For JSON with numbers by row and then by metric."""
    table = read_json(path)
    rows = table.values() if isinstance(table, dict) else [None]
    return all(isinstance(row, dict) and all(isinstance(value, float) for value in row.values()) for row in rows)


def first_bytes(path: PathLike, count: int) -> bytes:
    with open(path, "rb") as file:
        return file.read(count)
