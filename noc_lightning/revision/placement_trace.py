"""How names got into a pretrained captioner's draft, or into a caption from elsewhere."""

from dataclasses import dataclass
from typing import ClassVar

from noc_lightning.core.trace import TraceItem
from noc_lightning.revision.by_likelihood import Placement

_NOTES = {
    "draft": "in the draft already",
    "revision": "by revision, for “{replaced}”",
    "search": "by constrained search",
    "hint": "by a hint in the prompt",
    "added": "added at the end",
    "left out": "left out",
}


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
