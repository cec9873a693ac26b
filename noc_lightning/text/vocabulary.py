"""A word-level captioner's words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

_LETTERS = r"[^\W_]+(?:[\u0300-\u036f]+[^\W_]*)*"  # accents may be marks of their own
WORD = re.compile(rf"{_LETTERS}(?:['’-]{_LETTERS})*")


def split_words(text: str) -> list[str]:
    """Lower-case words without punctuation; "man's" and "t-shirt" stay whole, so joining them gives English."""
    return WORD.findall(text.lower().replace("’", "'"))


class Vocabulary:
    """Words and their numbers. The first three entries are markers."""

    START, END, UNKNOWN = range(3)
    MARKERS = ("<start>", "<end>", "<unknown>")

    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(dict.fromkeys([*self.MARKERS, *words]))
        self._numbers = {word: number for number, word in enumerate(self.words)}

    @classmethod
    def from_counts(cls, counts: Counter[str], min_count: int) -> "Vocabulary":
        common = [word for word, count in counts.items() if count >= min_count]
        return cls(sorted(common, key=lambda word: (-counts[word], word)))

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self._numbers

    def encode(self, words: Sequence[str]) -> list[int]:
        return [self._numbers.get(word, self.UNKNOWN) for word in words]

    def decode(self, numbers: Sequence[int]) -> list[str]:
        return [self.words[number] for number in numbers]
