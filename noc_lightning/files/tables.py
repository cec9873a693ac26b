"""CSV and TSV files, as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from noc_lightning.core import FormatError
from noc_lightning.files.text import PathLike

Columns = Mapping[str, Sequence[str]]
"""Our name for each column, and the titles that people give it."""

DELIMITERS = "\t,;|"
_HEADER_SEARCH_LINES = 30
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_FILE_NAME = re.compile(r"[^\n]*\w\.(jpe?g|png|webp|tiff?|bmp|gif|avif|hei[cf])", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    line: int
    """How many lines stand above it."""
    delimiter: str
    titles: list[str]
    positions: dict[str, int]
    required: Collection[str]

    @property
    def unread(self) -> list[str]:
        return [title.strip() for at, title in enumerate(self.titles) if at not in self.positions.values()]


def as_cell(text: str) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def simplify_title(title: str) -> str:
    return re.sub(r"[\W_]+", "", title).lower()


def find_header(
    text: str, path: PathLike, columns: Columns, required: Collection[str], numbered: Collection[str] = ()
) -> Header | None:
    """The first line that names every required column, whatever its letter case and delimiter."""
    lines = text.split("\n", _HEADER_SEARCH_LINES)[:_HEADER_SEARCH_LINES]
    for number, line in enumerate(lines):
        found = []
        for delimiter in DELIMITERS:
            titles = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            positions = positions_of(titles, columns, numbered)
            if all(name in positions for name in required):
                found.append(Header(number, delimiter, titles, positions, required))
        if found:
            header = max(found, key=lambda candidate: len(candidate.positions))
            simple = [simplify_title(title) for title in header.titles]
            for title in filter(None, map(simplify_title, header.unread)):
                if simple.count(title) > 1 and simple.index(title) in header.positions.values():
                    raise FormatError(path, f"two columns are called {title!r}.", number + 1)
            for above, row in enumerate(lines[:number], 1):
                if header.delimiter in row.rstrip(header.delimiter) and _starts_with_a_file(row, header.delimiter):
                    raise FormatError(path, f"this row stands above the header in line {number + 1}.", above)
            return header
    return None


def missing_header(path: PathLike, columns: Columns, required: Collection[str]) -> FormatError:
    wanted = " and ".join(f"{columns[name][0]!r}" for name in required)
    return FormatError(path, f"found no header line with the columns {wanted}. Add one as the first line.")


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
        # A lone file name is a photo that nobody has got to yet. Any other short row has lost a cell, or is the rest
        # of the row above.
        lacking = [name for name in header.required if header.positions[name] >= len(cells)]
        if lacking and not (len(cells) == 1 and _FILE_NAME.fullmatch(cells[0])):
            cause = f"{len(cells)} cells under {width} columns, and none for {titles[header.positions[lacking[0]]]!r}."
            raise FormatError(path, f"{cause} Put quotes around text that has a line break.", line)
        if cells[:width] != titles[:width]:  # joined files repeat their header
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
            later_lines = chain.from_iterable(cell.split("\n")[1:] for cell in cells if "\n" in cell)
            if any(delimiter in later and _starts_with_a_file(later, delimiter) for later in later_lines):
                raise csv.Error("it takes in the rows below")
            rows.append((line, cells))
            line = skip + reader.line_num + 1
    except csv.Error as error:
        if delimiter != "\t":
            raise FormatError(path, f"a quote is left open, or a cell is too long ({error}).", line) from error
        # Tab-separated files are mostly written with no quoting at all.
        rows = [(number, row.split("\t")) for number, row in enumerate(body.split("\n"), skip + 1)]
    return [(number, [cell.strip() for cell in cells]) for number, cells in rows if "".join(cells).strip()]


def positions_of(titles: Sequence[str], columns: Columns, numbered: Collection[str] = ()) -> dict[str, int]:
    """Where our columns stand. Of a `numbered` one, `caption`, the further ones are called `caption 2` and so on."""
    simple, positions = [simplify_title(title) for title in titles], dict[str, int]()
    for name, aliases in columns.items():
        for alias in map(simplify_title, aliases):
            if name in numbered:
                places = [at for at, title in enumerate(simple) if re.fullmatch(rf"{alias}s?\d*", title)]
            else:
                places = [simple.index(alias)] if alias in simple else []
            if places := [at for at in places if at not in positions.values()]:
                positions |= {f"{name} {count}" if count > 1 else name: at for count, at in enumerate(places, 1)}
                break
    return positions


def _starts_with_a_file(line: str, delimiter: str) -> bool:
    """In its first cell, or in the one after a row number."""
    first, *others = (cell.strip(' "') for cell in line.split(delimiter, 2))
    return _FILE_NAME.fullmatch(others[0] if first.isdigit() and others else first) is not None
