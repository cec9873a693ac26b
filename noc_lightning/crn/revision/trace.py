"""How revision came to a caption."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from noc_lightning.core.trace import TraceItem
from noc_lightning.revision.sentence import Replacement


class Proposal(NamedTuple):
    """An object for the word at a position.

    Attributes:
        match: O_t[object] from visual matching; for a user's object, the score with which it was found.
        similarity: The cosine of the object's and the word's vectors.
        rank: What competing pairs are ordered by.
    """

    name: str
    position: int
    match: float
    similarity: float
    rank: float
    accepted: bool = False


@dataclass
class RevisionTrace:
    """Every stage's result for one photo.

    Attributes:
        words: The primary caption.
        perplexities: m_t for each word; none for the LRCN baseline.
        doubtful: The positions that were open to revision.
        proposals: Each proposed object, with the word nearest to it.
        replacements: What was changed, pseudo words that were turned back included.
    """

    before_title: ClassVar[str] = "before revision"
    words: list[str]
    perplexities: list[float] = field(default_factory=list)
    doubtful: list[int] = field(default_factory=list)
    proposals: list[Proposal] = field(default_factory=list)
    replacements: list[Replacement] = field(default_factory=list)

    @property
    def before(self) -> str:
        return " ".join(self.words)

    def explain(self) -> dict[str, list[TraceItem]]:
        return {
            "I. Primary caption": [TraceItem(self.before)],
            "II. Perplexity": [
                TraceItem(word, f"{perplexity:.2f}", position in self.doubtful)
                for position, (word, perplexity) in enumerate(zip(self.words, self.perplexities, strict=False))
            ],
            "III. Visual matching": [TraceItem(proposal.name, f"{proposal.match:.2f}") for proposal in self.proposals],
            "IV. Semantic matching": [
                TraceItem(f"{self.words[p.position]} ~ {p.name}", f"{p.similarity:.2f}", p.accepted)
                for p in self.proposals
            ],
            "Replaced": [TraceItem(f"{change.old or '(end)'} → {change.new}") for change in self.replacements],
        }
