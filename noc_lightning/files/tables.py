"""CSV and TSV files, as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from noc_lightning.core.errors import FormatError
from noc_lightning.files.text import PathLike, read_text

Columns = Mapping[str, Sequence[str]]
"""Our name for each column, and the titles that people give it."""

DELIMITERS = "\t,;|"
_HEADER_SEARCH_LINES = 30
_FORMULA = re.compile(r"'*\s*[=+\-@]")


@dataclass(frozen=True)
class Header:
    line: int
    """How many lines stand above it."""
    delimiter: str
    titles: list[str]
    positions: dict[str, int]


def as_cell(text: str) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def simplify_title(title: str) -> str:
    return re.sub(r"[\W_]+", "", title).lower()


def find_header(text: str, path: PathLike, columns: Columns, required: Collection[str]) -> Header | None:
    """The first line that names every required column, whatever its letter case and delimiter."""
    for number, line in enumerate(text.split("\n", _HEADER_SEARCH_LINES)[:_HEADER_SEARCH_LINES]):
        found = []
        for delimiter in DELIMITERS:
            titles = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            positions = _positions([simplify_title(title) for title in titles], columns)
            if all(name in positions for name in required):
                found.append(Header(number, delimiter, titles, positions))
        if found:
            header = max(found, key=lambda candidate: len(candidate.positions))
            simple = [simplify_title(title) for title in header.titles]
            for position in header.positions.values():
                if simple.count(simple[position]) > 1:
                    raise FormatError(path, f"two columns are called {header.titles[position]!r}.", number + 1)
            return header
    return None


def missing_header(path: PathLike, columns: Columns, required: Collection[str]) -> FormatError:
    wanted = " and ".join(f"{columns[name][0]!r}" for name in required)
    return FormatError(path, f"found no header line with the columns {wanted}. Add one as the first line.")


def read_table(path: PathLike, columns: Columns, required: Collection[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells by our column names. Absent cells are empty."""
    text = read_text(path)
    header = find_header(text, path, columns, required)
    if header is None:
        raise missing_header(path, columns, required)
    return rows_under(header, text, path, columns)


def rows_under(header: Header, text: str, path: PathLike, columns: Columns) -> list[tuple[int, dict[str, str]]]:
    rows = []
    titles = [title.strip() for title in header.titles]
    width = max(position for position, title in enumerate(titles) if title) + 1
    for line, cells in split_rows(text, path, header.delimiter, skip=header.line + 1):
        if any(cells[width:]):
            raise FormatError(
                path,
                f"{len(cells)} cells under {width} columns. Put quotes around text that holds {header.delimiter!r}.",
                line,
            )
        if cells != titles:  # joined files repeat their header
            present = {name: cells[at] for name, at in header.positions.items() if at < len(cells)}
            rows.append((line, dict.fromkeys(columns, "") | present))
    return rows


def split_rows(text: str, path: PathLike, delimiter: str, skip: int = 0) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, with stripped cells and the line that each starts on."""
    body = text.split("\n", skip)[skip] if text.count("\n") >= skip else ""
    # Spaces after a closing quote are harmless, but the strict reader, which finds unclosed quotes, refuses them.
    mark = re.escape(delimiter)
    tidy = re.sub(rf'(?<=[^"{mark}\s])" +(?={mark}|$)', '"', body, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(tidy), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], skip + 1
    try:
        for cells in reader:
            rows.append((line, cells))
            line = skip + reader.line_num + 1
    except csv.Error as error:
        if delimiter != "\t":
            raise FormatError(path, f"a quote is left open, or a cell is too long ({error}).", line) from error
        # Tab-separated files are mostly written with no quoting at all.
        rows = [(number, row.split("\t")) for number, row in enumerate(body.split("\n"), skip + 1)]
    return [(number, [cell.strip() for cell in cells]) for number, cells in rows if "".join(cells).strip()]


def _positions(titles: list[str], columns: Columns) -> dict[str, int]:
    positions: dict[str, int] = {}
    for name, aliases in columns.items():
        for alias in map(simplify_title, aliases):
            if alias in titles and titles.index(alias) not in positions.values():
                positions[name] = titles.index(alias)
                break
    return positions
