"""A text's sentences, a sentence's noun phrases, and where it could end early."""

import re
from typing import NamedTuple

from noc_lightning.text import grammar
from noc_lightning.text.tagging import head_nouns
from noc_lightning.text.vocabulary import WORD

_BEGIN_A_PHRASE = frozenset("in on at with near next by beside behind under inside during while that".split())


class Phrase(NamedTuple):
    """A noun with the words that describe it, as written and without an article. `start` and `end` count words."""

    text: str
    start: int
    end: int


def sentences_of(text: str) -> list[str]:
    """Those that have a word, each without its closing mark."""
    pieces = re.split(r"(?<=[a-z]{3})[.!?]+\s+|\n", text)
    return [piece.strip().rstrip(".!?") for piece in pieces if WORD.search(piece)]


def noun_phrases(sentence: str) -> list[Phrase]:
    found = list(WORD.finditer(sentence))
    words, phrases = [word[0].lower() for word in found], list[Phrase]()
    for head, is_head in enumerate(head_nouns(words)):
        if is_head and words[head] not in grammar.NO_OBJECTS:
            start = max(grammar.phrase_opener(words, head) + 1, phrases[-1].end if phrases else 0)
            phrases.append(Phrase(sentence[found[start].start() : found[head].end()], start, head + 1))
    return phrases


def beginnings(sentence: str, fewest_words: int) -> list[str]:
    """The sentence up to each noun phrase that another phrase follows, the longest first: "A dog on a bed" of
    "A dog on a bed in a room". None ends inside a quotation."""
    found, cut = list(WORD.finditer(sentence)), []
    for phrase in reversed(noun_phrases(sentence)):
        if fewest_words <= phrase.end < len(found) and found[phrase.end][0].lower() in _BEGIN_A_PHRASE:
            cut.append(sentence[: found[phrase.end - 1].end()])
    return [beginning for beginning in cut if beginning.count('"') % 2 == 0]
