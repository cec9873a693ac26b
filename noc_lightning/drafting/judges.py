"""A drafter's way of scoring given sentences."""

from collections.abc import Callable, Mapping, Sequence

Judge = Callable[[Sequence[str]], Sequence[float]]
"""log p(sentence | photo) for each of some sentences about one photo."""

ByWord = list[float]
"""log p(word | photo, the words before it) for each `WORD` of a sentence, and last that of its ending."""

Shows = Callable[[Sequence[str]], Sequence[float]]
"""For each of some things, such as "a dog on a beach", the log-odds of "yes" when asked if the photo shows it."""


class ModelJudge:
    """A `Judge` that can also tell which words it doubts. It scores no sentence twice.

    Args:
        shows: If the model can answer questions.
        known: The sentences that a search has scored already.
    """

    def __init__(
        self,
        score: Callable[[Sequence[str]], list[ByWord]],
        shows: Shows | None = None,
        known: Mapping[str, ByWord] | None = None,
    ) -> None:
        self._score, self.shows, self._known = score, shows, dict(known or {})

    def by_word(self, sentences: Sequence[str]) -> list[ByWord]:
        if new := [sentence for sentence in dict.fromkeys(sentences) if sentence not in self._known]:
            self._known.update(zip(new, self._score(new), strict=True))
        return [self._known[sentence] for sentence in sentences]

    def __call__(self, sentences: Sequence[str]) -> list[float]:
        return list(map(sum, self.by_word(sentences)))
