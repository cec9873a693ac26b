"""CIDEr-D (Vedantam et al., 2015), which pycocoevalcap calls CIDEr."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from noc_lightning.core import warn
from noc_lightning.metrics.base import CaptionMetric, Corpus, ratio
from noc_lightning.metrics.ngrams import ORDERS, NGrams, Overlap, ReferenceIndex, starts_of_runs
from noc_lightning.text.tokenizer import tokenize

_SIGMA = 6.0
_END = "<end>"


class DocumentFrequencies:
    """idf(g) = log(photos / max(1, photos whose references hold g))."""

    def __init__(self, index: ReferenceIndex) -> None:
        codes = np.sort(index.grams.code[starts_of_runs(index.keys)])
        first = np.flatnonzero(starts_of_runs(codes))
        self.photos = len(index.counts)
        self._codes = np.append(codes[first], np.uint64(2**64 - 1))  # so that a search never runs off the end
        self._idf = np.log(max(self.photos, 1) / np.append(np.diff(first, append=len(codes)), 1))

    def idf(self, codes: np.ndarray) -> np.ndarray:
        order = np.argsort(codes)  # searching in order stays in the cache
        places = np.empty_like(order)
        places[order] = np.searchsorted(self._codes, codes[order])
        places[self._codes[places] != codes] = -1
        return self._idf[places]

    def norms(self, grams: NGrams) -> np.ndarray:
        """(sentences, ORDERS): the lengths of the tf-idf vectors."""
        return np.sqrt(grams.by_sentence_and_order((grams.times * self.idf(grams.code)) ** 2))


def cider_scores(
    overlap: Overlap, frequencies: DocumentFrequencies | None = None, reference_norms: np.ndarray | None = None
) -> np.ndarray:
    """(captions,): 10 x the mean over references r and orders n of

        exp(-(l_c - l_r)^2 / (2 * 6^2)) * sum_g min(c_g, r_g) * r_g / (|c| * |r|)

    where c and r are tf-idf vectors over the n-grams g, and l is a sentence's number of bigrams.
    """
    captions, references = overlap.captions, overlap.index.grams
    frequencies = frequencies or DocumentFrequencies(overlap.index)
    if reference_norms is None:
        reference_norms = frequencies.norms(references)
    idf = frequencies.idf(captions.code)
    norms = np.sqrt(captions.by_sentence_and_order((captions.times * idf) ** 2))

    ours, theirs = overlap.caption_entry, overlap.reference_entry
    caption, reference, order = captions.sentence[ours], references.sentence[theirs], captions.order[ours]
    products = np.minimum(captions.times[ours], references.times[theirs]) * references.times[theirs] * idf[ours] ** 2
    cosines = ratio(products, norms[caption, order] * reference_norms[reference, order])
    penalties = np.exp(-((captions.lengths[caption] - references.lengths[reference]) ** 2) / (2 * _SIGMA**2))
    totals = np.bincount(caption, cosines * penalties, len(captions.lengths))
    return ratio(10 * totals, ORDERS * overlap.index.counts[overlap.photos])


class Cider(CaptionMetric):
    """`CIDEr`.

    Args:
        frequencies_from: Each photo's references in a corpus to take document frequencies from. By default they come
            from the references that are scored, as in pycocoevalcap.
    """

    higher_is_better = True
    depends_on_corpus = True

    def __init__(self, frequencies_from: Iterable[Sequence[str]] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.frequencies = None
        if frequencies_from is not None:
            references = ReferenceIndex(list(map(tokenize, texts)) for texts in frequencies_from)
            self.frequencies = DocumentFrequencies(references)

    def statistics(self, corpus: Corpus) -> np.ndarray:
        if self.frequencies is None and len(corpus.samples) == 1:
            warn(
                "CIDEr of a single photo is 0 by definition. Take document frequencies from a corpus: "
                "`lightning score --document-frequencies FILE`, or `Cider(frequencies_from=...)`."
            )
        return cider_scores(corpus.overlap, self.frequencies)[:, None]

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        return {"CIDEr": float(totals[0] / photos)}


class CiderScorer:
    """CIDEr-D as a reward: the references and their document frequencies are prepared once.

    Args:
        references: Each training photo's captions.
        count_end: Count the end of a sentence as a word. Without it, captions learn to stop at "with a".
    """

    def __init__(self, references: Iterable[Sequence[str]], count_end: bool = True) -> None:
        self._end = [_END] if count_end else []
        self._index = ReferenceIndex([tokenize(text) + self._end for text in texts] for texts in references)
        self._frequencies = DocumentFrequencies(self._index)
        self._norms = self._frequencies.norms(self._index.grams)

    def __call__(
        self, captions: Sequence[str], photos: Sequence[int], ended: Sequence[bool] | None = None
    ) -> np.ndarray:
        """(captions,). `photos` are positions in `references`; `ended` is false for a caption that was cut off."""
        ends = [self._end if ended is None or ended[i] else [] for i in range(len(captions))]
        tokens = (tokenize(caption) + end for caption, end in zip(captions, ends, strict=True))
        return cider_scores(self._index.overlap(tokens, np.array(photos, np.int64)), self._frequencies, self._norms)
