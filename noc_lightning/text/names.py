"""Object names, and finding them in sentences."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from noc_lightning.core.errors import InputError
from noc_lightning.core.limits import MAX_NAME_CHARACTERS
from noc_lightning.text import grammar
from noc_lightning.text.vocabulary import split_words


@dataclass(frozen=True)
class ObjectName:
    """An object that a caption may name.

    Attributes:
        name: As it is to be written, letter case included: "TrailMax 40L".
        description: What to look for in a photo: "a green hiking backpack". By default the name.
        stands_for: A common noun whose place it can take: "backpack".
        plural: By default formed by rule.
    """

    name: str
    description: str | None = None
    stands_for: str | None = None
    plural: str | None = None

    def __post_init__(self) -> None:
        for text in (self.name, *filter(None, (self.stands_for, self.plural))):
            if not split_words(text):
                raise InputError(f"{text[:40]!r} is no object name: it has no letter or digit.")
            if len(text) > MAX_NAME_CHARACTERS:
                raise InputError(f"The object name {text[:40]!r}... has more than {MAX_NAME_CHARACTERS} characters.")

    def written(self, many: bool) -> str:
        return (self.plural or grammar.plural(self.name)) if many and not self.stands_alone else self.name

    @property
    def stands_alone(self) -> bool:
        """Whether it is a whole noun phrase, before which no article or adjective fits: "the Eiffel Tower"."""
        first, *others = self.name.split()
        return bool(others) and (first.lower() == "the" or first in grammar.ARTICLES)

    @property
    def common_noun(self) -> str:
        """The words that a model is shown in its place."""
        return (self.stands_for or self.name).lower()

    @property
    def look_for(self) -> str:
        return self.description or self.name


class NameRequest(NamedTuple):
    """One of the user's objects, found in the photo or `required` whether it is there or not.

    Attributes:
        detected_as: The detector's class for the box in which it was found.
    """

    object: ObjectName
    score: float
    required: bool = False
    detected_as: str | None = None


def inflections(name: str) -> list[tuple[str, ...]]:
    """The words of the name itself, of its plural, and of its singular."""
    words = tuple(split_words(name))
    if not words:
        return []
    forms = [words, tuple(split_words(grammar.plural(name.lower()))), (*words[:-1], grammar.singular(words[-1]))]
    return list(dict.fromkeys(forms))


def name_words(name: str) -> set[str]:
    """The words that say the name or a part of it: for "tennis racket", also "tennis" and "rackets"."""
    return set(chain.from_iterable(inflections(name)))


def head_words(name: str) -> set[str]:
    """The name's last word, in its inflections."""
    return {form[-1] for form in inflections(name)}


def is_novel(name: str, caption_words: Container[str]) -> bool:
    """Whether the training captions never use the name's last word."""
    return not any(word in caption_words for word in head_words(name))


class Mention(NamedTuple):
    start: int
    end: int
    name: str


class Mentions:
    """Finds names in any inflection. The longest name wins, so "hot dog" is no "dog"."""

    def __init__(self, names: Iterable[str | ObjectName]) -> None:
        objects = [ObjectName(name) if isinstance(name, str) else name for name in names]
        self._names: dict[tuple[str, ...], str] = {}
        for item in objects:
            self._names |= dict.fromkeys(inflections(item.name), item.name)
        self._names |= {tuple(split_words(item.plural)): item.name for item in objects if item.plural}
        self._names |= {tuple(split_words(item.name)): item.name for item in objects}  # "glasses" over "glass"
        self._longest: dict[str, int] = {}
        for form in filter(None, self._names):
            self._longest[form[0]] = max(len(form), self._longest.get(form[0], 0))

    def find(self, words: Sequence[str]) -> list[Mention]:
        found: list[Mention] = []
        for start, word in enumerate(words):
            if word in self._longest and not (found and start < found[-1].end):
                for end in range(min(start + self._longest[word], len(words)), start, -1):
                    if (name := self._names.get(tuple(words[start:end]))) is not None:
                        found.append(Mention(start, end, name))
                        break
        return found

    def named_in(self, text: str) -> list[str]:
        return list(dict.fromkeys(mention.name for mention in self.find(split_words(text))))


def respell(text: str, objects: Iterable[ObjectName]) -> str:
    """Give names their own letter case and punctuation: "trailmax 40l" becomes "TrailMax 40L"."""
    for item in objects:
        for form in (item.written(True), item.name):
            if form.lower() not in text.lower() or form != form.lower():
                loose = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", form)))
                core = re.sub(r"^[\W_]+|[\W_]+$", "", form)
                text = re.sub(rf"(?<!\w){loose}(?!\w)", core.replace("\\", r"\\"), text, flags=re.IGNORECASE)
    return text
