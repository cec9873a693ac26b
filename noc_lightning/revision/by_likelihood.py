"""CRN's idea for any text: each name takes the place of the noun that it refines, and nothing else changes.

A candidate is the draft with a name in one place, or added at its end. Its *gain* is the captioner's own judgement,

    gain = log p(candidate | photo) - log p(draft | photo),

which is high where the sentence still reads well, where the name is likely, and where the old noun was doubtful. Places
are ranked by their gain and by semantic and visual matching.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from noc_lightning.drafting.drafter import Draft
from noc_lightning.drafting.judges import Judge
from noc_lightning.finding.findings import Finding
from noc_lightning.names.mentions import Mentions, respell
from noc_lightning.names.object_name import ObjectName
from noc_lightning.revision.placements import Placement, PlacementTrace
from noc_lightning.revision.places import Compare, Place, adds_nothing, places_for
from noc_lightning.revision.sentence import Sentence
from noc_lightning.revision.settings import REVISION

_JOINTS = ("with", "on", "holding", "next to")


class _Candidate(NamedTuple):
    """A name in one place or, with none, added at the end after `joint`."""

    finding: Finding
    place: Place | None
    joint: str | None = None
    gain: float | None = None

    @property
    def rank(self) -> float:
        similarity, fit, _ = self.place.affinity if self.place and self.place.affinity else (0, 0, None)
        return (self.gain or 0) + REVISION.nats_a_similarity * similarity + REVISION.nats_a_fit * fit

    @property
    def advantage(self) -> float | None:
        return self.place.affinity.advantage if self.place and self.place.affinity else None

    def write(self, sentence: Sentence, item: ObjectName) -> None:
        if self.place:
            self.place.fill(sentence, item)
        else:
            sentence.append(item, self.joint)


def revise(draft: Draft, findings: Sequence[Finding], compare: Compare) -> Draft:
    """The draft with the names in it, and with a trace of how. One that has a trace has its names already."""
    if draft.trace is not None:
        return draft

    # 1. Names that the draft has keep their place, and get their own spelling.
    items = [finding.object for finding in findings]
    said = Mentions(items).named_in(draft.text)
    text = respell(draft.text, [item for item in items if item.name in said and not item.name.islower()])
    sentence, taken = Sentence(text), set[int]()
    for start, end, _ in Mentions(items).find(sentence.words):
        taken.update(range(start, end))

    # 2. List where each of the others could go.
    placements, candidates = [], []
    for finding in findings:
        if finding.name in said and (finding.object.is_spelled_in(text) or not finding.required):
            placements.append(Placement(finding.name, "draft"))
        elif not finding.required and adds_nothing(finding.object, sentence):
            placements.append(Placement(finding.name, "left out"))
        else:
            places = places_for(finding, sentence, taken, compare)
            candidates += [_Candidate(finding, place) for place in places]
            if (finding.required or not draft.is_given) and not any(place.is_of_kind for place in places):
                candidates += [_Candidate(finding, None, joint) for joint in _JOINTS]

    # 3. The captioner judges the candidates, and the best are written.
    if draft.judge is not None:
        candidates = _with_gains(candidates, draft.text, draft.judge)
    placements += _write_best(sentence, candidates)

    # 4. Of the names that are left, a required one goes at the end.
    sentence, settled = Sentence(sentence.text()), {placement.name for placement in placements}
    for finding in findings:
        if finding.name not in settled:
            if finding.required:
                sentence.append(finding.object)
            placements.append(Placement(finding.name, "added" if finding.required else "left out"))
    return replace(draft, text=sentence.text(), trace=PlacementTrace(draft.text, placements))


def _with_gains(candidates: list[_Candidate], text: str, judge: Judge) -> list[_Candidate]:
    """Only a candidate that has a rival, or whose name must earn its place, needs a gain."""
    findings = [candidate.finding for candidate in candidates]
    changes = {}
    for row, finding in enumerate(findings):
        if finding.is_optional or findings.count(finding) > 1:
            changes[row] = _changed_sentence(text, candidates[row])
    if not changes:
        return candidates

    sentences = sorted(set[str]().union(*changes.values()))
    likelihood = dict(zip(sentences, judge(sentences), strict=True))
    gains = {row: likelihood[after] - likelihood[before] for row, (before, after) in changes.items()}
    return [candidate._replace(gain=gains.get(row)) for row, candidate in enumerate(candidates)]


def _changed_sentence(text: str, candidate: _Candidate) -> tuple[str, str]:
    """The one sentence that differs, before and after. The captioner is shown the name's kind, which it knows."""
    item, sentence = candidate.finding.object, Sentence(text)
    candidate.write(sentence, ObjectName(item.stands_for) if item.stands_for else item)
    before, after = (re.split(r"(?<=[a-z]{3})[.!?]\s+|\n", whole.rstrip(".!? \n")) for whole in (text, sentence.text()))
    return next((pair for pair in zip(before, after, strict=False) if pair[0] != pair[1]), (before[0], before[0]))


def _write_best(sentence: Sentence, candidates: list[_Candidate]) -> list[Placement]:
    """The best-ranked names first. A noun takes one name, unless it is a plural: "Rex and Mochi"."""
    ranked = sorted(candidates, key=lambda candidate: (candidate.place is None, -candidate.rank))
    placements, filled = [], set[int | None]()
    for finding in dict.fromkeys(candidate.finding for candidate in ranked):
        choices = [candidate for candidate in ranked if candidate.finding is finding]
        chosen = _choose([choice for choice in choices if _is_free(choice, sentence, filled)])
        if chosen is None:
            continue
        chosen.write(sentence, finding.object)
        if chosen.place:
            filled.add(chosen.place.position)
            placements.append(Placement(finding.name, "revision", sentence.words[chosen.place.position], chosen.gain))
        else:
            filled.add(None)
            placements.append(Placement(finding.name, "added", None, chosen.gain))
    return placements


def _is_free(candidate: _Candidate, sentence: Sentence, filled: set[int | None]) -> bool:
    """The end and a plural can take several names, but a name from a long list does not crowd in beside another."""
    position = candidate.place.position if candidate.place else None
    has_room = position is None or sentence.is_plural(position)
    return position not in filled or (has_room and not candidate.finding.is_optional)


def _choose(choices: list[_Candidate]) -> _Candidate | None:
    """The best acceptable place; else the best ending. `choices` has the places first, and each kind by rank."""
    if choices and _is_said_otherwise(choices[0]):
        return None
    place = next((choice for choice in choices if choice.place and _is_acceptable(choice)), None)
    ending = next((choice for choice in choices if not choice.place and _is_acceptable(choice)), None)
    if place and ending and place.gain is not None and ending.gain is not None:
        is_clear = (place.advantage or 0) > REVISION.clear_advantage
        return ending if ending.gain > place.gain + REVISION.better_at_the_end and not is_clear else place
    return place or ending


def _is_said_otherwise(candidate: _Candidate) -> bool:
    """The draft has a word for the same thing that fits the photo better: "kayak" for "canoe", "pug" for "dog"."""
    is_worse = (candidate.advantage or 0) < REVISION.disadvantage
    reads_as_well = candidate.gain is None or candidate.gain > REVISION.near_tie
    return is_worse and reads_as_well and not candidate.finding.required


def _is_acceptable(candidate: _Candidate) -> bool:
    finding, place, _, gain = candidate
    advantage = candidate.advantage or 0
    if place and advantage < REVISION.disadvantage and not finding.required:
        return False
    if not finding.is_optional:
        return True
    if place is None:
        return gain is not None and gain > REVISION.worth_adding
    # The captioner finds any name unlikely that it does not know, so for a photo's subject the finder's word counts.
    least_advantage = REVISION.disadvantage if place.is_of_kind else REVISION.clear_advantage
    return (finding.is_subject and advantage > least_advantage) or (gain is not None and gain > REVISION.near_tie)
