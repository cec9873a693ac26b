"""Whether a phrase in a person's text points at a thing in the photo.

People call what they know "the dog" or "our dog". "A dog" is the one in the photo only in a sentence that describes the
scene. Elsewhere it is any dog: "How to train a dog". There are too many ways of saying that to list them, so the ways
of describing are listed here, and all else is left alone.
"""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from noc_lightning.revision.things import Thing
from noc_lightning.text.catalog.kinds import PACKAGES
from noc_lightning.text.grammar import takes_no_article
from noc_lightning.text.tagging import tags_in_context


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DEFINITE = _words("the this that these those my our his her their")
_BREAKS = _words(", : ; ( ) . ! - – —")
_WHERE = _words("on in at by near next beside behind under inside outside against with atop between among across")
_PICTURES = _words("photo photograph picture image portrait shot snapshot view close-up closeup up front pair")
_HANDLING = _words(
    """carries carry carrying chases chasing cuddles cuddling feeding feeds grabbing grabs hold holding holds hugging
    hugs lifting lifts pets petting picking picks pouring pours showing shows strokes stroking walking walks wear
    wearing wears"""
)
# Before the phrase: someone speaks of themselves, supposes or compares. The tags are CLAWS5's, for modal verbs, "to",
# "not", pronouns, question words, clauses and the past tense.
_NOT_DESCRIBING = _words("my our your for about without than like as")
_NOT_DESCRIBING_TAGS = _words("VM0 TO0 XX0 PNP PNI PNQ AVQ DTQ CJS VVD VBD VHD VDD")
# After it: what holds for any such thing.
_GENERAL = _words(
    """always never often usually can could may might must shall should will would was were had did does has have costs
    deserves gives helps keeps knows lasts likes lives loves makes means needs requires takes teaches wants weighs"""
)


def points_at_the_photo(thing: Thing) -> bool:
    phrase = thing.phrase
    if phrase.determiner[:1] in (["another"], ["your"]) or "other" in phrase.words[:-1]:
        return False
    if thing.closing.after[:1] == ["of"] and takes_no_article(thing.closing.words[-1]):  # "the juice of a lemon"
        return False
    if _DEFINITE.intersection(phrase.determiner[:1]):
        return True
    if phrase.has_possessor and phrase.determiner[0] not in ("a", "an"):
        return True
    before, after = phrase.before, thing.closing.after
    if (not before or before[-1] in _BREAKS) and (not after or after[0] in _BREAKS) and "?" not in after:
        return not (phrase.determiner and before)  # a tag, or the whole caption
    is_for_anyone = {"?", "you", "your"}.intersection(after)
    return not is_for_anyone and _opens_a_scene(before) and _goes_on_as_a_scene(thing)


def _opens_a_scene(before: Sequence[str]) -> bool:
    """The sentence up to the phrase: nothing, "there is", "a boy sits next to", "a photo of"."""
    if list(before) in ([], ["there", "is"], ["there", "'s"], ["there", "’s"]):
        return True
    tags = tags_in_context([*(word if word.isalpha() else "," for word in before), "a", "thing", "."])[: len(before)]
    is_a_verdict = any(tag == "VBZ" and after.startswith("AJ") for tag, after in pairwise(tags))
    opens_on_a_verb = tags[0] in ("VVB", "VVI") or (tags[0] != "PRP" and tags[1:2] == ["AT0"])  # it may be mistagged
    is_an_order = opens_on_a_verb and not before[0].endswith("ing")
    if is_a_verdict or is_an_order or _NOT_DESCRIBING.intersection(before) or _NOT_DESCRIBING_TAGS.intersection(tags):
        return False
    former, last = ["", *before][-2:]
    is_joined = last in _BREAKS | _WHERE | _HANDLING | {"and", "while"} or (former, last) == ("next", "to")
    return is_joined or (last == "of" and former in _PICTURES) or (last == "up" and former in _HANDLING)


def _goes_on_as_a_scene(thing: Thing) -> bool:
    """ "on the sand", "is lying", "runs", but not "is for life" or "needs a walk"."""
    words, roles = thing.closing.after, thing.closing.roles[thing.closing.last + 1 :]
    if not words or words[0] in _BREAKS:
        return True
    if words[0] in ("is", "are"):
        return roles[1:2] == "G" or bool((_WHERE | {"asleep"}).intersection(words[1:2]))
    if not thing.phrase.determiner and thing.noun not in PACKAGES:
        return roles[0] == "G" or words[0] in _WHERE | {"asleep", "and", "after", "during"}
    return _GENERAL.isdisjoint(takewhile(lambda word: word not in _BREAKS, words))
