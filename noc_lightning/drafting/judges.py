"""A drafter's way of scoring given sentences."""

from collections.abc import Callable, Mapping, MutableMapping, Sequence

Judge = Callable[[Sequence[str]], Sequence[float]]
"""log p(sentence | photo) for each of some sentences about one photo."""

ByWord = list[float]
"""log p(word | photo, the words before it) for each `WORD` of a sentence, and last that of its ending."""

Shows = Callable[[Sequence[tuple[int, str]]], Sequence[float]]
"""For each pair of a photo's row in its batch and a thing, such as "a dog on a beach": the log-odds of "yes", when the
model is asked whether that photo shows it."""


class ModelJudge:
    """A `Judge` that can also tell which words it doubts. It is asked nothing twice.

    Args:
        shows: If the model can answer questions. The judges of one batch share it.
        row: The photo's, in that batch.
        known: The sentences that a search has scored already.

    Attributes:
        scores: By sentence, so far.
        answers: By thing, so far.
    """

    def __init__(
        self,
        score: Callable[[Sequence[str]], list[ByWord]],
        shows: Shows | None = None,
        row: int = 0,
        known: Mapping[str, ByWord] | None = None,
    ) -> None:
        self._score, self.shows, self.row = score, shows, row
        self.scores: MutableMapping[str, ByWord] = dict(known or {})
        self.answers: MutableMapping[str, float] = {}

    def by_word(self, sentences: Sequence[str]) -> list[ByWord]:
        if new := [sentence for sentence in dict.fromkeys(sentences) if sentence not in self.scores]:
            self.scores.update(zip(new, self._score(new), strict=True))
        return [self.scores[sentence] for sentence in sentences]

    def __call__(self, sentences: Sequence[str]) -> list[float]:
        return list(map(sum, self.by_word(sentences)))


def ask(questions: Sequence[tuple[ModelJudge, str]]) -> list[float]:
    """Whether each judge's photo shows a thing. One batch's questions take one pass, which on a CPU halves the time."""
    new: dict[Shows, list[tuple[ModelJudge, str]]] = {}
    for judge, thing in dict.fromkeys(questions):
        assert judge.shows is not None
        if thing not in judge.answers:
            new.setdefault(judge.shows, []).append((judge, thing))
    for shows, asked in new.items():
        answers = shows([(judge.row, thing) for judge, thing in asked])
        for (judge, thing), answer in zip(asked, answers, strict=True):
            judge.answers[thing] = answer
    return [judge.answers[thing] for judge, thing in questions]
