"""Counting and matching the n-grams of many sentences at once.

An n-gram is a 64-bit hash of its words, so matching is sorting and searching in NumPy. Among COCO's four million
different n-grams, the chance that any two share a hash is below one in a million.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

ORDERS = 4
GAP = ""
"""A token that holds a place, and that no counted n-gram may contain."""


class NGrams(NamedTuple):
    """One entry for each different n-gram of each sentence. `order` is n - 1; `lengths` is by sentence."""

    sentence: np.ndarray
    order: np.ndarray
    code: np.ndarray
    times: np.ndarray
    lengths: np.ndarray

    def by_sentence_and_order(self, values: np.ndarray) -> np.ndarray:
        """(entries,) -> their sums, (sentences, ORDERS)."""
        return np.bincount(self.sentence * ORDERS + self.order, values, len(self.lengths) * ORDERS).reshape(-1, ORDERS)


def count_ngrams(sentences: Iterable[Sequence[str]]) -> NGrams:
    lengths: list[int] = []

    def codes() -> Iterator[int]:
        for tokens in sentences:
            if "\u00a0" in "".join(tokens):  # pycocoevalcap's BLEU and CIDEr split "1 1/2" again
                tokens = "\u00a0".join(tokens).split("\u00a0")
            lengths.append(len(tokens))
            yield from map(_word_code, tokens)
            yield 0

    words = np.fromiter(codes(), np.uint64)
    sizes = np.array(lengths, np.int64)
    owner = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes + 1)
    code, whole, found = words, words != 0, []
    for order in range(ORDERS):
        if order:
            code, whole = scramble(code[:-1]) + words[order:], whole[:-1] & (words[order:] != 0)
        sentence, kept = owner[: len(whole)][whole], code[whole]
        by_key = np.argsort(kept + scramble(sentence))
        sentence, kept = sentence[by_key], kept[by_key]
        first = np.flatnonzero(starts_of_runs(kept) | starts_of_runs(sentence))
        times = np.diff(first, append=len(kept)).astype(np.int32)
        found.append((sentence[first], np.full(len(first), order, np.int8), kept[first], times))
    sentence, orders, code, times = map(np.concatenate, zip(*found, strict=True))
    return NGrams(sentence, orders, code, times, sizes)


class Overlap(NamedTuple):
    """Every pair of a caption's entry and an entry of the same n-gram in one of its photo's references."""

    index: "ReferenceIndex"  # type: ignore[assignment]
    captions: NGrams
    photos: np.ndarray
    caption_entry: np.ndarray
    reference_entry: np.ndarray


class ReferenceIndex:
    """The references' n-grams, sorted by photo and n-gram."""

    def __init__(self, references: Iterable[Sequence[Sequence[str]]]) -> None:
        counts: list[int] = []

        def sentences() -> Iterator[Sequence[str]]:
            for sentences in references:
                counts.append(len(sentences))
                yield from sentences

        grams = count_ngrams(sentences())
        self.counts = np.array(counts, np.int64)
        self.photo_of = np.repeat(np.arange(len(counts)), self.counts)
        keys = grams.code + scramble(np.arange(len(counts)))[self.photo_of[grams.sentence]]
        order = np.argsort(keys)
        self.keys = keys[order]
        self.grams = NGrams(
            grams.sentence[order], grams.order[order], grams.code[order], grams.times[order], grams.lengths
        )

    def overlap(self, captions: Iterable[Sequence[str]], photos: np.ndarray) -> Overlap:
        """`photos` gives, for each caption, its photo's position among the references."""
        grams = count_ngrams(captions)
        keys = grams.code + scramble(photos)[grams.sentence]
        order = np.argsort(keys)  # searching in order stays in the cache
        first = np.searchsorted(self.keys, keys[order])
        matches = np.searchsorted(self.keys, keys[order], "right") - first
        within = np.arange(matches.sum()) - np.repeat(matches.cumsum() - matches, matches)
        return Overlap(self, grams, photos, np.repeat(order, matches), np.repeat(first, matches) + within)


def starts_of_runs(values: np.ndarray) -> np.ndarray:
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def scramble(values: np.ndarray) -> np.ndarray:
    """A one-to-one mixing of 64-bit numbers (SplitMix64's)."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


@lru_cache(maxsize=1 << 17)
def _word_code(word: str) -> int:
    return 0 if word == GAP else int.from_bytes(blake2b(word.encode(errors="replace"), digest_size=8).digest()) | 1
