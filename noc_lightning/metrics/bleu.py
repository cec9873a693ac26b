"""BLEU 1-4 (Papineni et al., 2002), as pycocoevalcap computes it."""

import numpy as np

from noc_lightning.metrics.base import CaptionMetric, Corpus
from noc_lightning.metrics.ngrams import ORDERS, Overlap

_TINY, _SMALL = 1e-15, 1e-9  # pycocoevalcap's smoothing


def bleu_statistics(overlap: Overlap) -> np.ndarray:
    """(photos, 10): clipped matches by order, n-grams by order, length, and the nearest reference's length."""
    captions, index = overlap.captions, overlap.index
    most = np.zeros_like(captions.times)
    np.maximum.at(most, overlap.caption_entry, index.grams.times[overlap.reference_entry])
    lengths = index.grams.lengths
    nearness = np.lexsort((lengths, abs(lengths - captions.lengths[index.photo_of]), index.photo_of))
    nearest = lengths[nearness[index.counts.cumsum() - index.counts]]
    matches = captions.by_sentence_and_order(np.minimum(most, captions.times))
    return np.column_stack([matches, captions.by_sentence_and_order(captions.times), captions.lengths, nearest])


def bleu_scores(totals: np.ndarray) -> np.ndarray:
    """BLEU-n = min(1, exp(1 - reference length / length)) * (p_1 * ... * p_n) ** (1 / n)."""
    precisions = (totals[:ORDERS] + _TINY) / (totals[ORDERS : 2 * ORDERS] + _SMALL)
    brevity = np.exp(min(0.0, 1 - (totals[-1] + _SMALL) / (totals[-2] + _TINY)))
    return brevity * precisions.cumprod() ** (1 / np.arange(1, ORDERS + 1))


class Bleu(CaptionMetric):
    """`Bleu_1` to `Bleu_4`."""

    higher_is_better = True

    def statistics(self, corpus: Corpus) -> np.ndarray:
        return bleu_statistics(corpus.overlap)

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        return {f"Bleu_{n}": float(score) for n, score in enumerate(bleu_scores(totals), 1)}
