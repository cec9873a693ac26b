"""Making whole sentences of whatever a pretrained model wrote."""

import re

from noc_lightning.text.casing import sentence_case
from noc_lightning.text.grammar import FUNCTION_WORDS
from noc_lightning.text.prose import split_sentences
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
_ANY_PICTURE_OF = re.compile(
    rf"(?i)(?:(?:an?|the|this) )?(?:(?:close[- ]?up|black and white|colou?r|blurry) )?{_PICTURE} (?:of|showing) "
)
_PREAMBLE = re.compile(r"(?i)(?:sure\b[^\n:]*|here(?:'s|’s| is)\b[^\n:]*|alt[- ]text|caption|description):\s+")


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


def first_sentence(answer: str) -> str:
    """Of a chat model's answer, without its "Here is a caption:", its markup and the quotes around it."""
    text = answer.replace("**", "").strip()
    text = text[found.end() :] if (found := _PREAMBLE.match(text)) else text
    text = found[1] if (found := re.fullmatch(r'["“]([^"“”]*)["”]\.?', text.partition("\n")[0].strip())) else text
    sentences = split_sentences(text)
    return whole_sentence(text[: sentences[0][-1].end]) if sentences else ""


def whole_answer(text: str, is_cut: bool) -> str:
    """A model that ran out of tokens was mostly going round in circles. It loses its repeats and its unfinished end."""
    if not is_cut:
        return text.strip()
    pieces = re.findall(r"(?s).*?(?:[.!?](?=\s)|[。\n])", text) or re.findall(r"[^,]*,", text) or [text]
    firsts: dict[str, str] = {}
    for piece in pieces:
        firsts.setdefault(piece.strip(), piece)
    return "".join(firsts.values()).strip(" ,\n")


def without_picture(text: str) -> str:
    """ "A close-up photo of a dog" becomes "A dog". A screen reader has said already that it is a picture."""
    rest = text[found.end() :] if (found := _ANY_PICTURE_OF.match(text)) else text
    return rest[:1].upper() + rest[1:] if found else text


def _without_last_phrase(text: str) -> str:
    """Up to the last noun that closes a phrase: one that a comma or a function word follows."""
    found = list(WORD.finditer(text))
    words = [word[0].lower() for word in found]
    for position, is_noun in reversed(list(enumerate(head_nouns(words)[:-1]))):
        following = words[position + 1]
        if is_noun and following != "of" and (text[found[position].end()] == "," or following in FUNCTION_WORDS):
            return text[: found[position].end()]
    return text
