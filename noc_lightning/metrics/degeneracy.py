"""Two faults that rewards breed and that n-gram scores hardly punish."""

from itertools import pairwise

import numpy as np

from noc_lightning.metrics.base import CaptionMetric, Corpus
from noc_lightning.text.grammar import FUNCTION_WORDS


class Degeneracy(CaptionMetric):
    """`Bad_endings` and `Repeats`: the shares of captions that end on a function word, and that repeat a phrase.

    A phrase is two words in a row that are not both function words, so "on a ... on a" is no repeat.
    """

    higher_is_better = False

    def statistics(self, corpus: Corpus) -> np.ndarray:
        return np.array([[bool(words) and words[-1] in FUNCTION_WORDS, _repeats(words)] for words in corpus.captions])

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        return {"Bad_endings": float(totals[0] / photos), "Repeats": float(totals[1] / photos)}


def _repeats(words: list[str]) -> bool:
    phrases = [pair for pair in pairwise(words) if not FUNCTION_WORDS.issuperset(pair)]
    return len(set(phrases)) < len(phrases)
