"""A text's sentences and tokens, and which of it is English prose."""

import re
from typing import NamedTuple

from noc_lightning.text.catalog.kinds import KIND_WORDS
from noc_lightning.text.grammar import FUNCTION_WORDS
from noc_lightning.text.tagging import known_tag
from noc_lightning.text.vocabulary import WORD

ABBREVIATION = r"St|No|Mr|Mrs|Ms|Dr|Mt|Jr|Sr|vs|[A-Z]|\d+"
"""A pattern for the words after which a full stop need not end the sentence."""

_VERBATIM = r"""
    (?<!\w)"[^"]*"? | “[^”]*”? | „[^“”]*[“”]? | «[^»]*»? | `[^`]*`     # a quotation, perhaps never closed
  | (?<!\w)['‘](?=\S).{0,300}?(?<=\S)['’](?!\w)
  | <[^<>]*> | \[[^\[\]]*\]\([^()]*\) | &\w+;                          # markup
  | (?<!\S)(?=\S*?(?:[/\\@\#_]|\w\.[a-z]{2}|:\w))\S*[^\s.,;!?)]        # a link, an address, a tag, a file's name
"""
_TOKEN = re.compile(rf"(?P<verbatim>{_VERBATIM})|(?P<word>{WORD.pattern})|[.!?]+|\S|[\r\n\u2028\u2029]", re.VERBOSE)
_POSSESSIVE = re.compile(r"(?<=\w)['’][sS]$")


class Token(NamedTuple):
    """`start` and `end` count characters. What must stay as it is, such as a quotation, is one token and no word."""

    text: str
    start: int
    end: int
    is_word: bool


def split_sentences(text: str) -> list[list[Token]]:
    """A line end closes a sentence too. The closing marks are left out, and a possessive's "'s" is a token."""
    sentences: list[list[Token]] = [[]]
    for found in _TOKEN.finditer(text):
        (start, end), tokens = found.span(), sentences[-1]
        is_abbreviated = found[0] == "." and tokens and re.fullmatch(ABBREVIATION, tokens[-1].text)
        if found[0].isspace() or (found[0][0] in ".!?" and not text[end : end + 1].strip() and not is_abbreviated):
            sentences.append([])
        elif found["word"] and _POSSESSIVE.search(found[0]):
            tokens += [Token(found[0][:-2], start, end - 2, True), Token(found[0][-2:], end - 2, end, False)]
        else:
            tokens.append(Token(found[0], start, end, bool(found["word"])))
    return [tokens for tokens in sentences if tokens]


def sentences_of(text: str) -> list[str]:
    """Those that have a word, each without its closing mark."""
    pieces = (text[tokens[0].start : tokens[-1].end].rstrip(".") for tokens in split_sentences(text))
    return [piece for piece in pieces if WORD.search(piece)]


def is_english(words: list[str]) -> bool:
    """Unknown words are few, or fewer than words such as "the". One with a capital may be a name, unless it opens."""
    foreign = function_words = 0
    for position, word in enumerate(words):
        lower = word.lower()
        is_known = lower in KIND_WORDS or all(map(_is_known, lower.split("-")))
        foreign += not is_known and (position == 0 or not word[0].isupper())
        function_words += lower in FUNCTION_WORDS
    return foreign <= max(function_words, len(words) / 3)


def is_foreign(text: str) -> bool:
    """Whether a whole text is in another language. Garbled bytes are in none."""
    words = [token.text for tokens in split_sentences(text) for token in tokens if token.is_word]
    return not is_english(words) and not re.search("[\ufffd\x00-\x08]", text)


def _is_known(word: str) -> bool:
    return word[:1].isdigit() or known_tag(word) not in (None, "FW", "NNP")
