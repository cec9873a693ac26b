"""Revision: from a primary caption and its stages' outputs to the final words. It needs no training."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from noc_lightning.base.caption import Wanted
from noc_lightning.crn.semantic_matching import assign
from noc_lightning.crn.sentence import Sentence
from noc_lightning.crn.trace import CRNTrace, Proposal
from noc_lightning.parts import Part
from noc_lightning.text import grammar
from noc_lightning.text.names import Mentions, ObjectName
from noc_lightning.text.vectors import WordVectors
from noc_lightning.vision.detections import Detections

Variant = Literal["full", "primary", "random", "without_perplexity", "without_visual", "without_semantic"]
_POSITIONS_WITHOUT_PERPLEXITY = 2
_NO_THINGS = grammar.PEOPLE | grammar.PLACES


@dataclass(frozen=True)
class Draft:
    """Stages I to III for one photo: words, their m_t and O_t, and the detections that were matched."""

    words: list[str]
    perplexities: list[float]
    matches: list[dict[str, float]]
    detections: Detections


@dataclass(frozen=True)
class Lexicon:
    """What revision knows about words."""

    vectors: WordVectors
    originals: Mapping[str, str]
    is_novel: Callable[[str], bool]
    tagger: str


class Revision(Part):
    """The rules of revision. The defaults are the authors'; the options from `nouns_only` on go beyond the paper.

    Args:
        variant: `full`, or an ablation: `primary` (I), `random` (I + II), `without_perplexity`, `without_visual`
            or `without_semantic`.
        threshold: A word is doubtful above this perplexity.
        relative: Divide perplexities by the sentence's largest first.
        min_similarity: The cosine above which an object may replace a word.
        skip_named: Make no replacement where a word names a known object already: its plural, or half of its name.
        nouns_only: Replace only nouns that head their phrase.
        agreement: Make number and a/an agree.
        restore_pseudo_words: Turn the pseudo words that are not replaced back into their classes.
        novel_only: Propose only objects that no training caption names.
        keep_detected: Never replace a word that names an object detected with this score or more.
        min_score: The least score of a proposed detection.
        min_area: The least share of the photo that it covers.
        keep_people: Never replace a word for a person.
        keep_places: Never replace a word for a place, such as "street" or "kitchen".
        add_unplaced: Add a proposed object that finds no word at the end: "... with a kite".
        joint_weight: Propose every detection, and rank pairs by cosine + this weight x visual match.
    """

    def __init__(
        self,
        variant: Variant = "full",
        threshold: float = 0.15,
        relative: bool = True,
        min_similarity: float = 0.25,
        skip_named: bool = True,
        nouns_only: bool = False,
        agreement: bool = False,
        restore_pseudo_words: bool = False,
        novel_only: bool = False,
        keep_detected: float | None = None,
        min_score: float = 0.0,
        min_area: float = 0.0,
        keep_people: bool = False,
        keep_places: bool = False,
        add_unplaced: bool = False,
        joint_weight: float | None = None,
    ) -> None:
        self.variant, self.threshold, self.relative = variant, threshold, relative
        self.min_similarity, self.skip_named = min_similarity, skip_named
        self.nouns_only, self.agreement, self.restore_pseudo_words = nouns_only, agreement, restore_pseudo_words
        self.novel_only, self.keep_detected = novel_only, keep_detected
        self.keep_people, self.keep_places, self.add_unplaced = keep_people, keep_places, add_unplaced
        self.min_score, self.min_area, self.joint_weight = min_score, min_area, joint_weight

    def __call__(self, draft: Draft, lexicon: Lexicon, wanted: Sequence[Wanted] = ()) -> tuple[str, CRNTrace]:
        revises = self.variant != "primary" and bool(draft.perplexities)
        sentence = Sentence(
            draft.words, lexicon.originals if revises and self.restore_pseudo_words else {}, lexicon.tagger
        )
        trace = CRNTrace(draft.words, draft.perplexities)
        if wanted:
            trace.proposals = self._place_wanted(sentence, wanted, lexicon)
        taken = {pair.position for pair in trace.proposals if pair.accepted}
        if revises:
            trace.doubtful = self._doubtful(draft, sentence)
            places = [position for position in trace.doubtful if position not in taken and sentence.slots[position]]
            names = self._objects(draft, sentence, lexicon, wanted)
            pairs = self._pairs(draft, sentence, names, places, lexicon)
            accepted = self._accept(pairs, draft)
            trace.proposals += _nearest(pairs, accepted)
            for pair in accepted:
                if not self._is_said(pair, sentence, lexicon):
                    sentence.put(pair.position, ObjectName(pair.name), self.agreement)
            for name in names[:1] if self.add_unplaced else ():
                if not sentence.names(name):
                    sentence.append(ObjectName(name))
        trace.replacements = sentence.replacements()
        return sentence.text(agree=(revises and self.agreement) or bool(wanted)), trace

    def _is_said(self, pair: Proposal, sentence: Sentence, lexicon: Lexicon) -> bool:
        """Half of a novel name does not say it, and gives way unless the name will be added at the end."""
        gives_way = lexicon.is_novel(pair.name) and not self.add_unplaced
        return self.skip_named and not gives_way and sentence.says(pair.position, pair.name)

    def _doubtful(self, draft: Draft, sentence: Sentence) -> list[int]:
        limit = self.threshold * (max(draft.perplexities) if self.relative else 1)
        return [
            position
            for position, perplexity in enumerate(draft.perplexities)
            if perplexity > limit or position in sentence.restored or self.variant == "without_perplexity"
            if position in sentence.nouns or not self.nouns_only
        ]

    def _objects(self, draft: Draft, sentence: Sentence, lexicon: Lexicon, wanted: Sequence[Wanted]) -> list[str]:
        """The detections that may be proposed, less those that are really one of the user's objects."""
        found = draft.detections.best(None, self.min_score, self.min_area).distinct()
        names = [name for name in found.names if all(name != wish.seen_as for wish in wanted)]
        return [name for name in names if not self.novel_only or (lexicon.is_novel(name) and not sentence.names(name))]

    def _pairs(
        self, draft: Draft, sentence: Sentence, names: list[str], places: list[int], lexicon: Lexicon
    ) -> list[Proposal]:
        """Every proposed object with every word that it could replace."""
        if self.keep_people:
            places = [position for position in places if sentence.slots[position] not in grammar.PEOPLE]
        if self.keep_places:
            places = [position for position in places if sentence.slots[position] not in grammar.PLACES]
        if self.keep_detected is not None:
            sure = draft.detections.best(None, self.keep_detected).names
            places = [position for position in places if not any(sentence.says(position, name) for name in sure)]
        if names and self.joint_weight is None and self.variant not in ("without_visual", "random"):
            names = list(dict.fromkeys(max(names, key=draft.matches[position].__getitem__) for position in places))
        cosines = lexicon.vectors.of(names) @ lexicon.vectors.of(sentence.slots[position] for position in places).T
        weight = 0.0 if self.variant == "without_visual" else self.joint_weight or 0.0
        return [
            Proposal(
                name, position, draft.matches[position][name], cosine, cosine + weight * draft.matches[position][name]
            )
            for name, row in zip(names, cosines.tolist(), strict=True)
            for position, cosine in zip(places, row, strict=True)
        ]

    def _accept(self, pairs: list[Proposal], draft: Draft) -> list[Proposal]:
        by_place: dict[int, list[Proposal]] = {}
        for pair in pairs:
            by_place.setdefault(pair.position, []).append(pair)
        if self.variant == "random":
            chance = random.Random(repr((draft.words, draft.detections.names)))  # the same in any batch
            return [chance.choice(own) for own in by_place.values()]
        if self.variant == "without_semantic":
            return [max(own, key=lambda pair: pair.match) for own in by_place.values()]
        accepted = assign(pairs, self.min_similarity)
        return accepted[:_POSITIONS_WITHOUT_PERPLEXITY] if self.variant == "without_perplexity" else accepted

    def _place_wanted(self, sentence: Sentence, wanted: Sequence[Wanted], lexicon: Lexicon) -> list[Proposal]:
        """Put in the user's objects, for which their finder has done the visual matching.

        Any noun for a thing is open to them, since the predictor has learned to doubt only the detector's classes.
        """
        items = {wish.object.name: wish.object for wish in wanted}
        said = {mention.name: mention for mention in Mentions(items.values()).find(sentence.slots)}
        kept = [
            Proposal(name, at, 1.0, 1.0, 1.0, True) for start, end, name in said.values() for at in range(start, end)
        ]
        taken = {pair.position for pair in kept}
        places = [at for at in sentence.nouns if at not in taken and sentence.slots[at] not in _NO_THINGS]
        nouns = lexicon.vectors.of(sentence.slots[position] for position in places)
        pairs, must_stand = [], []
        for wish in (wish for wish in wanted if wish.object.name not in said):
            # A name without a vector borrows that of its description, or of what the detector took it for.
            vectors = lexicon.vectors.of([wish.object.common_noun, wish.object.description or "", wish.seen_as or ""])
            vector = next((vector for vector in vectors if vector.any()), vectors[0])
            cosines = zip(places, (nouns @ vector).tolist(), strict=True)
            pairs += [Proposal(wish.object.name, position, wish.score, cosine, cosine) for position, cosine in cosines]
            if wish.required or self.add_unplaced or not vectors[0].any():
                must_stand.append(wish.object)
        accepted = assign(pairs, self.min_similarity)
        for pair in accepted:
            sentence.put(pair.position, items[pair.name], agree=True)
        for item in must_stand:
            if all(pair.name != item.name for pair in accepted):
                sentence.append(item)
        return kept + _nearest(pairs, accepted)


def _nearest(pairs: list[Proposal], accepted: list[Proposal]) -> list[Proposal]:
    """The accepted pairs, and the best pair of each object that found no place."""
    best = {pair.name: pair for pair in sorted(pairs, key=lambda pair: pair.rank)}
    placed = {pair.name for pair in accepted}
    return [pair._replace(accepted=True) for pair in accepted] + [
        pair for name, pair in best.items() if name not in placed
    ]
