"""The forms in which a name stands in a sentence."""

from collections.abc import Container
from itertools import chain

from noc_lightning.text import grammar
from noc_lightning.text.vocabulary import split_words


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
