"""CHAIR: how often captions name objects that are not there (Rohrbach et al., 2018)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from noc_lightning.metrics.base import CaptionMetric, Corpus, ratio
from noc_lightning.names.class_mentions import ClassMentions
from noc_lightning.text.catalog import COCO_CLASSES


class Chair(CaptionMetric):
    """CHAIRi = absent objects mentioned / objects mentioned, and CHAIRs = captions with an absent object / captions.

    An object is present if the photo's `labels` or one of its references has it. Photos whose labels are unknown are
    left out.

    Args:
        classes: The objects that count; by default COCO's 80.
    """

    higher_is_better = False

    def __init__(self, classes: Iterable[str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._mentions = ClassMentions(COCO_CLASSES.values() if classes is None else classes)

    def statistics(self, corpus: Corpus) -> np.ndarray:
        counts = np.zeros((len(corpus.samples), 4))
        for row, sample in enumerate(corpus.samples):
            if sample.labels is not None:
                absent = self._mentions.absent(sample.caption, sample.labels, sample.references)
                counts[row] = bool(absent), 1, len(absent), len(self._mentions(sample.caption))
        return counts

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        false_captions, captions, absent, mentioned = totals
        return {"CHAIRs": float(ratio(false_captions, captions)), "CHAIRi": float(ratio(absent, mentioned))}
