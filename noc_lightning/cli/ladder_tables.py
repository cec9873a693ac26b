"""What each rung of a ladder changed, and how small a change its photos can show."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median

from noc_lightning.cli.compare_runs import read_systems
from noc_lightning.cli.compare_tables import print_comparison
from noc_lightning.core import say
from noc_lightning.files.text import read_json
from noc_lightning.metrics.comparison import compare, least_effect
from noc_lightning.metrics.suite import ENTIRE, NOVEL

METRICS = ("CIDEr", "SPICE", "Fluency_CIDEr", "Object_precision", "Object_recall", "CHAIRs", "Repeats", "F1")


def print_ladder(rungs: Mapping[str, list[Path]], resamples: int, kind: str) -> None:
    """`rungs` has each one's tested runs. The photos with novel objects get a table of their own."""
    groups = read_json(next(iter(rungs.values()))[0] / "test" / "metrics.json")
    for group in (group for group in (ENTIRE, NOVEL, "out-domain") if group in groups):
        systems = [replace(read_systems(runs, "test", group)[0], name=name) for name, runs in rungs.items()]
        metrics = [name for name in METRICS if all(name in scores for system in systems for scores in system.scores)]
        steps = [compare(pair, metrics, resamples, 0) for pair in pairwise(systems)]
        rows = [steps[0][0], *(after for _, after in steps)]
        print(f"\n{group}")
        print_comparison(systems, rows, kind, "the row above")
        spans = {name: [span for row in rows if (span := row[name].interval)] for name in metrics}
        least = [f"{name} {100 * median(map(least_effect, own)):.1f}" for name, own in spans.items() if own]
        say(f"The least change that these runs would show four times in five: {', '.join(least)}.")
