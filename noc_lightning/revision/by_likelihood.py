"""CRN's idea for any text: each name takes the place of the noun that it refines, and nothing else changes.

A candidate is the draft with a name in one place, or added at its end. Its *gain* is the captioner's own judgement,

    gain = log p(candidate | photo) - log p(draft | photo),

which is high where the sentence still reads well, where the name is likely, and where the old noun was doubtful. Places
are ranked by their gain and by semantic and visual matching.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from noc_lightning.revision.places import Compare, Place, adds_nothing, places_for
from noc_lightning.text.names import Mentions, NameRequest, ObjectName, respell
from noc_lightning.text.sentence import Sentence

_JOINTS = ("with", "on", "holding", "next to")
# All of these were chosen on validation photos. Gains are in nats, and the others are differences of cosines.
_NATS_A_SIMILARITY, _NATS_A_FIT = 60.0, 100.0
_NEAR_TIE = -4.5  # a replacement with this gain is one that the captioner nearly wrote itself
_WORTH_ADDING = -10.0
_BETTER_AT_THE_END = 3.0
_CLEAR_ADVANTAGE, _DISADVANTAGE = 0.015, -0.005

Judge = Callable[[list[list[str]]], list[list[float]]]
"""For each photo, the log-probabilities of some sentences."""

Way = Literal["draft", "revision", "search", "hint", "added", "left out"]


class Placement(NamedTuple):
    """How a name got into a caption, or that it did not.

    Attributes:
        replaced: The noun that it took the place of.
        gain: log p(revised) - log p(draft), where the captioner was asked.
    """

    name: str
    way: Way
    replaced: str | None = None
    gain: float | None = None


@dataclass
class Revised:
    """A text with names put in, and the requests for which it had no place."""

    text: str
    placements: list[Placement] = field(default_factory=list)
    unplaced: list[NameRequest] = field(default_factory=list)


class _Candidate(NamedTuple):
    """A name in one place or, with none, added at the end after `joint`."""

    request: NameRequest
    place: Place | None
    joint: str | None = None
    gain: float | None = None

    @property
    def rank(self) -> float:
        similarity, fit, _ = self.place.affinity if self.place and self.place.affinity else (0, 0, None)
        return (self.gain or 0) + _NATS_A_SIMILARITY * similarity + _NATS_A_FIT * fit

    @property
    def advantage(self) -> float | None:
        return self.place.affinity.advantage if self.place and self.place.affinity else None

    def write(self, sentence: Sentence, item: ObjectName) -> None:
        if self.place:
            self.place.fill(sentence, item)
        else:
            sentence.append(item, self.joint)


def revise(
    texts: Sequence[str],
    requests: Sequence[Sequence[NameRequest]],
    compares: Sequence[Compare],
    judge: Judge | None,
    adds: bool = True,
) -> list[Revised]:
    """For a batch of photos, so that the judge scores all their candidates together.

    Args:
        adds: Whether a found name may be added at the end. A required one always may.
    """
    revised = [Revised(text) for text in texts]
    candidates = [_candidates(*photo, adds) for photo in zip(revised, requests, compares, strict=True)]
    if judge is not None:
        _judge(texts, candidates, judge)
    for result, wanted, choices in zip(revised, requests, candidates, strict=True):
        _write_best(result, wanted, choices)
    return revised


def add_unplaced(revised: Revised) -> None:
    """The last resort: a name that must be mentioned goes at the end, and the others are left out."""
    sentence = Sentence(revised.text)
    for request in revised.unplaced:
        if request.required:
            sentence.append(request.object)
        revised.placements.append(Placement(request.object.name, "added" if request.required else "left out"))
    revised.text, revised.unplaced = sentence.text(), []


def _candidates(revised: Revised, requests: Sequence[NameRequest], compare: Compare, adds: bool) -> list[_Candidate]:
    """Names that need no place are settled in `revised` at once."""
    items = [request.object for request in requests]
    said = Mentions(items).named_in(revised.text)
    revised.text = respell(revised.text, [item for item in items if item.name in said and not item.name.islower()])
    sentence, taken = Sentence(revised.text), set[int]()
    for start, end, _ in Mentions(items).find(sentence.words):
        taken.update(range(start, end))
    candidates = []
    for request in requests:
        item = request.object
        if item.name in said and (item.is_spelled_in(revised.text) or not request.required):
            revised.placements.append(Placement(item.name, "draft"))
        elif not request.required and adds_nothing(item, sentence):
            revised.placements.append(Placement(item.name, "left out"))
        else:
            places = places_for(request, sentence, taken, compare)
            candidates += [_Candidate(request, place) for place in places]
            if (adds or request.required) and not any(place.is_of_kind for place in places):
                candidates += [_Candidate(request, None, joint) for joint in _JOINTS]
    return candidates


def _judge(texts: Sequence[str], candidates: list[list[_Candidate]], judge: Judge) -> None:
    """Give a gain to each candidate that has a rival, or whose name must earn its place."""
    changes, asked = [], []
    for text, choices in zip(texts, candidates, strict=True):
        requests = [candidate.request for candidate in choices]
        rows = [row for row, request in enumerate(requests) if request.is_optional or requests.count(request) > 1]
        changes.append({row: _changed_sentence(text, choices[row]) for row in rows})
        asked.append(sorted(set[str]().union(*changes[-1].values())))
    if any(asked):
        for choices, changed, sentences, scores in zip(candidates, changes, asked, judge(asked), strict=True):
            likelihood = dict(zip(sentences, scores, strict=True))
            for row, (before, after) in changed.items():
                choices[row] = choices[row]._replace(gain=likelihood[after] - likelihood[before])


def _changed_sentence(text: str, candidate: _Candidate) -> tuple[str, str]:
    """The one sentence that differs, before and after. The captioner is shown the name's kind, which it knows."""
    item, sentence = candidate.request.object, Sentence(text)
    candidate.write(sentence, ObjectName(item.stands_for) if item.stands_for else item)
    before, after = (re.split(r"(?<=[a-z]{3})[.!?]\s+|\n", whole.rstrip(".!? \n")) for whole in (text, sentence.text()))
    return next((pair for pair in zip(before, after, strict=False) if pair[0] != pair[1]), (before[0], before[0]))


def _write_best(revised: Revised, requests: Sequence[NameRequest], candidates: list[_Candidate]) -> None:
    """The best-ranked names first. A noun takes one name, unless it is a plural: "Rex and Mochi"."""
    sentence, filled = Sentence(revised.text), set[int | None]()
    ranked = sorted(candidates, key=lambda candidate: (candidate.place is None, -candidate.rank))
    for request in {candidate.request.object.name: candidate.request for candidate in ranked}.values():
        choices = [candidate for candidate in ranked if candidate.request is request]
        chosen = _choose([choice for choice in choices if _is_free(choice, sentence, filled)])
        item = request.object
        if chosen is None:
            if request.is_optional or any(_is_said_otherwise(candidate) for candidate in choices):
                revised.placements.append(Placement(item.name, "left out"))
            continue
        chosen.write(sentence, item)
        if chosen.place:
            filled.add(chosen.place.position)
            revised.placements.append(
                Placement(item.name, "revision", sentence.words[chosen.place.position], chosen.gain)
            )
        else:
            filled.add(None)
            revised.placements.append(Placement(item.name, "added", None, chosen.gain))
    revised.text = sentence.text()
    settled = {placement.name for placement in revised.placements}
    revised.unplaced = [request for request in requests if request.object.name not in settled]


def _is_free(candidate: _Candidate, sentence: Sentence, filled: set[int | None]) -> bool:
    """The end and a plural can take several names, but a name from a long list does not crowd in beside another."""
    position = candidate.place.position if candidate.place else None
    has_room = position is None or sentence.is_plural(position)
    return position not in filled or (has_room and not candidate.request.is_optional)


def _choose(choices: list[_Candidate]) -> _Candidate | None:
    """The best acceptable place; else the best ending. `choices` has the places first, and each kind by rank."""
    if choices and _is_said_otherwise(choices[0]):
        return None
    place = next((choice for choice in choices if choice.place and _is_acceptable(choice)), None)
    ending = next((choice for choice in choices if not choice.place and _is_acceptable(choice)), None)
    if place and ending and place.gain is not None and ending.gain is not None:
        is_clear = (place.advantage or 0) > _CLEAR_ADVANTAGE
        return ending if ending.gain > place.gain + _BETTER_AT_THE_END and not is_clear else place
    return place or ending


def _is_said_otherwise(candidate: _Candidate) -> bool:
    """The draft has a word for the same thing that fits the photo better: "kayak" for "canoe", "pug" for "dog"."""
    is_worse = (candidate.advantage or 0) < _DISADVANTAGE
    return is_worse and not candidate.request.required and (candidate.gain is None or candidate.gain > _NEAR_TIE)


def _is_acceptable(candidate: _Candidate) -> bool:
    request, place, _, gain = candidate
    advantage = candidate.advantage or 0
    if place and advantage < _DISADVANTAGE and not request.required:
        return False
    if not request.is_optional:
        return True
    if place is None:
        return gain is not None and gain > _WORTH_ADDING
    # The captioner finds any name unlikely that it does not know, so for a photo's subject the finder's word counts.
    is_refined = request.is_subject and advantage > (_DISADVANTAGE if place.is_of_kind else _CLEAR_ADVANTAGE)
    return is_refined or (gain is not None and gain > _NEAR_TIE)
