"""A caption under revision: putting names in the place of words, so that it stays English."""

from collections.abc import Mapping, Sequence

from noc_lightning.crn.trace import Replacement
from noc_lightning.text import grammar
from noc_lightning.text.names import ObjectName, head_words, own_words
from noc_lightning.text.tagging import head_nouns, tag
from noc_lightning.text.vocabulary import split_words


class Sentence:
    """One slot for each primary word. A slot may come to hold several words, or none.

    Args:
        originals: Pseudo words to turn back, and the names that they hide.
    """

    def __init__(self, words: Sequence[str], originals: Mapping[str, str], tagger: str) -> None:
        self.words, self.slots = list(words), [originals.get(word, word) for word in words]
        self.restored = [position for position, word in enumerate(words) if word in originals]
        self._tags = tag(words, tagger)
        heads = head_nouns(words, tagger)
        self.nouns = [
            position
            for position, word in enumerate(words)
            if (heads[position] or position in self.restored) and word not in grammar.NO_OBJECTS
            if list(words[position + 1 : position + 2]) != ["of"]  # "a plate of food" has room only at "food"
        ]
        self._articles: set[int] = set()
        self._ending = ""

    def names(self, name: str) -> bool:
        """Whether the sentence names the object already, if only by its last word."""
        return not head_words(name).isdisjoint(split_words(" ".join(self.slots)))

    def says(self, position: int, name: str) -> bool:
        """Whether this slot is the object's name, its plural, or half of it."""
        words = split_words(self.slots[position])
        return bool(words) and own_words(name).issuperset(words)

    def put(self, position: int, item: ObjectName, agree: bool) -> None:
        """With `agree`, the name takes the word's number, and loses modifiers that belonged to the old word."""
        if not agree:
            self.slots[position] = item.name
            return
        old, many = self.slots[position].split()[-1], grammar.wants_plural(self.words, position)
        many = grammar.is_plural(old) if many is None else many
        self.slots[position] = item.written(many)
        before, opener = position - 1, grammar.phrase_opener(self.words, position)
        if (
            opener < before
            and before not in self.nouns
            and (self._tags[before] == "NN" or self.says(before, item.name))
        ):
            self.slots[before] = ""
        opening = self.words[opener] if opener >= 0 else ""
        if grammar.takes_no_article(item.name):
            if opening in ("a", "an"):
                self.slots[opener] = ""
        elif not many and opening != "of" and (opener < 0 or self._tags[opener] not in ("DT", "PRP$", "CD")):
            self._articles.add(opener + 1)  # the old word needed none: "with food", but "with a bottle"

    def append(self, item: ObjectName) -> None:
        while self.slots and self.slots[-1] in grammar.FUNCTION_WORDS and not self._ending:
            self.slots.pop()
        joint = "and" if self._ending or "with" in self.slots else "with" if self.slots else ""
        article = "" if grammar.takes_no_article(item.name) else grammar.article(item.name.split()[0])
        self._ending = " ".join(filter(None, [self._ending, joint, article, item.name]))

    def text(self, agree: bool) -> str:
        slots = [word for at, slot in enumerate(self.slots) for word in ("a" * (at in self._articles), slot) if word]
        return " ".join(filter(None, [*(grammar.mend_articles(slots) if agree else slots), self._ending]))

    def replacements(self) -> list[Replacement]:
        pairs = enumerate(zip(self.words, self.slots, strict=False))
        changes = [Replacement(position, old, new) for position, (old, new) in pairs if new and new != old]
        return changes + [Replacement(len(self.words), "", self._ending)] * bool(self._ending)
