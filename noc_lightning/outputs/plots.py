"""Analyses, calibrations and the course of a fit as plots."""

import csv
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from matplotlib.figure import Figure

from noc_lightning.files.atomic import replacing
from noc_lightning.files.outputs import first_bytes
from noc_lightning.finding.calibration import Calibration

_MOST_PLOTTED_NAMES = 60
_PLOTTED_SCORES = ("val/loss", "val/CIDEr", "val/Bleu_4", "val/F1", "val/CHAIRs", "val/Repeats")
_SOFTWARE = "noc-lightning"


def plot_rows(rows: Mapping[str, Mapping[str, float]], title: str, path: Path, x_label: str | None = None) -> None:
    """Scores by row and then by metric: as lines over numeric rows if those have an `x_label`, else as bars."""
    figure = Figure((8, 4.5 if x_label else max(3.5, 1.2 + 0.5 * len(rows))), layout="constrained")
    axes = figure.subplots()
    metrics = list(dict.fromkeys(chain.from_iterable(rows.values())))
    for number, metric in enumerate(metrics):
        values = [100 * scores.get(metric, float("nan")) for scores in rows.values()]
        if x_label:
            axes.plot([float(row) for row in rows], values, marker="o", label=metric)
        else:
            places = [row + 0.8 * ((number + 0.5) / len(metrics) - 0.5) for row in range(len(rows))]
            axes.bar_label(axes.barh(places, values, 0.8 / len(metrics), label=metric), fmt="%.1f", size=8, padding=2)
    if x_label:
        axes.set(xlabel=x_label, ylabel="score x 100", ylim=(0, None))
    else:
        axes.set_yticks(range(len(rows)), list(rows), parse_math=False)
        axes.set(xlabel="score x 100", ylim=(len(rows) - 0.5, -0.5))
    axes.set_title(title)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=min(len(metrics), 5), frameon=False)
    _save(figure, path)


def plot_calibration(calibration: Calibration, thresholds: Mapping[str, float], path: Path) -> None:
    """A row for each name: its scores in the photos that show it and in those that do not, and its threshold."""
    counts = calibration.counts(thresholds)
    names = sorted(counts, key=lambda name: counts[name].right - max(counts[name].shown, counts[name].named))
    names = names[:_MOST_PLOTTED_NAMES]
    points: dict[bool, list[tuple[float, int]]] = {True: [], False: []}
    for findings, shown in zip(calibration.candidates, calibration.truth, strict=True):
        best = {found.name: found.score for found in sorted(findings, key=lambda found: found.score)}
        for name in best.keys() & set(names):
            points[name in shown].append((best[name], names.index(name)))

    figure = Figure((8, 1.6 + 0.28 * len(names)), layout="constrained")
    axes = figure.subplots()
    for is_shown, label, colour, marker in ((False, "does not", "#d1495b", "x"), (True, "shows it", "#2f6fde", "o")):
        if points[is_shown]:
            scores, places = zip(*points[is_shown], strict=True)
            axes.scatter(scores, places, 24, colour, marker=marker, label=f"the photo {label}")
    rows = [row for row, name in enumerate(names) if name in thresholds]
    axes.scatter([thresholds[names[row]] for row in rows], rows, 160, "black", marker="|", label="threshold")
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="score", ylim=(max(len(names), 1) - 0.5, -0.5), title="Each name's scores, the most errors first")
    axes.grid(axis="y", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    _save(figure, path)


def plot_metrics(table: Path, path: Path) -> None:
    """A panel for each loss, each reward and each headline score of Lightning's `metrics.csv`."""
    series: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for row in csv.DictReader(table.read_text(encoding="utf-8").splitlines()):
        for name, value in row.items():
            if value and (name.startswith("train/") or name in _PLOTTED_SCORES):
                series[name].append((float(row["step"]), float(value)))
    if not series:
        return
    columns = min(len(series), 4)
    rows = -(-len(series) // columns)
    figure = Figure((3.2 * columns, 2.6 * rows), layout="constrained")
    for number, (name, points) in enumerate(sorted(series.items()), 1):
        (steps, values), is_score = zip(*points, strict=True), name in _PLOTTED_SCORES[1:]
        axes = figure.add_subplot(rows, columns, number, xlabel="step")
        colour, marker = "#d1495b" if name.startswith("val/") else "#2f6fde", "o" if len(points) < 30 else ""
        axes.plot(steps, [100 * value if is_score else value for value in values], color=colour, marker=marker, ms=3)
        axes.set_title(f"{name} x 100" if is_score else name, size=10, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=120, metadata={"Software": _SOFTWARE})


def is_our_plot(path: Path) -> bool:
    return _SOFTWARE.encode() in first_bytes(path, 200)
