"""CRN's scores for photos that have a class but no caption, such as ImageNet's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from noc_lightning.metrics.base import CaptionMetric, Corpus, ratio
from noc_lightning.names.mentions import Mentions


class ObjectNaming(CaptionMetric):
    """`Novel`, `Accuracy` and `Naming_F1`. Pass each photo's classes as `labels`.

    Novel is the share of objects that at least one of their photos' captions names. Accuracy is, for each object, the
    share of its photos whose caption names it. F1 also counts the object's mentions for other photos. Both are means
    over the objects that have a photo.
    """

    higher_is_better = True

    def __init__(self, objects: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._columns = {name: column for column, name in enumerate(dict.fromkeys(objects))}
        self._mentions = Mentions(self._columns)

    def statistics(self, corpus: Corpus) -> np.ndarray:
        named, shown = np.zeros((2, len(corpus.samples), len(self._columns)), bool)
        for row, sample in enumerate(corpus.samples):
            named[row, [self._columns[name] for name in self._mentions.named_in(sample.caption)]] = True
            shown[row, [self._columns[name] for name in sample.labels or () if name in self._columns]] = True
        return np.hstack([named & shown, named, shown])

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        counts = totals.reshape(3, -1)
        right, named, shown = counts[:, counts[2] > 0]
        scores = {"Novel": right > 0, "Accuracy": right / shown, "Naming_F1": 2 * right / (named + shown)}
        return {name: float(ratio(values.sum(), len(values))) for name, values in scores.items()}
