"""Held-out COCO's F1 (Hendricks et al., 2016)."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from noc_lightning.core import InputError
from noc_lightning.metrics.base import CaptionMetric, Corpus, ratio
from noc_lightning.text.catalog import HELD_OUT_COCO
from noc_lightning.text.word_rules import WordRule, benchmark_text, benchmark_words


class NovelObjectF1(CaptionMetric):
    """`F1_<object>`, their mean `F1`, and `F1_pooled` over all objects' counts.

    A photo is positive for an object when a reference mentions it, and predicted when the caption does.
    F1 = 2 * true positives / (predicted + positive), and 0 without a true positive.

    Args:
        objects: Any names, known or novel.
        rule: Which words count as a mention: `inclusive`, `dcc` or `singular`.
    """

    higher_is_better = True

    def __init__(self, objects: Sequence[str] = HELD_OUT_COCO, rule: WordRule = "inclusive", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not objects or isinstance(objects, str):
            raise InputError("F1 needs a list of at least one object.")
        self.objects, self.rule = list(dict.fromkeys(objects)), rule
        self._in_captions, self._in_references = (
            [[benchmark_text(form) for form in benchmark_words(name, rule, side)] for name in self.objects]
            for side in (False, True)
        )

    def positives(self, corpus: Corpus) -> np.ndarray:
        """(photos, objects): whether a reference mentions the object."""
        return _mentions(("".join(map(benchmark_text, s.references)) for s in corpus.samples), self._in_references)

    def statistics(self, corpus: Corpus) -> np.ndarray:
        predicted = _mentions((benchmark_text(sample.caption) for sample in corpus.samples), self._in_captions)
        positive = self.positives(corpus)
        return np.hstack([predicted & positive, predicted, positive])

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        true, predicted, positive = totals.reshape(3, -1)
        scores = ratio(2 * true, predicted + positive)
        pooled = ratio(2 * true.sum(), predicted.sum() + positive.sum())
        by_object = {f"F1_{name.replace(' ', '_')}": float(s) for name, s in zip(self.objects, scores, strict=True)}
        return {"F1": float(scores.mean()), "F1_pooled": float(pooled), **by_object}


def _mentions(texts: Iterable[str], forms: list[list[str]]) -> np.ndarray:
    return np.array([[any(form in text for form in spellings) for spellings in forms] for text in texts], bool)
