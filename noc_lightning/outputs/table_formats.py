"""Rows as JSON, JSON Lines or CSV. Whatever a person has added to such a file stays: keys, columns, the rows' order."""

import csv
import io
import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from noc_lightning.core import FormatError
from noc_lightning.files import fields
from noc_lightning.files.tables import as_cell, find_header, from_cell, rows_under
from noc_lightning.files.text import as_text, parse_json
from noc_lightning.outputs.rows import ROW_KEYS, Row

VERSION = 2
NOT_OURS = "is a file that `lightning caption` did not write. Write to another."

Stored = dict[str, Any]
"""One row as its file has it."""

_MARK_KEYS = ("path", "photo", "recipe", "caption")
_MARK_CELL = re.compile(r"v(\d+) (\w+) (\w+) (\w+)(?: (\S+))?")
_SCORED = re.compile(r"(.+?) \((\d\.\d+)\)(?:; |$)")
_EARLIER = "earlier"


class Json:
    """A list of rows, one a line."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, text: str) -> list[Stored]:
        rows = self._parsed(text)
        if not all(isinstance(row, dict) and isinstance(row.get("file"), str) and "caption" in row for _, row in rows):
            raise FormatError(self.path, NOT_OURS)
        if rows and not any("objects" in row for _, row in rows):
            raise FormatError(self.path, NOT_OURS)
        for line, row in rows:
            fields.caption(row["caption"] or "", self.path, row["file"], line=line)
            if not _is_well_formed(self.row_of(row)):
                raise FormatError(self.path, f"the row of {row['file']} is damaged. Change only captions.", line)
        return [row for _, row in rows]

    def row_of(self, stored: Stored) -> Row:
        """A row that someone has added has no `objects`. pandas writes null for a key that a row lacks."""
        row = {key: stored[key] for key in ROW_KEYS if key != "by" and stored.get(key) is not None}
        return row | {"caption": stored["caption"] or ""}

    def updated(self, stored: Stored, row: Row) -> Stored:
        return row | {key: value for key, value in stored.items() if key not in ROW_KEYS}

    def content(self, rows: list[Stored]) -> bytes:
        lines = ",\n".join(map(json.dumps, rows))
        return f"[\n{lines}\n]\n".encode()

    def _parsed(self, text: str) -> list[tuple[int | None, Any]]:
        rows = parse_json(text, self.path)
        return [(None, row) for row in (rows if isinstance(rows, list) else [None])]


class JsonLines(Json):
    def content(self, rows: list[Stored]) -> bytes:
        return "".join(f"{json.dumps(row)}\n" for row in rows).encode()

    def _parsed(self, text: str) -> list[tuple[int | None, Any]]:
        """Less a last row that a kill cut short. A whole one ends on its mark, so one that has that was edited."""
        *lines, last = text.split("\n")
        is_cut = '{"file": '.startswith(last[:9]) and not last.rstrip().endswith("}}")
        with suppress(FormatError):
            is_cut = is_cut and not parse_json(last, self.path)
        numbered = enumerate(lines if is_cut else [*lines, last], 1)
        return [(number, parse_json(line, self.path, number)) for number, line in numbered if line.strip()]


class Csv:
    """For a spreadsheet. With a byte order mark, Excel reads it as UTF-8."""

    def __init__(self, path: Path) -> None:
        self.path, self._above, self._delimiter = path, "", ","
        self._titles = {key: key for key in ROW_KEYS}

    def read(self, text: str) -> list[Stored]:
        header = find_header(text, self.path, {key: [key] for key in ROW_KEYS}, ["file", "caption"])
        if header is None or not header.positions.keys() & {"objects", "made"}:
            raise FormatError(self.path, NOT_OURS)
        keys = {at: key for key, at in header.positions.items()}
        positions = {keys.get(at, f"column {at}"): at for at in range(len(header.titles))}
        self._titles = {key: header.titles[at] for key, at in positions.items()}
        self._titles |= {key: key for key in ROW_KEYS if key not in positions}
        self._above = "".join(f"{line}\r\n" for line in text.split("\n")[: header.line])
        self._delimiter = header.delimiter
        columns = {key: [title] for key, title in self._titles.items()}
        rows = rows_under(replace(header, positions=positions), text, self.path, columns)
        for line, cells in rows:
            fields.caption(cells["caption"], self.path, cells["file"], line=line)
        return [cells if "made" in positions else cells | {"made": _EARLIER} for _, cells in rows]

    def row_of(self, stored: Stored) -> Row:
        row: Row = {"file": stored["file"], "caption": from_cell(stored["caption"])}
        mark = _MARK_CELL.fullmatch(stored["made"])
        if not mark and stored["made"] != _EARLIER:
            return row
        row["objects"] = [{"name": name, "score": score} for name, score in _scored(stored["objects"])]
        with suppress(ValueError):
            row["confidence"] = float(stored["confidence"].replace(",", "."))
        unsure = [{"names": names.split(" or "), "score": score} for names, score in _scored(stored["unsure"])]
        doubts = {"doubtful": re.findall("“(.*?)”", stored["doubtful"]), "unsure": unsure}
        row |= {key: items for key, items in doubts.items() if items}
        if mark:
            version, *digests, path = mark.groups()
            path = unquote(path, errors="surrogateescape") if path else stored["file"]
            row["made"] = {"version": int(version), **dict(zip(_MARK_KEYS, [path, *digests], strict=True))}
        return row

    def updated(self, stored: Stored, row: Row) -> Stored:
        """Cells that stay text in a spreadsheet. With its score beside it, no name is taken for a number or a date."""
        file, made = as_text(row["file"] if as_cell(row["file"]) == row["file"] else f"./{row['file']}"), row["made"]
        objects = "; ".join(f"{found['name']} ({found['score']:.2f})" for found in row["objects"])
        unsure = "; ".join(f"{' or '.join(doubt['names'])} ({doubt['score']:.2f})" for doubt in row.get("unsure", ()))
        path = "" if made["path"] == file else f" {quote(made['path'], errors='surrogateescape')}"
        return stored | {
            "file": file,
            "caption": as_cell(row["caption"]),
            "objects": as_cell(objects),
            "confidence": f"{row['confidence']:.2f}" if "confidence" in row else "",
            "doubtful": "; ".join(f"“{words}”" for words in row.get("doubtful", ())),
            "unsure": as_cell(unsure),
            "by": row.get("by", ""),
            "made": f"v{made['version']} {made['photo']} {made['recipe']} {made['caption']}{path}",
        }

    def content(self, rows: list[Stored]) -> bytes:
        text = io.StringIO()
        csv.DictWriter(text, list(self._titles), delimiter=self._delimiter).writerows([self._titles, *rows])
        return (self._above + text.getvalue()).encode("utf-8-sig", errors="replace")


FORMATS: dict[str, type[Json | Csv]] = {".json": Json, ".jsonl": JsonLines, ".csv": Csv}


def _scored(cell: str) -> list[tuple[str, float]]:
    return [(name, float(score)) for name, score in _SCORED.findall(from_cell(cell))]


def _is_well_formed(row: Stored) -> bool:
    made = row.get("made", {"version": VERSION + 1})
    if not (isinstance(made, dict) and isinstance(made.get("version"), int)):
        return False
    texts = {1: ("path", "photo", "given"), VERSION: _MARK_KEYS}.get(made["version"], ())
    return (
        all(isinstance(made.get(key), str) for key in texts)
        and (made["version"] != 1 or isinstance(made.get("settings"), dict))
        and _has_shape(row.get("objects", []), [{"name": str, "score": int | float}])
        and _has_shape(row.get("unsure", []), [{"names": [str], "score": int | float}])
        and _has_shape(row.get("doubtful", []), [str])
        and _has_shape(row.get("confidence", 0), int | float)
    )


def _has_shape(value: Any, shape: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list) and all(_has_shape(item, shape[0]) for item in value)
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(_has_shape(value.get(key), inner) for key, inner in shape.items())
    return isinstance(value, shape)
