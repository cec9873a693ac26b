"""Finding a data set's classes in a sentence, by whatever words it names them."""

import re
from collections.abc import Iterable, Sequence

from noc_lightning.names.mentions import Mentions
from noc_lightning.text.catalog.everyday_words import DESCRIBING, NO_CLASS, everyday_words
from noc_lightning.text.tagging import usual_tag
from noc_lightning.text.vocabulary import split_words


class ClassMentions:
    """In any inflection, and the longest name first. A word that is a class of its own stands for no other."""

    def __init__(self, classes: Iterable[str]) -> None:
        classes = list(classes)
        self._classes: dict[str, str | None] = dict.fromkeys(NO_CLASS)
        for name in classes:
            self._classes |= dict.fromkeys(everyday_words(name), name)
        self._classes |= {name: name for name in classes}
        self._mentions = Mentions(self._classes)

    def __call__(self, text: str) -> list[str]:
        """A class for each mention, so "a man and a woman" gives "person" twice."""
        words = split_words(re.sub(r"(?i)['’]s\b", "", text))
        found = []
        for start, end, name in self._mentions.find(words):
            if (named := self._classes[name]) and not (end == start + 1 and _describes(words, start)):
                found.append(named)
        return found

    def absent(self, caption: str, labels: Iterable[str], references: Sequence[str]) -> list[str]:
        """The caption's mentions of classes that neither a label nor a reference has."""
        present = set(labels).union(*map(self, references))
        return [name for name in self(caption) if name not in present]


def _describes(words: Sequence[str], position: int) -> bool:
    if words[position] not in DESCRIBING:
        return False
    following = words[position + 1 : position + 3]
    if following[:1] == ["and"]:  # "an orange and white cat", but "an orange and a pear"
        return any(usual_tag(word) == "JJ" for word in following[1:]) and words[position] == "orange"
    return any(usual_tag(word) in ("NN", "NNS", "JJ") for word in following[:1])
