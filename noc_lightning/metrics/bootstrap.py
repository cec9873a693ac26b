"""Confidence intervals and a paired test, by resampling photos. CIDEr's document frequencies stay as they are."""

import numpy as np

from noc_lightning.metrics.suite import Measured


def resample(measured: Measured, draws: int, seed: int) -> dict[str, np.ndarray]:
    """Each score on `draws` resamples. The same seed and number of photos give the same resamples."""
    generator, photos = np.random.default_rng(seed), measured.photos
    weights = (np.bincount(generator.integers(photos, size=photos), minlength=photos) for _ in range(draws))
    scores = [measured.scores(counts.astype(np.float64)) for counts in weights]
    return {name: np.array([draw[name] for draw in scores]) for name in scores[0]}


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def p_value(difference: float, resampled_differences: np.ndarray) -> float:
    """Two-sided: how often a resample strays from the observed difference by as much as that differs from 0."""
    strays = abs(resampled_differences - difference) >= abs(difference) - 1e-12
    return float((1 + strays.sum()) / (1 + len(strays)))
