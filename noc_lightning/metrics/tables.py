"""Scores as tables for people: times 100, as papers print them."""

from collections.abc import Mapping
from itertools import chain

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_table(columns: Mapping[str, Mapping[str, str]], corner: str = "") -> None:
    """Cells by column and then by row. A cell that is absent shows a dash."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column(Text(corner))
    for title in columns:
        table.add_column(Text(title), justify="right")
    for row in dict.fromkeys(chain.from_iterable(columns.values())):
        table.add_row(Text(row), *(Text(cells.get(row, "-")) for cells in columns.values()))
    Console(width=10_000).print(table)  # a narrow terminal may wrap a line, but must not cut a word or a number


def percent(score: float) -> str:
    return f"{100 * score:.1f}"


def print_scores(scores: Mapping[str, Mapping[str, float]], corner: str = "") -> None:
    columns = {group: {name: percent(score) for name, score in values.items()} for group, values in scores.items()}
    print_table(columns, corner)
