"""What the captioner and the finder make of sentences about one photo."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from noc_lightning.drafting.judges import Judge, ModelJudge
from noc_lightning.names.object_name import ObjectName
from noc_lightning.revision.sentence import with_article
from noc_lightning.text.phrases import Phrase, noun_phrases

Fits = Callable[[Sequence[str]], Sequence[float]]
"""How well each of some noun phrases fits one photo, for the finder."""

_LONGEST_SENTENCE = 400  # characters; no model has been calibrated on more, and it bounds the work


class Evidence(NamedTuple):
    """For one sentence. Each is None where its source is missing.

    Attributes:
        answer: The captioner's log-odds of "yes", when it is asked whether the photo shows what the sentence says.
        likelihood: The captioner's log p(sentence | photo).
        fit: The mean of the finder's fits, over the noun phrases.
    """

    answer: float | None
    likelihood: float | None
    fit: float | None


class Witnesses:
    """For one photo. The captioner is asked nothing twice."""

    def __init__(self, judge: Judge | None, fits: Fits | None) -> None:
        self.judge, self.fits = judge, fits
        self._shows = judge.shows if isinstance(judge, ModelJudge) else None
        self._answers: dict[str, float] = {}

    def on(self, sentences: Sequence[str], are_own: bool) -> list[Evidence]:
        """The evidence for each sentence.

        Args:
            are_own: Whether the captioner wrote them. Another's wording is unlikely to it, however true it is.
        """
        if not sentences:
            return []
        sentences = [sentence[:_LONGEST_SENTENCE] for sentence in sentences]
        missing = [None] * len(sentences)
        answers = self._ask([sentence[:1].lower() + sentence[1:] for sentence in sentences]) if self._shows else missing
        likelihoods = self.judge(sentences) if self.judge and are_own else missing
        return list(map(Evidence, answers, likelihoods, map(self._fit, sentences)))

    def on_phrases(self, sentence: str, phrases: Sequence[Phrase]) -> Sequence[float]:
        """How far each phrase is borne out, by the best witness that there is. Only their order means something."""
        if self._shows:
            return self._ask([with_article(ObjectName(_short(phrase))) for phrase in phrases])
        if isinstance(self.judge, ModelJudge):
            (by_word,) = self.judge.by_word([sentence])
            return [min(by_word[phrase.start : phrase.end]) for phrase in phrases]
        return self.fits(list(map(_short, phrases))) if self.fits else [0.0] * len(phrases)

    def ending(self, sentences: Sequence[str]) -> list[float] | None:
        """log p(the sentence ends there), if the judge can tell."""
        if not isinstance(self.judge, ModelJudge):
            return None
        return [by_word[-1] for by_word in self.judge.by_word(sentences)]

    def _ask(self, things: Sequence[str]) -> list[float]:
        assert self._shows is not None
        if new := [thing for thing in dict.fromkeys(things) if thing not in self._answers]:
            self._answers.update(zip(new, self._shows(new), strict=True))
        return [self._answers[thing] for thing in things]

    def _fit(self, sentence: str) -> float | None:
        phrases = list(map(_short, noun_phrases(sentence)))
        return fmean(self.fits(phrases)) if self.fits and phrases else None


def _short(phrase: Phrase) -> str:
    """Its last few words, in lower case."""
    return " ".join(phrase.text.lower().split()[-4:])[-60:]
