"""The rows of a table in any form that pandas and spreadsheets write: CSV, TSV, JSON Lines, JSON or Parquet."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from noc_lightning.core import FormatError, first_line
from noc_lightning.files.tables import Columns, find_header, missing_header, positions_of, rows_under
from noc_lightning.files.text import read_json, read_json_lines, read_text, reading


class Rows(NamedTuple):
    """A table by our column names.

    Attributes:
        rows: Each one's line, if it has one, and its values. An absent value is "".
        titles: The title that each of our columns has in the file.
        unread: The titles of the other columns.
    """

    rows: list[tuple[int | None, dict[str, Any]]]
    titles: dict[str, str]
    unread: list[str]


def read_rows(path: Path, columns: Columns, required: Collection[str], numbered: Collection[str] = ()) -> Rows:
    """A `numbered` column may stand several times, as in `caption_1` and `caption_2`: `positions_of` names those."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        return rows_of_json(read_json(path), path, columns, required, numbered)
    if suffix in (".jsonl", ".ndjson"):
        return _of_mappings(read_json_lines(path), path, columns, required, numbered)
    if suffix == ".parquet":
        return rows_of_json(_read_parquet(path), path, columns, required, numbered)
    text = read_text(path)
    if (header := find_header(text, path, columns, required, numbered)) is None:
        raise missing_header(path, columns, required)
    titles = {name: header.titles[at].strip() for name, at in header.positions.items()}
    return Rows(list(rows_under(header, text, path, columns)), titles, header.unread)


def rows_of_json(
    content: Any, path: Path, columns: Columns, required: Collection[str], numbered: Collection[str] = ()
) -> Rows:
    """A list of mappings, or one of the other ways in which pandas lays a table out."""
    if isinstance(content, dict):
        values, data = list(content.values()), content.get("data")
        if isinstance(data, list):
            titles = content.get("columns")
            is_split = isinstance(titles, list) and all(isinstance(row, list) for row in data)
            content = [dict(zip(map(str, titles or ()), row, strict=False)) for row in data] if is_split else data
        elif values and all(isinstance(value, dict | list) for value in values):
            is_by_column = positions_of(list(content), columns, numbered).keys() >= set(required)
            content = _by_row(content) if is_by_column else values
    if not isinstance(content, list):
        raise FormatError(path, f"expected a list of rows, found {str(content)[:60]}")
    return _of_mappings([(None, row) for row in content], path, columns, required, numbered)


def _by_row(by_column: dict[str, Any]) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for title, cells in by_column.items():
        for key, value in cells.items() if isinstance(cells, dict) else enumerate(cells):
            rows.setdefault(str(key), {})[title] = value
    return list(rows.values())


def _of_mappings(
    mappings: list[Any], path: Path, columns: Columns, required: Collection[str], numbered: Collection[str]
) -> Rows:
    table, known = Rows([], {}, []), dict[tuple[str, ...], dict[str, int]]()
    for line, mapping in mappings:
        keys = tuple(mapping) if isinstance(mapping, dict) else ()
        if keys not in known:
            known[keys] = positions_of(keys, columns, numbered)
            table.titles.update({name: keys[at] for name, at in known[keys].items()})
            table.unread.extend(key for at, key in enumerate(keys) if at not in known[keys].values())
        if not known[keys].keys() >= set(required):
            wanted = ", ".join(f'"{columns[name][0]}": ...' for name in required)
            raise FormatError(path, f"expected {{{wanted}}}, found {str(mapping)[:60]}", line)
        values = {name: mapping[keys[at]] for name, at in known[keys].items()}
        # NaN, which pandas writes for an empty cell, is not equal to itself.
        present = {name: value for name, value in values.items() if value is not None and value == value}
        table.rows.append((line, dict.fromkeys(columns, "") | present))
    return table


def _read_parquet(path: Path) -> list[dict[str, Any]]:
    from pyarrow import ArrowException, parquet

    with reading(path), path.open("rb") as file:
        try:
            return parquet.read_table(file).to_pylist()
        except ArrowException as error:
            raise FormatError(path, f"is no whole Parquet file ({first_line(error)}).") from error
