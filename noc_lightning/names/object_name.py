"""An object's name: the one type for it, from a names file to the sentence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

from noc_lightning.core import MAX_NAME_CHARACTERS, InputError
from noc_lightning.text import grammar
from noc_lightning.text.inflections import head_words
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
            name whose examples show a pet, a person or a toy, and for one that is a single word.
        examples: Photos of it, as paths, bytes, PIL images or arrays. With any, it is looked for by them alone.
        counter_examples: Photos of look-alikes that are not to be named.
        threshold: The least score at which it counts as found; by default the finder's.
        has_empty_individual: Its table has that column, and its cell is empty. Rows of release 0.2 note it as "no".
    """

    name: str
    description: str | None = None
    stands_for: str | None = None
    plural: str | None = None
    individual: bool | None = None
    examples: Sequence[Any] = field(default=(), compare=False, repr=False)
    counter_examples: Sequence[Any] = field(default=(), compare=False, repr=False)
    threshold: float | None = None
    has_empty_individual: bool = field(default=False, compare=False, repr=False)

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

    def told(self) -> str:
        """ "Rex: a dog, an individual", "Oatly Original: milk"."""
        kind = ObjectName(self.stands_for or "thing").with_article()
        return f"{self.name}: {kind}{', an individual' if self.individual else ''}"

    def with_article(self) -> str:
        """ "an okapi", "rice", "the Eiffel Tower"."""
        return self.name if self.takes_no_article else f"{grammar.article(self.name.split()[0])} {self.name}"

    @property
    def takes_no_article(self) -> bool:
        """A name that ends on a capital says little about its number ("Great Pyrenees"), and its kind says more."""
        by_kind = self.stands_for is not None and not self.name.split()[-1].islower()
        return self.stands_alone or grammar.takes_no_article(self.common_noun if by_kind else self.name)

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


def name_key(name: str) -> str:
    """One spelling for a name, however it was typed. macOS stores a folder's accents apart from their letters."""
    return normalize("NFC", " ".join(name.split())).lower()
