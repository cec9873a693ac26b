"""Files of captions that are written as results come."""

import csv
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from noc_lightning.core.errors import FormatError
from noc_lightning.files.atomic import replacing
from noc_lightning.files.tables import as_cell
from noc_lightning.files.text import parse_json, reading

Rows = list[dict[str, Any]]
_ROW_START = b'{"file": '
_TABLE_START = "file,caption,objects\r\n".encode("utf-8-sig")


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


def check_table_is_ours(path: Path) -> None:
    """A `.csv` is also what people keep their names and captions in."""
    if path.is_file() and path.stat().st_size and not path.read_bytes().startswith(_TABLE_START):
        raise FormatError(path, "is a table that `lightning caption` did not write. Choose another --output.")


@contextmanager
def row_writer(path: Path | None) -> Iterator[Callable[[Rows], object]]:
    """A function that takes rows: for the terminal, a growing `.jsonl`, or a file that appears at the end."""
    if path is None:
        yield _print
    elif path.suffix.lower() == ".jsonl":
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=0) as lines:
            yield lambda rows: _append(lines, rows)
    elif path.suffix.lower() == ".csv":
        # With a byte order mark, Excel reads the file as UTF-8.
        with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as table:
            writer = csv.writer(table)
            writer.writerow(["file", "caption", "objects"])
            yield lambda rows: writer.writerows(map(_cells, rows))
    else:
        with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
            file.write("[")
            yield lambda rows: [file.write(f"{',' * (file.tell() > 1)}\n{json.dumps(row)}") for row in rows]
            file.write("\n]\n")


def _print(rows: Rows) -> None:
    for row in rows:
        print(f"{row['file']}\t{' '.join(row['caption'].splitlines())}".encode(errors="replace").decode(), flush=True)


def _cells(row: dict[str, Any]) -> list[str]:
    """Cells that stay text in a spreadsheet. With its score beside it, no name is taken for a number or a date."""
    file = row["file"] if as_cell(row["file"]) == row["file"] else f"./{row['file']}"
    objects = "; ".join(f"{found['name']} ({found['score']:.2f})" for found in row["objects"])
    return [file, as_cell(row["caption"]), as_cell(objects)]


def _append(file: Any, rows: Rows) -> None:
    content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    while content:
        content = content[file.write(content) :]
    os.fsync(file.fileno())
