"""The things that a text speaks of, and what its wording says about each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from noc_lightning.text import grammar
from noc_lightning.text.catalog.kinds import LIKENESSES, PACKAGED, PACKAGES, Relation, relation
from noc_lightning.text.phrases import Phrase, noun_phrases

_NOT_REFERRING = frozenset("no any each every what which such like as not without than quite half".split())
_RANKING = frozenset("best worst first last only same favourite favorite most next".split())
_BE = frozenset("is was are were be been being am become became 's ’s".split())
_POINTING = frozenset("this that here there".split())
_SUPPOSING = frozenset("if unless whether wish imagine want wants wanted never should would".split())
_SIDE = re.compile(r"\b(?:on|at|to) (?:the )?(?:far )?(left|right)\b(?! of\b)|^[(,] (left|right) (?:[),]|$)")


@dataclass(frozen=True, eq=False)
class Thing:
    """A noun phrase. With "a statue of a dog" or "a carton of milk", the phrase after "of" belongs to it.

    Attributes:
        contents: That phrase. "A carton of apple and pear juice" has two.
        side: "left" or "right", if the text says so.
    """

    phrase: Phrase
    contents: Sequence[Phrase] = ()
    side: str | None = None

    @property
    def start(self) -> int:
        return self.phrase.start

    @property
    def end(self) -> int:
        return self.closing.end

    @property
    def closing(self) -> Phrase:
        return self.contents[-1] if self.contents else self.phrase

    @property
    def noun(self) -> str:
        return self.phrase.words[-1]

    @property
    def described(self) -> str:
        """Its last few words, for the finder."""
        return " ".join(self.phrase.source[self.phrase.tokens[0].start : self.end].lower().split()[-6:])

    def relation_to(self, kind: str) -> Relation | None:
        """The closest that any of its nouns has. A name that follows the noun does not count: "our dog Max"."""
        phrases = [self.phrase, *(self.contents if self.noun in PACKAGES else ())]
        wordings = [words for phrase in phrases for words in (phrase.words, _without_name(phrase)) if words]
        relations = [found for words in wordings if (found := relation(words, kind)) is not None]
        return min(relations, default=None)

    @property
    def has_a_name(self) -> bool:
        """ "Bravo Orange Juice", "our dog Max", "Max the dog", "a dog called Max"."""
        phrase, roles = self.phrase, self.phrase.roles
        is_called = self.closing.after[:1] in (["named"], ["called"]) or self.closing.after[:2] == [",", "named"]
        is_definite = phrase.determiner[:1] in (["the"], ["my"], ["our"], ["his"], ["her"], ["their"])
        follows_name = is_definite and re.search(r"P,?$|^N$", roles[: phrase.first])
        name_follows = re.match(r",P+(,|$)", roles[self.closing.last + 1 :]) and phrase.determiner
        return bool(is_called or follows_name or name_follows) or any(map(has_label, (phrase, *self.contents)))

    @property
    def refers(self) -> bool:
        """Whether it points at a thing, as against "What a good dog!", "He is a dog" and "If you have a dog"."""
        phrase, modifiers = self.phrase, self.phrase.words[:-1]
        before = [word for word in phrase.before if word not in ("just", "still", "really")]
        is_predicate = _BE.intersection(before[1:][-1:]) and not _POINTING.intersection(before[-2:-1])
        is_ranked = any(word in _RANKING or word.endswith("est") for word in modifiers)
        is_a_call = modifiers and not (phrase.determiner or phrase.before or phrase.after)
        is_any_or_none = _NOT_REFERRING.intersection(before[-1:] + phrase.determiner)
        is_indefinite = phrase.determiner[:1] in (["a"], ["an"], ["one"])
        is_a_verdict = is_indefinite and modifiers and before[-2:-1] == ["that"] and before[-1] in _BE
        clause = takewhile(lambda word: word != ",", reversed(before))
        is_supposed = is_indefinite and _SUPPOSING.intersection(clause)
        return not (is_predicate or is_ranked or is_a_call or is_any_or_none or is_a_verdict or is_supposed)

    @property
    def is_generic(self) -> bool:
        return self.phrase.is_plural and not self.phrase.determiner and self.phrase.before[-1:] != ["of"]

    def repeats(self, earlier: "Thing") -> bool:
        """As "the dog" does after "a brown dog"."""
        is_definite = self.phrase.determiner in (["the"], ["this"], ["that"])
        says_no_more = set(self.phrase.words[:-1]) <= set(earlier.phrase.words) and self.side in (None, earlier.side)
        return is_definite and says_no_more and self.phrase.is_plural == earlier.phrase.is_plural


def things_in(text: str) -> list[Thing]:
    """Those in English prose."""
    phrases, things = [phrase for phrase in noun_phrases(text) if phrase.is_english and not phrase.is_torn], []
    while phrases:
        phrase, contents = phrases.pop(0), list[Phrase]()
        if phrase.words[-1] in LIKENESSES | PACKAGES and phrases and _follows(phrases[0], phrase, "of"):
            contents.append(phrases.pop(0))
            while phrases and phrases[0].start == contents[-1].start:  # that was only the possessor: "of Eko's cream"
                contents[-1] = phrases.pop(0)
            if phrases and _follows(phrases[0], contents[0], "and") and _is_one_product(contents[0], phrases[0]):
                contents.append(phrases.pop(0))
        if not _is_an_activity(phrase):
            things.append(Thing(phrase, contents, _side(contents[-1] if contents else phrase)))
    return things


def has_label(phrase: Phrase) -> bool:
    """Whether a proper noun describes its noun, or follows it. A breed is none."""
    for position, token in enumerate(phrase.tokens, phrase.body):
        follows_its_noun = position > phrase.body and phrase.sentence[position - 1].text.islower()  # "dog Pepper"
        is_proper = phrase.roles[position] == "P" or 0 < position < phrase.last or follows_its_noun
        is_capital = token.text[0].isupper() and not phrase.source[phrase.start : phrase.end].isupper()
        if is_proper and is_capital:
            return not any(relation(phrase.words, kind) == Relation.NARROWER for kind in ("dog", "cat"))
    return False


def _without_name(phrase: Phrase) -> list[str]:
    capitals = takewhile(lambda token: token.text[0].isupper(), reversed(phrase.tokens))
    return phrase.words[: len(phrase.tokens) - len(list(capitals))]


def _follows(phrase: Phrase, earlier: Phrase, joint: str) -> bool:
    return phrase.sentence is earlier.sentence and phrase.first == earlier.last + 2 and earlier.after[0] == joint


def _is_one_product(first: Phrase, second: Phrase) -> bool:
    return not second.determiner and second.words[-1] in PACKAGED and first.words[-1] not in PACKAGED


def _is_an_activity(phrase: Phrase) -> bool:
    """ "is surfing", "playing frisbee"."""
    before = phrase.before[-1] if phrase.before else ""
    follows_subject = before in ("is", "are", "go", "goes", "went") or before in grammar.PEOPLE
    is_gerund = follows_subject and phrase.words[-1].endswith("ing")
    return not phrase.determiner and (is_gerund or before in ("playing", "plays", "play"))


def _side(phrase: Phrase) -> str | None:
    """From its own words, or from those that follow in its clause."""
    if sides := {"left", "right"}.intersection(word.removesuffix("most") for word in phrase.words[:-1]):
        return sides.pop()
    clause = takewhile(lambda word: word not in ("and", "while", "but", "with", "a", "an", "another"), phrase.after)
    found = _SIDE.search(" ".join(list(clause)[:8]))
    return found and (found[1] or found[2])
