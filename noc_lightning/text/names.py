"""Object names, and finding them in sentences."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple
from unicodedata import normalize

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
        individual: Whether it is a proper name, which takes no article: "Rex". By default, that holds for a capitalised
            name whose examples show a pet or a person.
        examples: Photos of it, as paths, bytes, PIL images or arrays. With any, it is looked for by them alone.
        counter_examples: Photos of look-alikes that are not to be named.
        threshold: The least score at which it counts as found; by default the finder's.
    """

    name: str
    description: str | None = None
    stands_for: str | None = None
    plural: str | None = None
    individual: bool | None = None
    examples: Sequence[Any] = field(default=(), compare=False, repr=False)
    counter_examples: Sequence[Any] = field(default=(), compare=False, repr=False)
    threshold: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.examples, list | tuple) and isinstance(self.counter_examples, list | tuple)):
            raise InputError(f"The examples of {self.name} must be a list of photos, even if there is only one.")
        for text in (self.name, *filter(None, (self.stands_for, self.plural))):
            if not split_words(text):
                raise InputError(f"{text[:40]!r} is no object name: it has no letter or digit.")
            if len(text) > MAX_NAME_CHARACTERS:
                raise InputError(f"The object name {text[:40]!r}... has more than {MAX_NAME_CHARACTERS} characters.")

    def written(self, many: bool) -> str:
        return (self.plural or grammar.plural(self.name)) if many and not self.stands_alone else self.name

    def is_spelled_in(self, text: str) -> bool:
        """Exactly as typed, in the singular or the plural. It may have gained a capital by opening the sentence."""
        forms = (self.name, self.written(many=True))
        starts = "|".join(f"[{re.escape(form[0] + form[0].upper())}]{re.escape(form[1:])}" for form in forms)
        return re.search(rf"(?<!\w)(?:{starts})(?!\w)", text) is not None

    @property
    def stands_alone(self) -> bool:
        """Whether it is a whole noun phrase, before which no article or adjective fits: "Rex", "the Eiffel Tower"."""
        first, *others = self.name.split()
        return bool(self.individual or (others and (first.lower() == "the" or first in grammar.ARTICLES)))

    @property
    def common_noun(self) -> str:
        """The words that a model is shown in its place."""
        return (self.stands_for or self.name).lower()

    @property
    def look_for(self) -> str:
        """Its description, or else its name with its kind: "Bengal cat"."""
        says_kind = self.stands_for is None or head_words(self.stands_for) & set(split_words(self.name))
        return self.description or (self.name if says_kind else f"{self.name} {self.stands_for}")


class NameRequest(NamedTuple):
    """One of the user's objects, found in the photo or `required` whether it is there or not.

    Attributes:
        detected_as: The detector's class for the box in which it was found.
        beside: The detector's classes for the other things in the photo.
        is_subject: It was found in the whole photo, or in a large part of it.
        is_optional: It comes from a long list, and is written only if it improves the caption.
    """

    object: ObjectName
    score: float
    required: bool = False
    detected_as: str | None = None
    beside: tuple[str, ...] = ()
    is_subject: bool = False
    is_optional: bool = False


def name_key(name: str) -> str:
    """One spelling for a name, however it was typed. macOS stores a folder's accents apart from their letters."""
    return normalize("NFC", " ".join(name.split())).lower()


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
