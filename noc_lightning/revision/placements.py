"""How each name got into a draft."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from noc_lightning.core.trace import TraceItem

Way = Literal["draft", "revision", "added", "left out"]
Reason = Literal["said", "no place", "ambiguous", "disputed", "reads worse"]

_NOTES = {
    "draft": "in the draft already",
    "revision": "by revision, for “{replaced}”",
    "added": "added at the end",
    "said": "left out, since the text says it in other words",
    "no place": "left out, since the text has no place for it",
    "ambiguous": "left out, since it could be one of several things",
    "disputed": "left out, since the text calls it “{replaced}”",
    "reads worse": "left out, since the sentence would read worse",
}


class Placement(NamedTuple):
    """How a name got into a caption, or that it did not.

    Attributes:
        replaced: The noun that it took the place of, or the name that disputes it.
        gain: log p(revised) - log p(draft), where the captioner was asked.
        reason: Why it was left out.
    """

    name: str
    way: Way
    replaced: str | None = None
    gain: float | None = None
    reason: Reason | None = None


@dataclass
class PlacementTrace:
    """One photo's draft, and what became of each name.

    Attributes:
        plain: The revised text with common nouns for the names, which is what the check asks about.
        second: The draft that was revised in the first one's place, since that had no room for a name.
    """

    before_title: ClassVar[str] = "without names"
    before: str | None
    placements: list[Placement]
    plain: str = ""
    second: str | None = None

    def explain(self) -> dict[str, list[TraceItem]]:
        names = []
        for name, way, replaced, gain, reason in self.placements:
            note = _NOTES[reason or way].format(replaced=replaced)
            note += "" if gain is None else f", log-likelihood {gain:+.1f}"
            names.append(TraceItem(name, note, marked=way != "left out"))
        drafts = {"Draft": self.before, "Second draft": self.second}
        return {title: [TraceItem(text)] if text else [] for title, text in drafts.items()} | {"Names": names}
