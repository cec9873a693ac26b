"""P2C's fidelity and adequacy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from noc_lightning.metrics.base import CaptionMetric, Corpus, ratio
from noc_lightning.names.class_mentions import ClassMentions


class ObjectPrecisionRecall(CaptionMetric):
    """`Object_precision` (fidelity), `Object_recall` (adequacy) and `Object_F1`, pooled over photos.

    They compare the `classes` that a caption names, by their own or by everyday words, with the photo's `labels`.
    Photos whose labels are unknown are left out.
    """

    higher_is_better = True

    def __init__(self, classes: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._mentions = ClassMentions(classes)

    def statistics(self, corpus: Corpus) -> np.ndarray:
        counts = np.zeros((len(corpus.samples), 3))
        for row, sample in enumerate(corpus.samples):
            if sample.labels is not None:
                named, shown = set(self._mentions(sample.caption)), set(sample.labels)
                counts[row] = len(named & shown), len(named), len(shown)
        return counts

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        right, named, shown = totals
        return {
            "Object_precision": float(ratio(right, named)),
            "Object_recall": float(ratio(right, shown)),
            "Object_F1": float(ratio(2 * right, named + shown)),
        }
