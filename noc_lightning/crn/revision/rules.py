"""`Revision`'s options, in the four groups that its steps read. `Revision` documents each option."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from noc_lightning.crn.revision.primary import Lexicon, PrimaryCaption
from noc_lightning.crn.revision.semantic_matching import assign
from noc_lightning.crn.revision.trace import Proposal
from noc_lightning.finding.findings import Finding
from noc_lightning.names.object_name import ObjectName
from noc_lightning.revision.sentence import Sentence
from noc_lightning.text import grammar

Variant = Literal["full", "primary", "random", "without_perplexity", "without_visual", "without_semantic"]
_POSITIONS_WITHOUT_PERPLEXITY = 2


@dataclass(frozen=True)
class Doubt:
    """Stage II: which words may give way."""

    variant: Variant
    threshold: float
    relative: bool
    nouns_only: bool
    keep_people: bool
    keep_places: bool
    keep_detected: float | None

    def doubtful(self, draft: PrimaryCaption, sentence: Sentence) -> list[int]:
        """The positions where m_t > threshold, or m_t / max m > threshold if that is `relative`."""
        limit = self.threshold * (max(draft.perplexities) if self.relative else 1)
        positions = []
        for position, perplexity in enumerate(draft.perplexities):
            is_doubted = perplexity > limit or position in sentence.restored or self.variant == "without_perplexity"
            if is_doubted and (position in sentence.nouns or not self.nouns_only):
                positions.append(position)
        return positions

    def keeps(self, position: int, draft: PrimaryCaption, sentence: Sentence) -> bool:
        """Whether a word stays although it is doubtful."""
        word = sentence.slots[position]
        if (self.keep_people and word in grammar.PEOPLE) or (self.keep_places and word in grammar.PLACES):
            return True
        sure = () if self.keep_detected is None else draft.detections.best(None, self.keep_detected).names
        return any(sentence.says(position, name) for name in sure)


@dataclass(frozen=True)
class Candidates:
    """Which detections may be proposed."""

    min_score: float
    min_area: float
    novel_only: bool

    def names(
        self, draft: PrimaryCaption, sentence: Sentence, lexicon: Lexicon, findings: Sequence[Finding]
    ) -> list[str]:
        """The best first, less those that are really one of the user's objects."""
        mistaken = {finding.detected_as for finding in findings}
        found = draft.detections.best(None, self.min_score, self.min_area).distinct()
        names = [name for name in found.names if name not in mistaken]
        return [name for name in names if not self.novel_only or (lexicon.is_novel(name) and not sentence.names(name))]


@dataclass(frozen=True)
class Matching:
    """Stages III and IV: which object goes to which word."""

    variant: Variant
    min_similarity: float
    joint_weight: float | None

    def pairs(
        self, draft: PrimaryCaption, sentence: Sentence, names: list[str], positions: list[int], lexicon: Lexicon
    ) -> list[Proposal]:
        """Every proposed object with every word that it could replace. Each word proposes its best visual match."""
        if names and self.joint_weight is None and self.variant not in ("without_visual", "random"):
            names = list(dict.fromkeys(max(names, key=draft.matches[position].__getitem__) for position in positions))
        cosines = lexicon.vectors.of(names) @ lexicon.vectors.of(sentence.slots[position] for position in positions).T
        weight = 0.0 if self.variant == "without_visual" else self.joint_weight or 0.0
        pairs = []
        for name, row in zip(names, cosines.tolist(), strict=True):
            for position, cosine in zip(positions, row, strict=True):
                match = draft.matches[position][name]
                pairs.append(Proposal(name, position, match, cosine, cosine + weight * match))
        return pairs

    def accept(self, pairs: list[Proposal], draft: PrimaryCaption) -> list[Proposal]:
        by_position: dict[int, list[Proposal]] = {}
        for pair in pairs:
            by_position.setdefault(pair.position, []).append(pair)
        if self.variant == "random":
            chance = random.Random(repr((draft.words, draft.detections.names)))  # the same in any batch
            return [chance.choice(rivals) for rivals in by_position.values()]
        if self.variant == "without_semantic":
            return [max(rivals, key=lambda pair: pair.match) for rivals in by_position.values()]
        accepted = assign(pairs, self.min_similarity)
        return accepted[:_POSITIONS_WITHOUT_PERPLEXITY] if self.variant == "without_perplexity" else accepted


@dataclass(frozen=True)
class Wording:
    """How the accepted objects are written."""

    skip_named: bool
    agreement: bool
    add_unplaced: bool

    def write(self, sentence: Sentence, accepted: list[Proposal], names: list[str], lexicon: Lexicon) -> None:
        for pair in accepted:
            # Half of a novel name does not say it, and gives way unless the name will be added at the end.
            gives_way = lexicon.is_novel(pair.name) and not self.add_unplaced
            if self.skip_named and not gives_way and sentence.says(pair.position, pair.name):
                continue
            if self.agreement:
                sentence.replace(pair.position, ObjectName(pair.name))
            else:
                sentence.slots[pair.position] = pair.name
        if self.add_unplaced and names and not sentence.names(names[0]):
            sentence.append(ObjectName(names[0]))
