"""Number and article."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import inflect

from noc_lightning.text.tagging import known_tag, usual_tag


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = _words(
    """a an the this these those some any each every another his their its my your our and or but nor while as that
    which who whose of in on at to with without by for from into onto upon near beside between among against toward
    towards under over through is are was were be been has have had very next"""
)
"""Words that leave a caption hanging when they end it."""

NO_OBJECTS = _words(
    """front top side middle back bottom edge end center close closeup view photo picture image other couple group herd
    flock bunch pair row stack pile number lot lots variety piece slice set"""
)
"""Nouns that say where or how much, and whose place no object can take: "in front of", "a couple of"."""

PEOPLE = _words(
    "person people man men woman women boy boys girl girls child children kid kids guy lady player players baby family"
)

PLACES = _words(
    """street streets road roads sidewalk highway city town park field fields beach ocean sea water river lake forest
    hill slope mountain sky air ground floor grass snow court room bedroom bathroom kitchen office restaurant station
    airport area yard zoo"""
)
_UNCOUNTED = _words(
    """asparagus bacon baggage bamboo barley beef bread broccoli butter cabinetry cauliflower celery cereal cheese
    clothing coffee corn couscous cream cutlery dough equipment flour food footwear furniture garbage garlic granola
    grass gravel guacamole hay honey hummus ice jewellery jewelry juice kale ketchup kimchi kitchenware lavender lettuce
    luggage machinery mayonnaise meat milk moss mud mustard oatmeal oil paper pasta popcorn pork porridge quinoa ramen
    rice risotto salt sand seafood seaweed shampoo snow soup spaghetti spinach sugar sushi swimwear tableware tape tea
    tofu toothpaste water wheat wine wood wool yoghurt yogurt"""
)
ARTICLES = _words("a an the")
_ONLY_PLURAL = _words("cattle dice livestock people binoculars goggles pants scissors sunglasses trousers")
_ONE = _words("a an one another single")
_MANY = _words("two three four five six seven eight nine ten several many few multiple these those")
_MANY_OF = _words("couple group herd flock bunch pair row stack pile number lot lots variety")
_INFLECT = inflect.engine()


@lru_cache(maxsize=1 << 16)
def is_plural(word: str) -> bool:
    """Whether a lower-case noun is plural in form: "skis" is, "walrus" is not."""
    if word in _ONLY_PLURAL:
        return True
    if (tag := known_tag(word)) in ("NN", "NNS"):
        return tag == "NNS"
    return word.endswith("s") and not word.endswith(("ss", "us", "is", "os"))


@lru_cache(maxsize=1 << 16)
def plural(name: str) -> str:
    """The plural of a name of any number of words, in its own letter case. A plural or uncounted name stays."""
    before, of, after = name.partition(" of ")
    *first, head = before.split() or [""]
    lower = head.lower()
    if not lower or is_plural(lower) or lower in _UNCOUNTED:
        return name
    many = _INFLECT.plural_noun(lower) if lower.isalpha() else f"{lower}s"
    many = head + many[len(lower) :] if many.startswith(lower) else head[0] + many[1:]
    return " ".join([*first, many]) + of + after


@lru_cache(maxsize=1 << 16)
def singular(word: str) -> str:
    return str(_INFLECT.singular_noun(word) or word) if word.isalpha() and is_plural(word) else word


@lru_cache(maxsize=1 << 16)
def article(word: str) -> str:
    """ "a" or "an", by the sound of the next word. inflect knows words, so anything else is spelled out for it."""
    spoken = re.sub(r"^[\W_]+", "", unicodedata.normalize("NFKD", word)).encode("ascii", "ignore").decode()
    if digits := re.match(r"\d{1,12}", spoken):
        is_year = len(digits[0]) == 4  # read as "eighteen hundred"
        spoken = str(_INFLECT.number_to_words(digits[0][:2] if is_year else digits[0]))
    elif re.match(r"[A-Z]{1,3}s?(?![A-Za-z])|[Xx][b-df-hj-np-tv-xz]", spoken):
        spoken = spoken[0]  # read letter by letter: "SUV", "R2D2", "Xbox"
    return _INFLECT.a(spoken).split()[0] if spoken[:1].isalpha() else "a"


def takes_no_article(name: str) -> bool:
    """Whether "a" cannot stand before it: "goggles", "rice"."""
    head = name.lower().partition(" of ")[0].split()[-1]
    return is_plural(head) or head in _UNCOUNTED


def phrase_opener(words: Sequence[str], position: int) -> int:
    """The place of the word before this noun's adjectives and modifiers: "a" in "a red and white bus". -1 if none."""
    before = position - 1
    while before >= 0 and words[before] not in _ONE | _MANY:
        word_tag, tag_before = usual_tag(words[before]), usual_tag(words[before - 1]) if before else ""
        joins_adjectives = words[before] == "and" and tag_before == "JJ"
        # Right after an article, nearly any word describes the noun: "a very big", "a sleeping", "a sports".
        is_inside = before > 0 and words[before - 1] in ARTICLES and word_tag.startswith(("RB", "VB", "NN", "JJ"))
        if not (joins_adjectives or is_inside or word_tag in ("JJ", "NN", "VBN")):
            break
        before -= 1
    return before


def wants_plural(words: Sequence[str], position: int) -> bool | None:
    """Whether the words before a noun ask for a plural ("two", "a herd of") or a singular ("a"); None if neither."""
    at = phrase_opener(words, position)
    opener = words[at] if at >= 0 else ""
    if opener in _MANY or (opener == "of" and at > 0 and words[at - 1] in _MANY_OF):
        return True
    return False if opener in _ONE else None
