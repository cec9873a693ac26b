"""Which of a text's things is the one that was found.

A thing is a *place* for a name if its noun is a word for the object's kind. Failing that, it is one if its noun is near
the kind in meaning and in the photo, which is CRN's semantic and visual matching. Among several places, left and right
decide, and then which phrase fits the object's box better than the rest of the photo.
"""

from collections.abc import Sequence
from typing import NamedTuple

from noc_lightning.finding.findings import Finding
from noc_lightning.finding.sight import Sight
from noc_lightning.names.mentions import Mentions
from noc_lightning.revision.settings import REVISION
from noc_lightning.revision.things import Thing
from noc_lightning.text import grammar
from noc_lightning.text.catalog import is_too_broad
from noc_lightning.text.catalog.kinds import LIKENESSES, PACKAGES, Relation, is_alive, is_packaged, relation


class Place(NamedTuple):
    """A thing that may be the object. `relation` is that of its noun to the object's kind, if they have one."""

    thing: Thing
    relation: Relation | None

    @property
    def is_of_kind(self) -> bool:
        return self.relation is not None and self.relation < Relation.AKIN


def has_kind(finding: Finding) -> bool:
    """Whether the name is more exact than any common noun."""
    return finding.object.stands_for is not None or finding.object.stands_alone


def adds_nothing(finding: Finding, things: Sequence[Thing]) -> bool:
    """Whether the text has a more exact word for it already: "dog" for "animal". In a long list, a synonym will do."""
    if has_kind(finding) or finding.required:
        return False
    relations = {thing.relation_to(finding.object.common_noun) for thing in things}
    is_said = Relation.NARROWER in relations or (finding.is_optional and Relation.SAME in relations)
    return is_said or is_too_broad(finding.name)


def places_for(finding: Finding, things: Sequence[Thing], sight: Sight | None, is_given: bool) -> list[Place]:
    """One place if the evidence points at one. More are places that nothing tells apart."""
    side = _side(finding)
    things = [thing for thing in things if thing.refers and (side is None or thing.side in (None, side))]
    places = [Place(thing, _relation(thing, finding)) for thing in things]
    places = [place for place in places if not (is_given and _is_something_else(place, finding))]
    of_kind = [place for place in places if place.is_of_kind]
    others = [place for place in places if not place.is_of_kind and _may_give_way(place, finding)]
    akin, unrelated = ([place for place in others if (place.relation is None) == is_none] for is_none in (False, True))
    for tier in (of_kind, akin, unrelated):
        near = _near(tier, finding, sight) if tier is unrelated or (tier is akin and finding.is_optional) else tier
        fitting = [place for place in _first_mentions(near) if _fits(place, finding, sight)]
        if best := _in_the_box(fitting, finding, sight):
            return best if len(best) == 1 or tier is of_kind else []
    return []


def _relation(thing: Thing, finding: Finding) -> Relation | None:
    """To its kind, or to its name's own noun: "Steiff bear"."""
    item, last_word = finding.object, finding.name.split()[-1]
    kinds = [item.common_noun, *([last_word] if item.stands_for and last_word.islower() else [])]
    relations = (thing.relation_to(grammar.singular(kind)) for kind in kinds)
    return min((found for found in relations if found is not None), default=None)


def _is_something_else(place: Place, finding: Finding) -> bool:
    """In a person's text. They do not mistake a thing's kind, and their "dogs" are dogs in general."""
    thing, kind = place.thing, finding.object.common_noun
    holds_another = thing.noun in PACKAGES and thing.contents and relation(thing.closing.words, kind) is None
    is_unlike = place.relation is None or (holds_another and is_packaged(kind) and not thing.has_a_name)
    return thing.is_generic or bool(has_kind(finding) and is_unlike)


def _side(finding: Finding) -> str | None:
    off_centre = float(finding.box[0] + finding.box[2]) / 2 - 0.5
    return None if abs(off_centre) < REVISION.off_centre else "left" if off_centre < 0 else "right"


def _first_mentions(places: Sequence[Place]) -> list[Place]:
    first: list[Place] = []
    for place in places:
        if not any(place.thing.repeats(earlier.thing) for earlier in first):
            first.append(place)
    return first


def _may_give_way(place: Place, finding: Finding) -> bool:
    """A noun for something else that the detector saw is true as it stands, and an animal is no couch."""
    noun, kind = place.thing.noun, finding.object.stands_for
    if Mentions(finding.beside).named_in(noun) or (kind and is_alive(kind) and not is_alive(noun)):
        return False
    is_for_it = finding.object.common_noun in place.thing.phrase.words[:-1]  # "backpack straps"
    is_worn = place.thing.phrase.before[-1:] in (["wearing"], ["wears"])
    is_no_thing = noun in grammar.PLACES or (noun in grammar.PEOPLE and finding.appearance is None)
    return place.relation is not None or not (finding.is_optional or is_for_it or is_worn or is_no_thing)


def _near(places: list[Place], finding: Finding, sight: Sight | None) -> list[Place]:
    """In meaning. What examples show says more than their kind's word does, so for those the photos alone decide."""
    if not places or sight is None:
        return []
    if finding.appearance is not None:
        return places
    similarities = sight.similarities([place.thing.noun for place in places])
    least = REVISION.least_similarity_in_a_list if finding.is_optional else REVISION.least_similarity
    least = max(least, max(similarities) - REVISION.clear_similarity)
    return [place for place, similarity in zip(places, similarities, strict=True) if similarity >= least]


def _fits(place: Place, finding: Finding, sight: Sight | None) -> bool:
    """A bare name must fit the box better than the noun does. Another noun must fit it about as well as a kind does."""
    thing = place.thing
    if not has_kind(finding):
        advantage = sight.advantage(thing.noun) if sight else None
        least = REVISION.disadvantage if place.is_of_kind else REVISION.clear_advantage
        return advantage is None or advantage > least

    # Captioners mix up a doll and a figurine. They seldom mix up a dog and a cat, or a lizard's figurine and a girl's.
    is_a_likeness, lives = thing.contents and thing.noun in LIKENESSES, is_alive(finding.object.common_noun)
    if not is_a_likeness and (place.is_of_kind or (place.relation == Relation.AKIN and not lives)):
        return True
    if (advantage := sight.advantage(thing.described) if sight else None) is None:
        return not lives
    if lives:
        return advantage < REVISION.most_advantage_if_alive
    return advantage < (REVISION.most_advantage if place.relation is None else REVISION.most_advantage_over_likeness)


def _in_the_box(places: list[Place], finding: Finding, sight: Sight | None) -> list[Place]:
    if _side(finding) and (on_its_side := [place for place in places if place.thing.side]):
        places = on_its_side
    is_plain = len(places) == 1 and ((places[0].thing.side and _side(finding)) or _is_bare_kind(places[0]))
    phrases = [finding.object.common_noun, *(place.thing.described for place in places)]
    if is_plain or not (places and sight and (measured := sight.leads(phrases))):
        return places
    of_kind, *leads = measured
    # Where the rest of the photo has more of the kind, as a shelf has, a phrase need only lead as the kind does.
    least = min(0.0, of_kind) - REVISION.clear_lead if places[0].relation is not None else REVISION.clear_lead
    least = max(max(leads) - REVISION.clear_lead, least)
    return [place for place, lead in zip(places, leads, strict=True) if lead >= least]


def _is_bare_kind(place: Place) -> bool:
    """Then the phrase says nothing that the photo could contradict."""
    return place.relation in (Relation.SAME, Relation.BROADER) and " " not in place.thing.described
