"""What each token of a sentence can be in a noun phrase, as one letter. Phrases are then a pattern of letters.

    N  noun          S  plural noun    P  proper noun    V  verb      G  verb in -ing    E  past participle
    D  determiner    C  number         J  adjective      R  adverb    '  possessive      &  "and"
    ,  comma         x  anything else

The tagger learned from whole sentences, and most captions have no verb. The repairs here are for that.
"""

import re
from collections.abc import Sequence
from unicodedata import normalize

from noc_lightning.text.catalog.kinds import KIND_WORDS
from noc_lightning.text.grammar import is_plural
from noc_lightning.text.prose import Token
from noc_lightning.text.tagging import known_tag, may_be_a_verb, tags_in_context

_BY_TAG = dict.fromkeys(["AT0", "DPS", "DT0"], "D") | dict.fromkeys(["AJ0", "AJC", "AJS", "ORD"], "J")
_BY_TAG |= dict.fromkeys(["NN0", "NN1", "UNC", "ZZ0"], "N")
_BY_TAG |= {"CRD": "C", "AV0": "R", "NN2": "S", "NP0": "P", "VVG": "G", "VVN": "E"}
_BY_WORD = {"and": "&", "&": "&", ",": ",", "'s": "'", "’s": "'", "other": "J", "it": "x", "there": "x", "here": "x"}
_BY_WORD |= {"something": "N", "a": "D", "an": "D", "the": "D", "one": "C", "past": "x"}
_BY_WORD |= dict.fromkeys(["today", "yesterday", "tonight", "outside", "inside", "outdoors", "indoors"], "x")
_SINGULAR = ("a", "an", "this", "that", "one", "another", "each", "every")
_LONGEST_WORD = 24  # the tagger's work grows with its square


def roles_of(tokens: Sequence[Token]) -> str:
    words = [token.text.lower() for token in tokens]
    *tags, _ = tags_in_context([*map(_for_tagger, tokens), "."])
    roles: list[str] = []
    is_title = not any(token.text.islower() for token in tokens)
    for position, (token, word, tag) in enumerate(zip(tokens, words, tags, strict=True)):
        following = words[position + 1 : position + 2]
        role = _BY_TAG.get(tag, "V" if tag.startswith("V") else "x") if token.is_word else "x"
        if word in ("next", "close", "full") and following in (["to"], ["of"]):
            role = "x"
        elif word in ("'", "’") and position and words[position - 1].endswith("s"):
            role = "'"
        elif role == "N" and position and roles[-1] in "NSP" and known_tag(word) == "VBG":
            role = "G"  # "the dog swimming"
        elif word == "that" and position and roles[-1] in "NSP":
            role = "x"
        elif (
            (word in KIND_WORDS and (role in "JP" or (role in "VGE" and position and roles[-1] in "DJ")))
            or role == "S"
            or (role == "P" and token.text.islower())
        ):
            role = "S" if is_plural(word) else "N"
        elif role in "xVR" and position and token.text.istitle() and len(word) > 2 and token.is_word and not is_title:
            role = "P"
        roles.append(_BY_WORD.get(word, role))
    return _with_verbs(_with_nouns("".join(roles), words), words)


def _for_tagger(token: Token) -> str:
    if not token.is_word:
        return "'s" if token.text.lower() in ("'s", "’s") else ","
    return normalize("NFKD", token.text.replace("’", "'")).encode("ascii", "ignore").decode()[-_LONGEST_WORD:] or "x"


def _with_nouns(roles: str, words: Sequence[str]) -> str:
    """What closes a phrase that an article opens is its noun: "an orange". What stands inside describes: "a curled"."""
    mended = list(roles)
    for found in re.finditer(r"D(?:R*J[,&]?)*V(?=R?[JNS])", roles):
        if words[found.start()] in ("a", "an", "the", "my", "our") and words[found.end() - 1].endswith("ed"):
            mended[found.end() - 1] = "E"
    for found in re.finditer(r"DJ*?J(?![JNSPC]|[,&]R?[JGE]|[GE]+[JNS])", roles):
        if words[found.start()] in ("a", "an", "the", "my", "our", "his", "their"):
            mended[found.end() - 1] = "N"
    return "".join(mended)


def _with_verbs(roles: str, words: Sequence[str]) -> str:
    """Verbs that were taken for the last noun of the phrase before them."""
    mended = list(roles)
    for found in re.finditer(r"([DC'])[^DCVx']*?[NP]S(?![NS'])", roles):
        # "a puppy naps" can be no plural. "My puppy naps" is none if it opens a clause that has no other verb.
        opens_clause = not re.search(r"[^DCJGERNSP']$", roles[: found.start()]) or roles[found.start() - 1] in ",&"
        has_no_verb = not re.match(r"[^,&]*V|G", roles[found.end() :]) and words[found.end() :][:1] != ["of"]
        if words[found.start()] in _SINGULAR or (found[1] != "C" and opens_clause and has_no_verb):
            mended[found.end() - 1] = "V"
    for found in re.finditer(r"(?:[NSP]&D[JN]*N|S)N(?![NS'])", roles):  # "a dog and a cat play", "dogs play"
        if may_be_a_verb(words[found.end() - 1]):
            mended[found.end() - 1] = "V"
    return "".join(mended)
