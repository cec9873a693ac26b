"""Systems that were each trained with several seeds: mean, spread, and an interval for each difference.

The interval is a bootstrap over photos and seeds at once (the Multi-Bootstrap of Sellam et al., 2022). Each resample
draws photos, the same ones for every run, and draws each system's seeds anew. With one seed it covers the photos alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from noc_lightning.metrics.bootstrap import interval, resample
from noc_lightning.metrics.suite import Measured


@dataclass(frozen=True)
class System:
    """Runs that differ only in their seed.

    Attributes:
        scores: Each run's, by metric.
        statistics: Each run's, by photo; None if a run did not keep them.
    """

    name: str
    scores: Sequence[Mapping[str, float]]
    statistics: Sequence[Measured] | None


class Estimate(NamedTuple):
    """One metric of one system.

    Attributes:
        spread: The sample standard deviation over seeds; None for one seed.
        difference: Its mean less the first system's; None for that one.
        interval: The central 95% of that difference.
    """

    mean: float
    spread: float | None
    difference: float | None = None
    interval: tuple[float, float] | None = None


def compare(systems: Sequence[System], metrics: Sequence[str], draws: int, seed: int) -> list[dict[str, Estimate]]:
    """For each system, by metric. Differences are from the first system."""
    resampled = [_resampled_means(system, metrics, draws, seed, row) for row, system in enumerate(systems)]
    rows: list[dict[str, Estimate]] = []
    for system, means in zip(systems, resampled, strict=True):
        row = {}
        for name in metrics:
            values = np.array([scores[name] for scores in system.scores])
            row[name] = Estimate(float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else None)
            if rows:
                span = interval(means[name] - resampled[0][name]) if means and resampled[0] else None
                row[name] = row[name]._replace(difference=row[name].mean - rows[0][name].mean, interval=span)
        rows.append(row)
    return rows


def _resampled_means(system: System, metrics: Sequence[str], draws: int, seed: int, row: int) -> dict[str, np.ndarray]:
    if system.statistics is None:
        return {}
    runs = [resample(measured.only(metrics), draws, seed) for measured in system.statistics]
    chosen = np.random.default_rng([seed, row + 1]).integers(len(runs), size=(len(runs), draws))
    return {name: np.take_along_axis(np.stack([run[name] for run in runs]), chosen, 0).mean(axis=0) for name in metrics}


def least_effect(span: tuple[float, float]) -> float:
    """The true difference for which a 95% interval of this width leaves out 0 four times in five.

    (z(0.975) + z(0.8)) x the standard error, where the interval reaches z(0.975) standard errors to each side.
    """
    at_95, at_80 = map(NormalDist().inv_cdf, (0.975, 0.8))
    return (at_95 + at_80) * (span[1] - span[0]) / (2 * at_95)
