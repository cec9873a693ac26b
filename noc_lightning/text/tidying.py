"""Making one whole sentence of whatever a pretrained model wrote."""

import re

from noc_lightning.text.casing import sentence_case
from noc_lightning.text.grammar import FUNCTION_WORDS
from noc_lightning.text.tagging import head_nouns
from noc_lightning.text.vocabulary import WORD

_PICTURE = r"(?:image|picture|photo|photograph)"
_SHOWS = r"shows|depicts|features|displays|is\ of|we\ can\ see|there\ is|there\ are"
_FILLER = re.compile(
    rf"""(?: (?:in\ )?(?:this|the)\ {_PICTURE},?\ (?:{_SHOWS})
           | in\ (?:this|the)\ {_PICTURE},?
           | (?:this\ is\ )?an?\ {_PICTURE}\ (?:of|showing|shows)
           | this\ is | caption:
         )\s+""",
    re.IGNORECASE | re.VERBOSE,
)


def whole_sentence(text: str, is_cut: bool = False) -> str:
    """The first sentence, without a filler opening, in sentence case and with a full stop.

    Args:
        is_cut: The model ran out of tokens, so its last phrase is dropped.
    """
    text = " ".join(text.split())
    if filler := _FILLER.match(text):
        text = text[filler.end() :]
    if second := re.search(r"(?<=\d)\. [A-Z]", text):  # after a number, the model may have gone on
        text, is_cut = text[: second.start()], False
    if is_cut:
        text = _without_last_phrase(text)
    text = text.rstrip(" .,;:-")
    if text.count('"') % 2:
        text += '"'
    return f"{sentence_case(text)}." if text else ""


def _without_last_phrase(text: str) -> str:
    """Up to the last noun that closes a phrase: one that a comma or a function word follows."""
    found = list(WORD.finditer(text))
    words = [word[0].lower() for word in found]
    for position, is_noun in reversed(list(enumerate(head_nouns(words)[:-1]))):
        following = words[position + 1]
        if is_noun and following != "of" and (text[found[position].end()] == "," or following in FUNCTION_WORDS):
            return text[: found[position].end()]
    return text
