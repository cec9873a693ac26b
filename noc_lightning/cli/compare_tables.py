"""A comparison as text, Markdown, LaTeX or CSV. Scores are times 100, as papers print them."""

import csv
import re
import sys
from collections.abc import Sequence

from noc_lightning.core import say
from noc_lightning.files.tables import as_cell
from noc_lightning.metrics.comparison import Estimate, System
from noc_lightning.metrics.tables import percent, print_table

_COLUMNS_ACROSS = 4  # two metrics with their differences fill a terminal
_IN_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_IN_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "±": r"$\pm$"}
_IN_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"}


def print_comparison(
    systems: Sequence[System], rows: Sequence[dict[str, Estimate]], kind: str, base: str = "the first row"
) -> None:
    if kind == "csv":
        _print_csv(systems, rows)
        return
    titles, *lines = _cells(systems, rows)
    if kind == "text":
        for start in range(2, len(titles), _COLUMNS_ACROSS):
            shown = [1, *range(len(titles))[start : start + _COLUMNS_ACROSS]]
            print_table({titles[at]: {line[0]: line[at] for line in lines} for at in shown}, titles[0])
    elif kind == "markdown":
        lines = [[re.sub(r"[\\|*_`<\[&]", r"\\\g<0>", line[0]), *line[1:]] for line in lines]
        for line in (titles, ["---", *["---:"] * (len(titles) - 1)], *lines):
            print(f"| {' | '.join(line)} |")
    else:
        head, *body = (" & ".join(map(_as_latex, line)) + r" \\" for line in (titles, *lines))
        print(rf"\begin{{tabular}}{{l{'r' * (len(titles) - 1)}}}", r"\hline", head, r"\hline", *body, sep="\n")
        print(r"\hline", r"\end{tabular}", sep="\n")
    say(
        f"Scores x 100: mean ± standard deviation over seeds. Differences are from {base}, with a paired 95% "
        "interval over photos and seeds."
    )


def _cells(systems: Sequence[System], rows: Sequence[dict[str, Estimate]]) -> list[list[str]]:
    table = [["Run", "Seeds"], *([" ".join(system.name.split()), str(len(system.scores))] for system in systems)]
    for name in rows[0]:
        table[0] += [name, f"{name} difference"]
        for line, row in zip(table[1:], rows, strict=True):
            mean, spread, difference, span = row[name]
            line.append(percent(mean) + ("" if spread is None else f" ± {percent(spread)}"))
            line.append("" if difference is None else f"{100 * difference:+.1f}")
            line[-1] += f" [{100 * span[0]:+.1f}, {100 * span[1]:+.1f}]" if span else ""
        if len(rows) == 1:  # nothing to differ from
            table = [line[:-1] for line in table]
    return table


def _as_latex(cell: str) -> str:
    if re.fullmatch(r"[+-][-+\d., \[\]]+", cell):
        return f"${cell}$".replace(" [", r"\ [")
    return cell.translate(str.maketrans(_IN_LATEX))


def _print_csv(systems: Sequence[System], rows: Sequence[dict[str, Estimate]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["run", "seeds", "metric", "mean", "standard_deviation", "difference", "low", "high"])
    for system, row in zip(systems, rows, strict=True):
        for name, (mean, spread, difference, span) in row.items():
            numbers = (mean, spread, difference, *(span or (None, None)))
            cells = ["" if number is None else round(100 * number, 3) for number in numbers]
            writer.writerow([as_cell(system.name), len(system.scores), name, *cells])
