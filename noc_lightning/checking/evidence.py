"""What the captioner and the finder make of sentences about one photo."""

from collections.abc import Callable, Sequence
from statistics import fmean

from noc_lightning.checking.confidence import Evidence, sentence_confidence
from noc_lightning.checking.settings import CHECK
from noc_lightning.drafting.judges import Judge, ModelJudge, ask
from noc_lightning.names.object_name import ObjectName
from noc_lightning.text.phrases import Phrase, noun_phrases
from noc_lightning.text.vocabulary import WORD

Fits = Callable[[Sequence[str]], Sequence[float]]
"""How well each of some noun phrases fits one photo, for the finder."""

_LONGEST_SENTENCE = 400  # characters; no model has been calibrated on more, and it bounds the work


class Witnesses:
    """The captioner and the finder, for one photo."""

    def __init__(self, judge: Judge | None, fits: Fits | None) -> None:
        self.judge, self.fits = judge, fits
        self._answering = judge if isinstance(judge, ModelJudge) and judge.shows else None

    def on(self, sentences: Sequence[str], are_own: bool) -> list[Evidence]:
        """The evidence for each sentence. The finder takes longest, so it is heard only where the captioner doubts.

        Args:
            are_own: Whether the captioner wrote them. Another's wording is unlikely to it, however true it is.
        """
        if not sentences:
            return []
        sentences = [sentence[:_LONGEST_SENTENCE] for sentence in sentences]
        missing = [None] * len(sentences)
        answers = ask(self.questions(sentences)) or missing
        likelihoods = self.judge(sentences) if self.judge and are_own else missing
        evidence = []
        for sentence, own in zip(sentences, map(Evidence, answers, likelihoods), strict=True):
            is_settled = own.answer is not None and sentence_confidence(own) >= CHECK.beyond_doubt
            evidence.append(own if is_settled else own._replace(fit=self.fit(sentence)))
        return evidence

    def questions(self, sentences: Sequence[str]) -> list[tuple[ModelJudge, str]]:
        """Those that `on` asks. There are none if the captioner cannot answer."""
        things = (sentence[:1].lower() + sentence[1:_LONGEST_SENTENCE] for sentence in sentences)
        return [(self._answering, thing) for thing in things] if self._answering else []

    def fit(self, sentence: str) -> float | None:
        phrases = list(map(_short, noun_phrases(sentence)))
        return fmean(self.fits(phrases)) if self.fits and phrases else None

    def on_phrases(self, sentence: str, phrases: Sequence[Phrase]) -> Sequence[float]:
        """How far each phrase is borne out, by the best witness that there is. Only their order means something."""
        if self._answering:
            return ask([(self._answering, ObjectName(_short(phrase)).with_article()) for phrase in phrases])
        if isinstance(self.judge, ModelJudge):
            (by_word,) = self.judge.by_word([sentence])
            ends = [len(WORD.findall(sentence[: phrase.end])) for phrase in phrases]
            starts = [len(WORD.findall(sentence[: phrase.tokens[0].start])) for phrase in phrases]
            return [min(by_word[start:end]) for start, end in zip(starts, ends, strict=True)]
        return self.fits(list(map(_short, phrases))) if self.fits else [0.0] * len(phrases)

    def ending(self, sentences: Sequence[str]) -> list[float] | None:
        """log p(the sentence ends there), if the judge can tell."""
        if not isinstance(self.judge, ModelJudge):
            return None
        return [by_word[-1] for by_word in self.judge.by_word(sentences)]


def _short(phrase: Phrase) -> str:
    """Its last few words, in lower case."""
    return " ".join(phrase.text.lower().split()[-4:])[-60:]
