"""A sentence of CRN's or P2C's as slots, into which names are put so that it stays English."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from noc_lightning.core import MAX_NAME_CHARACTERS
from noc_lightning.names.mentions import Mentions
from noc_lightning.names.object_name import ObjectName
from noc_lightning.text import grammar
from noc_lightning.text.inflections import head_words, name_words
from noc_lightning.text.tagging import BUILT_IN, head_nouns, tag, usual_tag
from noc_lightning.text.vocabulary import WORD, split_words

_DETERMINER_TAGS = ("DT", "PRP$", "CD")


class Replacement(NamedTuple):
    position: int
    old: str
    new: str


class Sentence:
    """A text with one slot for each word. A slot may come to hold several words, or none, and no slot ever moves.

    Whatever is not replaced keeps its letter case, punctuation and spacing.

    Args:
        originals: CRN's pseudo words, which are turned back, and the names that they hide.

    Attributes:
        words: The words as they were, in lower case.
        nouns: The positions of the nouns whose place an object could take.
        restored: The positions of the pseudo words.
    """

    def __init__(self, text: str, tagger: str = BUILT_IN, originals: Mapping[str, str] | None = None) -> None:
        originals = originals or {}
        self._written = WORD.findall(text)
        *self._gaps, self._closing = WORD.split(text)
        self.words = [word.lower().replace("’", "'") for word in self._written]
        self.slots = [originals.get(word, word) for word in self._written]
        self.restored = [position for position, word in enumerate(self._written) if word in originals]
        self.tags = tag(self.words, tagger)
        self.nouns = []
        for position, is_head in enumerate(head_nouns(self.words, tagger)):
            holds_something = self.words[position + 1 : position + 2] == ["of"]  # "a plate of food" has room at "food"
            is_thing = self.words[position] not in grammar.NO_OBJECTS and not holds_something
            if is_thing and (is_head or position in self.restored):
                self.nouns.append(position)
        self._added_articles: dict[int, str] = {}
        self._ending = ""
        self._groups: dict[int, list[ObjectName]] = {}

    def names(self, name: str) -> bool:
        """Whether the sentence names the object already, if only by its last word."""
        return not head_words(name).isdisjoint(split_words(" ".join(self.slots)))

    def says(self, position: int, name: str) -> bool:
        """Whether this slot is the object's name, its plural, or half of it."""
        words = split_words(self.slots[position])
        return bool(words) and name_words(name).issuperset(words)

    def is_plural(self, position: int) -> bool:
        """By the words before the noun ("two", "a") or, where those do not tell, by its form."""
        many = grammar.wants_plural(self.words, position)
        last_word = (split_words(self.slots[position]) or [self.words[position]])[-1]
        return grammar.is_plural(last_word) if many is None else many

    def replace(self, position: int, item: ObjectName) -> None:
        """Put the name in a noun's place, with that noun's number and with the article that the name needs.

        A modifier of the old noun goes too, as in "tennis ball".
        """
        opener, many = grammar.phrase_opener(self.words, position), self.is_plural(position)
        if many:
            self._groups.setdefault(position, []).append(item)
            if item.stands_alone or len(self._groups[position]) > 1:
                item = self._as_group(position, is_pair=opener >= 0 and self.words[opener] == "two")
        before = position - 1
        is_modifier = opener < before and before not in self.nouns
        start = before if is_modifier and (self.tags[before] == "NN" or self.says(before, item.name)) else position
        self._write(start, position + 1, item, many)
        has_determiner = opener >= 0 and (self.words[opener] == "of" or self.tags[opener] in _DETERMINER_TAGS)
        if not (many or has_determiner or item.takes_no_article):
            self._added_articles[opener + 1] = "a"  # the old word needed none: "with food", but "with a bottle"
        self._mend_article(opener if has_determiner else opener + 1)

    def replace_mentions(self, stand_in: ObjectName, item: ObjectName) -> None:
        """Where search has forced a stand-in for the name, or the name itself, write the name in the right number.

        A captioner that never learned a word cannot know its number or its article.
        """
        untouched = [word if slot.lower() == word else "" for word, slot in zip(self.words, self.slots, strict=True)]
        mentions = Mentions([stand_in]).find(untouched)
        for start, end, _ in mentions if stand_in == item else mentions[:1]:
            is_modifier = end < len(self.words) and usual_tag(self.words[end]).startswith("NN")
            many = None if is_modifier else grammar.wants_plural(self.words, start)
            if many is None:
                is_inflected = self.words[start:end] != split_words(stand_in.name)
                many = is_inflected and grammar.is_plural(self.words[end - 1])
            self._write(start, end, item, many, is_modifier)
            self._mend_article(start - 1)

    def append(self, item: ObjectName) -> None:
        """For a name that fits no word: "... with a kite"."""
        for position in reversed(range(len(self.slots))):
            if self._ending or (self.slots[position] and self.slots[position].lower() not in grammar.FUNCTION_WORDS):
                break
            self.slots[position] = ""  # a caption that ends on "next to a"
        joint = "and" if self._ending or "with" in self.slots else "with" if any(self.slots) else ""
        self._ending = " ".join(filter(None, [self._ending, joint, item.with_article()]))

    def mend_articles(self) -> None:
        """Make every "a" and "an" fit the word after it."""
        for position in range(len(self.slots)):
            self._mend_article(position)

    def text(self) -> str:
        pieces, gap, opens_with_capital = [], "", False
        for position, slot in enumerate(self.slots):
            if position == 0 or self.slots[position - 1]:
                gap, opens_with_capital = self._gaps[position], self._opens_with_capital(position)
            else:  # the word before has gone: this one takes its place
                gap += self._gaps[position].lstrip(" ,")
            if slot:
                if article := self._added_article_before(position):
                    is_capital_only_here = opens_with_capital and slot == self._written[position]
                    slot = f"{article} {slot.lower() if is_capital_only_here else slot}"
                pieces += [gap, _capitalised(slot) if opens_with_capital else slot]
        if self._ending:
            pieces.append(f" {self._ending}" if pieces else self._ending)
        return "".join(pieces) + self._closing

    def replacements(self) -> list[Replacement]:
        """The nouns that changed, and what was added at the end."""
        changes = []
        for position, (old, new) in enumerate(zip(self._written, self.slots, strict=True)):
            if new and new != old and new.lower() not in grammar.ARTICLES:
                changes.append(Replacement(position, old, new))
        return [*changes, Replacement(len(self.words), "", self._ending)] if self._ending else changes

    def _as_group(self, position: int, is_pair: bool) -> ObjectName:
        """For "two dogs": "Rex and Mochi", or "Rex and another dog"."""
        *members, last = map(ObjectName.with_article, self._groups[position])
        if not members:
            noun = self.words[position]
            members, last = [last], f"another {grammar.singular(noun)}" if is_pair else f"other {noun}"
        return ObjectName(f"{', '.join(members)} and {last}"[:MAX_NAME_CHARACTERS], individual=True)

    def _write(self, start: int, end: int, item: ObjectName, many: bool, is_modifier: bool = False) -> None:
        """Fill the last of these slots with the name, and empty the others and whatever cannot stand before it."""
        opener = grammar.phrase_opener(self.words, start)
        has_determiner = opener >= 0 and self.tags[opener] in _DETERMINER_TAGS
        if item.stands_alone:
            start = opener if has_determiner else opener + 1
            if opener > 0 and self.words[opener] == "of" and grammar.wants_plural(self.words, end - 1):
                start = max(grammar.phrase_opener(self.words, opener - 1), 0)  # "a group of" goes too
        elif has_determiner and self.words[opener] in ("a", "an") and item.takes_no_article and not is_modifier:
            self.slots[opener] = ""
        possessive = re.search(r"['’]s$", self.slots[end - 1])
        self.slots[start:end] = [""] * (end - start - 1) + [item.written(many) + (possessive[0] if possessive else "")]

    def _mend_article(self, position: int) -> None:
        """The article that was added before this slot, and the one that the slot holds."""
        if position in self._added_articles:
            self._added_articles[position] = self._article_from(position)
        if position >= 0 and self.slots[position].lower() in ("a", "an") and any(self.slots[position + 1 :]):
            article = self._article_from(position + 1)
            self.slots[position] = article.capitalize() if self.slots[position][0].isupper() else article

    def _article_from(self, position: int) -> str:
        following = " ".join(self.slots[position:]).split()
        return grammar.article(following[0]) if following else "a"

    def _added_article_before(self, position: int) -> str | None:
        """Also one that was added before a word that has since gone."""
        while position not in self._added_articles and position > 0 and not self.slots[position - 1]:
            position -= 1
        return self._added_articles.get(position)

    def _opens_with_capital(self, position: int) -> bool:
        opens = position == 0 or re.search(r"[.!?\n]", self._gaps[position]) is not None
        return opens and self._written[position][0].isupper()


def _capitalised(words: str) -> str:
    """A name with capitals of its own, such as "iPod", stays as it was typed."""
    return words[0].upper() + words[1:] if words.split()[0].islower() else words
