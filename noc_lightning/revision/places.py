"""The places in any English text where a name could go."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from noc_lightning.finding.findings import Finding
from noc_lightning.finding.name_vectors import Affinity
from noc_lightning.names.mentions import Mentions
from noc_lightning.names.object_name import ObjectName
from noc_lightning.revision.sentence import Sentence
from noc_lightning.revision.settings import REVISION
from noc_lightning.text import grammar
from noc_lightning.text.catalog import is_too_broad, open_images_ancestors
from noc_lightning.text.inflections import name_words

_VAGUE_NOUNS = frozenset(
    "object thing item device machine tool animal creature toy product package box container".split()
)


Compare = Callable[[Finding, Sequence[str]], Sequence[Affinity] | None]
"""A name's affinity with some nouns, or None where there is no model to tell."""


class Place(NamedTuple):
    """The words from `start` up to and with the noun at `position`, which a name would replace."""

    start: int
    position: int
    affinity: Affinity | None
    is_of_kind: bool = False
    is_modifier: bool = False

    def fill(self, sentence: Sentence, item: ObjectName) -> None:
        if self.is_modifier:
            sentence.replace_modifier(self.start, self.position + 1, item)
        else:
            sentence.replace(self.position, item, self.start)


def places_for(finding: Finding, sentence: Sentence, taken: set[int], compare: Compare) -> list[Place]:
    """Where the text has the name's kind. Failing that, its nouns that are near the name, the nearest first."""
    nouns = [position for position in _nouns(sentence) if position not in taken]
    if places := _mentions_of_kind(finding.object, sentence, nouns, taken):
        if len(places) > 1 or finding.is_optional:  # "a black dog and a white dog": only the photo can tell
            phrases = [_phrase(sentence, place.position)[0 if len(places) > 1 else -1 :] for place in places]
            for row, seen in enumerate(compare(finding, list(map(" ".join, phrases))) or ()):
                places[row] = places[row]._replace(affinity=seen._replace(similarity=1.0))
        return places

    nouns = [position for position in nouns if _may_give_way(sentence, position, finding)]
    words = [grammar.singular(sentence.words[position]) for position in nouns]
    affinities = compare(finding, words) if nouns else []
    best_fit = max((affinity.fit for affinity in affinities or ()), default=0)
    places = []
    for row, (position, word) in enumerate(zip(nouns, words, strict=True)):
        affinity = affinities[row] if affinities else None
        if word in grammar.PEOPLE | grammar.PLACES:
            is_near = affinity is not None and affinity.similarity > REVISION.least_similarity_to_people_and_places
        elif affinity is None:
            is_near = True
        else:
            # However the captioner calls a photo's subject, that word comes first or fits the photo best.
            is_the_subject = finding.is_subject and (row == 0 or affinity.fit == best_fit) and not finding.is_optional
            is_near = affinity.similarity > REVISION.least_similarity or word in _VAGUE_NOUNS or is_the_subject
        if is_near:
            places.append(Place(_first_to_go(sentence, position, finding.object), position, affinity))
    return sorted(places, key=lambda place: -place.affinity.similarity if place.affinity else 0)[: REVISION.most_places]


def adds_nothing(item: ObjectName, sentence: Sentence) -> bool:
    """Whether the text has a more exact word for it already: "dog" for "animal"."""
    if item.examples or item.stands_for:
        return False
    nouns = [grammar.singular(sentence.words[position]) for position in sentence.nouns]
    is_above = any(item.name.lower() in open_images_ancestors().get(noun, ()) for noun in nouns)
    return is_above or (is_too_broad(item.name) and _VAGUE_NOUNS.isdisjoint(nouns))


def _nouns(sentence: Sentence) -> list[int]:
    """The sentence's nouns, where an "a" shows that the tagger was wrong.

    In "a dog rests on" it takes the verb for a plural, and in "a teddy bear sits" the noun for a verb.
    """
    nouns, tags = [], [*sentence.tags, "", ""]
    for position in sentence.nouns:
        if not sentence.is_plural(position):
            if tags[position] == "NNS" and position > 0 and tags[position - 1] in ("NN", "NNP"):
                position -= 1
            elif tags[position + 1] in ("VB", "VBP", "MD", "JJ") and tags[position + 2] in ("", "IN", "VBZ"):
                position += 0 if sentence.words[position + 1] in ("next", "full", "close") else 1
        nouns.append(position)
    return nouns


def _may_give_way(sentence: Sentence, position: int, finding: Finding) -> bool:
    """A noun for something else that the detector saw is true as it stands. An activity is no thing: "is surfing"."""
    if any(sentence.says(position, name) for name in finding.beside):
        return False
    before = sentence.words[position - 1] if position else ""
    is_activity = sentence.words[position].endswith("ing") and (before in ("is", "are") or before in grammar.PEOPLE)
    return not (is_activity or before in ("playing", "plays", "play"))


def _mentions_of_kind(item: ObjectName, sentence: Sentence, nouns: list[int], taken: set[int]) -> list[Place]:
    """Of its common noun, or of its last word."""
    last_word = item.name.split()[-1]
    kinds = [item.stands_for, last_word if last_word.islower() and last_word.isalpha() else None]
    places = []
    for start, end, kind in Mentions(filter(None, kinds)).find(sentence.words):
        is_head = end - 1 in nouns or sentence.words[end : end + 1] == ["of"]
        is_modifier = not is_head and sentence.tags[end : end + 1] in (["NN"], ["NNS"])
        if taken.isdisjoint(range(start, end)) and (
            is_head or (is_modifier and kind == item.stands_for and grammar.takes_no_article(kind))
        ):
            first = start if is_modifier else min(start, _first_to_go(sentence, end - 1, item))
            places.append(Place(first, end - 1, Affinity(1.0), True, is_modifier))
    return places


def _first_to_go(sentence: Sentence, position: int, item: ObjectName) -> int:
    """A noun takes along the nouns that describe it, and any adjective that the name would say again."""
    opener, start = grammar.phrase_opener(sentence.words, position), position
    while start - 1 > opener and sentence.tags[start - 1].startswith("NN"):
        if sentence.follows_comma(start) or sentence.follows_comma(start - 1):
            break
        start -= 1
    repeated = [at for at in range(opener + 1, start) if sentence.words[at] in name_words(item.name)]
    return opener + 1 if repeated else start


def _phrase(sentence: Sentence, position: int) -> list[str]:
    return sentence.words[grammar.phrase_opener(sentence.words, position) + 1 : position + 1]
