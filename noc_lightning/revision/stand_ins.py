"""Names as constraints: what a word-piece captioner is made to write for a name, and how the name takes its place."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from noc_lightning.decoding.automaton import Constraint
from noc_lightning.names.mentions import Mentions
from noc_lightning.names.object_name import ObjectName
from noc_lightning.revision.sentence import Sentence
from noc_lightning.text.vocabulary import split_words

_MOST_TOKENS = 4  # of a stand-in: each further one takes a beam of its own, and room in a short caption
_LAST_RESORTS = ("object", "item", "thing", "model", "toy", "box")


class Speller(Protocol):
    def encode(self, text: str) -> list[int]: ...

    def decode(self, tokens: Sequence[int]) -> str: ...


class ForcedName(NamedTuple):
    """A name, and the *stand-in* that search writes for it."""

    item: ObjectName
    stand_in: ObjectName

    def constraint(self, speller: Speller) -> Constraint:
        forms = (tuple(speller.encode(self.stand_in.written(many))) for many in (False, not self.item.stands_alone))
        return tuple(dict.fromkeys(forms))


def choose_stand_ins(items: Sequence[ObjectName], speller: Speller) -> list[ForcedName]:
    """For each name its common noun, else the name or its last word, else a word for any thing.

    No two stand-ins overlap, or one word would meet both constraints.
    """
    forced: list[ForcedName] = []
    for item in items:
        choices = [item.common_noun, item.name, split_words(item.name)[-1], *_LAST_RESORTS]
        spelled = filter(None, (_as_spelled(choice, speller) for choice in choices))
        free = (choice for choice in spelled if not any(_overlap(choice, other.stand_in.name) for other in forced))
        choice = next(free, item.name)
        is_name = split_words(choice) == split_words(item.name)
        forced.append(ForcedName(item, item if is_name else ObjectName(choice)))
    return forced


def write_names(text: str, forced: Sequence[ForcedName]) -> str:
    """Put each name in its stand-in's place, and make the articles fit."""
    sentence = Sentence(text)
    for item, stand_in in forced:
        sentence.replace_mentions(stand_in, item)
    sentence.mend_articles()
    return sentence.text()


def _as_spelled(words: str, speller: Speller) -> str | None:
    """As the captioner would write them, perhaps without accents. None if it cannot, or only at great length."""
    tokens = speller.encode(words)
    spelled = speller.decode(tokens)
    is_whole = tokens and speller.encode(spelled) == tokens  # an unknown piece does not survive the round trip
    return spelled if is_whole and len(tokens) <= max(_MOST_TOKENS, 2 * len(split_words(words)[:3])) else None


def _overlap(first: str, second: str) -> bool:
    return bool(Mentions([first]).named_in(second) or Mentions([second]).named_in(first))
