"""ROUGE-L (Lin, 2004), as pycocoevalcap computes it."""

from collections.abc import Sequence

import numpy as np

from noc_lightning.metrics.base import CaptionMetric, Corpus

_BETA = 1.2


def rouge_l(caption: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """(1 + b^2) P R / (R + b^2 P), with the best precision and the best recall of a longest common subsequence."""
    caption = caption or [""]
    places: dict[str, int] = {}
    for position, word in enumerate(caption):
        places[word] = places.get(word, 0) | 1 << position
    everywhere = (1 << len(caption)) - 1
    precision = recall = 0.0
    for reference in references:
        # One row of the usual table as the bits of an integer (Crochemore et al., 2001): a 0 marks each step up.
        row = everywhere
        for word in reference or [""]:
            if word in places:
                matched = row & places[word]
                row = ((row + matched) | (row - matched)) & everywhere
        common = len(caption) - row.bit_count()
        precision, recall = max(precision, common / len(caption)), max(recall, common / (len(reference) or 1))
    return (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision) if precision else 0.0


class RougeL(CaptionMetric):
    """`ROUGE_L`."""

    higher_is_better = True

    def statistics(self, corpus: Corpus) -> np.ndarray:
        return np.array(list(map(rouge_l, corpus.captions, corpus.references)))[:, None]

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        return {"ROUGE_L": float(totals[0] / photos)}
