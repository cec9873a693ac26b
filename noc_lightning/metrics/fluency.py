"""P2C's fluency: how good a caption is apart from its object names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from noc_lightning.metrics.base import CaptionMetric, Corpus
from noc_lightning.metrics.bleu import bleu_scores, bleu_statistics
from noc_lightning.metrics.cider import cider_scores
from noc_lightning.metrics.ngrams import GAP, ReferenceIndex
from noc_lightning.names.mentions import Mentions


class Fluency(CaptionMetric):
    """`Fluency_Bleu_4` and `Fluency_CIDEr`: both without the n-grams that hold a word of one of the `classes`.

    With the object b, "a b c d" leaves a, c, d and "c d". The length penalties still see whole sentences.
    """

    higher_is_better = True
    depends_on_corpus = True

    def __init__(self, classes: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._mentions = Mentions(classes)

    def statistics(self, corpus: Corpus) -> np.ndarray:
        index = ReferenceIndex(list(map(self._without_objects, sentences)) for sentences in corpus.references)
        overlap = index.overlap(map(self._without_objects, corpus.captions), np.arange(len(corpus.samples)))
        return np.column_stack([cider_scores(overlap), bleu_statistics(overlap)])

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        return {"Fluency_Bleu_4": float(bleu_scores(totals[1:])[-1]), "Fluency_CIDEr": float(totals[0] / photos)}

    def _without_objects(self, tokens: Sequence[str]) -> list[str]:
        kept = list(tokens)
        for start, end, _ in self._mentions.find(tokens):
            kept[start:end] = [GAP] * (end - start)
        return kept
