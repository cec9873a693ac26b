"""Where `lightning caption` writes its rows: the terminal, or a file that appears when all are done."""

import csv
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from noc_lightning.files.atomic import naming_failures, replacing
from noc_lightning.files.outputs import IsOurs, has_rows_with, starts_with
from noc_lightning.files.tables import as_cell
from noc_lightning.files.text import as_text

Rows = list[dict[str, Any]]
ROW_KEYS, FURTHER_KEYS = ("file", "caption", "objects"), ("confidence", "doubtful", "unsure", "made")
_HEADER = "file,caption,objects,confidence,doubtful,unsure\r\n"
_HEADER_BEFORE_THE_CHECK = "file,caption,objects\r\n"

# With a byte order mark, Excel reads the file as UTF-8.
IS_OURS: dict[str, IsOurs] = {
    ".json": has_rows_with(ROW_KEYS, FURTHER_KEYS),
    ".csv": starts_with(*(header.encode("utf-8-sig") for header in (_HEADER, _HEADER_BEFORE_THE_CHECK))),
}


class _NothingToWrite(Exception):
    """Leaves an earlier output as it is."""


@contextmanager
def row_writer(path: Path | None) -> Iterator[Callable[[Rows], object]]:
    """A function that takes rows. If it is given none, no file is written."""
    if path is None:
        yield _print
        return
    is_table, written = path.suffix.lower() == ".csv", 0

    def write(rows: Rows) -> None:
        nonlocal written
        for row in rows:
            if is_table:
                csv.writer(file).writerow(_cells(row))
            else:
                file.write(f"{',' if written else ''}\n{json.dumps(row)}")
            written += 1

    with (
        suppress(_NothingToWrite),
        replacing(path) as draft,
        draft.open("w", encoding="utf-8-sig" if is_table else "utf-8", errors="replace", newline="") as file,
    ):
        file.write(_HEADER if is_table else "[")
        yield write
        if not written:
            raise _NothingToWrite
        file.write("" if is_table else "\n]\n")


def _print(rows: Rows) -> None:
    with naming_failures("standard output"):
        for row in rows:
            line = f"{as_text(row['file'])}\t{' '.join(row['caption'].splitlines())}"
            print(line.encode(errors="replace").decode(), flush=True)


def _cells(row: dict[str, Any]) -> list[str]:
    """Cells that stay text in a spreadsheet. With its score beside it, no name is taken for a number or a date."""
    file = row["file"] if as_cell(row["file"]) == row["file"] else f"./{row['file']}"
    objects = "; ".join(f"{found['name']} ({found['score']:.2f})" for found in row["objects"])
    doubtful = "; ".join(f"“{words}”" for words in row.get("doubtful", ()))
    unsure = "; ".join(f"{' or '.join(doubt['names'])} ({doubt['score']:.2f})" for doubt in row.get("unsure", ()))
    confidence = f"{row['confidence']:.2f}"
    return [as_text(file), as_cell(row["caption"]), as_cell(objects), confidence, doubtful, as_cell(unsure)]
