"""Files of captions that are written as results come."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from noc_lightning.core.errors import FormatError
from noc_lightning.files.atomic import replacing
from noc_lightning.files.text import parse_json, reading

Rows = list[dict[str, Any]]
_ROW_START = b'{"file": '


def finished_files(path: Path) -> set[str]:
    """The absolute paths that a `.jsonl` output has captions for. A last row that was cut short is removed."""
    if not path.exists():
        return set()
    done, offset = set(), 0
    with reading(path), path.open("rb+") as file:
        for number, line in enumerate(file, 1):
            is_whole = line.endswith(b"\n")
            try:
                row = parse_json(line.decode("utf-8-sig", "replace"), path, number) if line.strip() else None
            except FormatError:
                if is_whole or not _ROW_START.startswith(line[: len(_ROW_START)]):
                    raise
                file.truncate(offset)
                break
            if row is not None:
                if not (isinstance(row, dict) and isinstance(row.get("file"), str) and "caption" in row):
                    raise FormatError(
                        path, "holds rows that `lightning caption` did not write. Choose another --output.", number
                    )
                done.add(os.path.abspath(row["file"]))
            offset += len(line)
            if not is_whole:
                file.write(b"\n")
    return done


@contextmanager
def row_writer(path: Path | None) -> Iterator[Callable[[Rows], object]]:
    """A function that takes rows: for the terminal, a growing `.jsonl`, or a `.json` that appears at the end."""
    if path is None:
        yield lambda rows: [
            print(f"{row['file']}\t{row['caption']}".encode(errors="replace").decode(), flush=True) for row in rows
        ]
    elif path.suffix.lower() == ".jsonl":
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=0) as lines:
            yield lambda rows: _append(lines, rows)
    else:
        with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
            file.write("[")
            yield lambda rows: [file.write(f"{',' * (file.tell() > 1)}\n{json.dumps(row)}") for row in rows]
            file.write("\n]\n")


def _append(file: Any, rows: Rows) -> None:
    content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    while content:
        content = content[file.write(content) :]
    os.fsync(file.fileno())
