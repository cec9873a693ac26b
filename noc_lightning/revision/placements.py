"""How each name got into a draft."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from noc_lightning.core.trace import TraceItem

Way = Literal["draft", "revision", "added", "left out"]

_NOTES = {
    "draft": "in the draft already",
    "revision": "by revision, for “{replaced}”",
    "added": "added at the end",
    "left out": "left out",
}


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
class PlacementTrace:
    """One photo's draft, and what became of each name."""

    before_title: ClassVar[str] = "without names"
    before: str | None
    placements: list[Placement]

    def explain(self) -> dict[str, list[TraceItem]]:
        names = []
        for name, way, replaced, gain in self.placements:
            note = _NOTES[way].format(replaced=replaced) + ("" if gain is None else f", log-likelihood {gain:+.1f}")
            names.append(TraceItem(name, note, marked=way != "left out"))
        return {"Draft": [TraceItem(self.before)] if self.before else [], "Names": names}
