"""Turning from a draft to another that is truer or names more, or to its own beginning."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from noc_lightning.checking.confidence import sentence_confidence
from noc_lightning.checking.evidence import Witnesses
from noc_lightning.checking.settings import CHECK
from noc_lightning.drafting.drafter import Draft
from noc_lightning.finding.findings import Finding
from noc_lightning.names.class_mentions import ClassMentions
from noc_lightning.names.mentions import Mentions
from noc_lightning.text.phrases import beginnings
from noc_lightning.text.prose import sentences_of


def naming_most(draft: Draft, witnesses: Witnesses, to_name: Sequence[Finding]) -> Draft:
    """Another of the drafter's own drafts, if it names more of what was found and is about as likely to be true."""
    sentences = sentences_of(draft.text)
    if draft.is_final or len(sentences) != 1 or not to_name:
        return draft
    named_in = _reader_of(to_name)
    named = named_in(draft.text)
    others = [text for text in map(_unclosed, draft.others) if named_in(text) > named]
    if not others:
        return draft
    first, *confidences = map(sentence_confidence, witnesses.on([*sentences, *others], are_own=True))
    best = max(confidences)
    if best < first - CHECK.most_loss_for_a_name:
        return draft
    return replace(draft, text=others[confidences.index(best)] + draft.text.partition(sentences[0])[2])


def truest(draft: Draft, witnesses: Witnesses, to_name: Sequence[Finding]) -> Draft:
    """The draft itself, unless it is doubtful and an alternative is clearly less so. Several sentences stay too."""
    sentences = sentences_of(draft.text)
    if draft.is_final or len(sentences) != 1:
        return draft
    (first,) = map(sentence_confidence, witnesses.on(sentences, are_own=True))
    if first >= CHECK.worth_a_look:
        return draft

    # A word that is to become a name must not get lost.
    named_in = _reader_of(to_name)
    named = named_in(draft.text)
    others = [other for other in alternatives(draft, witnesses) if named_in(other) >= named]
    confidences = dict(zip(others, map(sentence_confidence, witnesses.on(others, are_own=True)), strict=True))
    best = max(others, key=confidences.__getitem__, default=None)
    if best is None or confidences[best] < first + CHECK.least_gain:
        return draft
    return replace(draft, text=best + draft.text.partition(sentences[0])[2])


def alternatives(draft: Draft, witnesses: Witnesses) -> list[str]:
    """The drafter's other drafts, and the first one cut at a phrase's end. None has a closing mark."""
    (sentence,) = sentences_of(draft.text)
    others = map(_unclosed, draft.others)
    texts = [text for text in dict.fromkeys([*others, *beginnings(sentence, CHECK.fewest_words)]) if text != sentence]
    if endings := witnesses.ending(texts):
        texts = [text for text, ending in zip(texts, endings, strict=True) if ending > CHECK.least_ending]
    return list(filter(None, texts))


def _reader_of(findings: Sequence[Finding]) -> Callable[[str], set[tuple[str, str]]]:
    """Which of the names and kinds a text has. "A bike" names a bicycle, and "a bicycle" does so better."""
    words = [word for finding in findings for word in (finding.name, finding.object.common_noun)]
    exactly, loosely = Mentions(words).named_in, ClassMentions(words)
    return lambda text: {(word, "exactly") for word in exactly(text)} | {(word, "loosely") for word in loosely(text)}


def _unclosed(text: str) -> str:
    return text.strip().rstrip(".!?")
