"""Finding names in a sentence."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from noc_lightning.names.object_name import ObjectName
from noc_lightning.text.inflections import inflections
from noc_lightning.text.vocabulary import split_words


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
        self._words = set[str]().union(*self._names)
        self._longest: dict[str, int] = {}
        for form in filter(None, self._names):
            self._longest[form[0]] = max(len(form), self._longest.get(form[0], 0))

    def find(self, words: Sequence[str]) -> list[Mention]:
        found: list[Mention] = []
        words = [word if word in self._words else word.removesuffix("'s") for word in words]
        for start, word in enumerate(words):
            if word in self._longest and not (found and start < found[-1].end):
                for end in range(min(start + self._longest[word], len(words)), start, -1):
                    if (name := self._names.get(tuple(words[start:end]))) is not None:
                        found.append(Mention(start, end, name))
                        break
        return found

    def named_in(self, text: str) -> list[str]:
        return list(dict.fromkeys(mention.name for mention in self.find(split_words(text))))


def spellings(text: str, item: ObjectName) -> list[tuple[int, int, str]]:
    """Where a name stands in any letter case and punctuation, and how it is spelled rightly there."""
    found: dict[int, tuple[int, int, str]] = {}
    for form in (item.name, item.written(many=True)):
        loose = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", form)))
        core = re.sub(r"^[\W_]+|[\W_]+$", "", form)
        for match in re.finditer(rf"(?<!\w){loose}(?!\w)", text, re.IGNORECASE):
            found[match.start()] = *match.span(), match[0] if form.islower() and match[0].lower() == core else core
    return sorted(found.values())


def respell(text: str, objects: Iterable[ObjectName]) -> str:
    """Give names their own letter case and punctuation: "trailmax 40l" becomes "TrailMax 40L"."""
    for item in objects:
        for start, end, spelled in reversed(spellings(text, item)):
            text = text[:start] + spelled + text[end:]
    return text
