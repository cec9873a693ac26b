"""What `Captioner` returns, and what every output is made from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image

from noc_lightning.captioning.caption import Caption
from noc_lightning.captioning.card import Card, render_card
from noc_lightning.checking.checker import Checked
from noc_lightning.checking.settings import CHECK
from noc_lightning.drafting.drafter import Draft
from noc_lightning.finding.findings import Finding, Found
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.names.object_name import ObjectName, name_key
from noc_lightning.photos.detections import Detections
from noc_lightning.photos.loading import small_copy
from noc_lightning.photos.photo import Photo
from noc_lightning.revision.placements import PlacementTrace


@dataclass(repr=False)
class Result(Caption):
    """A caption with a small copy of its photo. In a notebook it shows itself as in a report.

    Attributes:
        findings: The user's objects that the photo shows or may show, each with its score and its box.
        confidence: From 0 to 1, that the caption is true. Only a row of an earlier release has none.
        doubtful: If it is worth a look, the words to look at first.
    """

    photo: Image.Image | None
    file: str | None
    findings: Sequence[Finding] = ()
    confidence: float | None = None
    doubtful: Sequence[str] = ()

    @classmethod
    def of_draft(cls, revised: Draft, photo: Photo, found: Found, checked: Checked, names: PreparedNames) -> "Result":
        assert revised.trace is not None
        caption = Caption.of(revised.text, revised.trace, found.detections, found.to_name, revised.novel.__contains__)
        if names.wanted:  # then the detector's other classes do not count
            demanded = {finding.name for finding in found.to_name if finding.required or finding.is_vouched}
            asked = [name for name in caption.objects if name in demanded or name_key(name) in names.by_name]
            caption.objects = {name: caption.objects[name] for name in asked}
            caption.novel = [item for item in caption.novel if item.name in asked]
        findings = _with_held_back(found, revised, caption)
        return cls(
            **vars(caption), photo=small_copy(photo.image), file=photo.file, findings=findings, **checked._asdict()
        )

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Result":
        """From what `row` gave. A row holds no picture, no boxes and no trace."""
        objects = {named["name"]: named["score"] for named in row["objects"]}
        unsure = []
        for doubt in row.get("unsure", ()):
            first, *others = map(ObjectName, doubt["names"])
            tied = [first, *others] if others else []
            unsure.append(Finding(first, doubt["score"], threshold=0 if tied else math.inf, tied=tied))
        trace, novel = PlacementTrace(None, []), list(map(ObjectName, objects))
        checked = row.get("confidence"), row.get("doubtful", ())
        return cls(row["caption"], Detections(), trace, objects, novel, None, row["file"], unsure, *checked)

    def row(self) -> dict[str, Any]:
        """As plain data, for an output file."""
        objects = [{"name": name, "score": round(score, 4)} for name, score in self.objects.items()]
        row = {"file": self.file, "caption": self.text, "objects": objects, "confidence": self.confidence}
        unsure = [
            {"names": [item.name for item in finding.tied] or [finding.name], "score": round(finding.score, 4)}
            for finding in self.unsure
        ]
        return row | {key: items for key, items in (("doubtful", list(self.doubtful)), ("unsure", unsure)) if items}

    @property
    def is_doubtful(self) -> bool:
        """Whether the caption is worth a look."""
        return self.confidence is not None and self.confidence < CHECK.worth_a_look

    @property
    def found(self) -> Detections:
        """The boxes in which the user's objects were found."""
        sure = [finding for finding in self.findings if finding.is_sure]
        return Detections([one.name for one in sure], [one.score for one in sure], [one.box for one in sure])

    @property
    def unsure(self) -> list[Finding]:
        """What might be one of the user's objects, and was not named: too weak a match, a tie, or no sure place."""
        return [finding for finding in self.findings if not finding.is_sure]

    def card(self) -> Card:
        card = Card.of(self, self.file or "", self.found, self.findings)
        return replace(card, confidence=self.confidence, doubtful=self.doubtful)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Result({self.text!r})"

    def _repr_html_(self) -> str:
        return render_card(self.card(), self.photo)


def _with_held_back(found: Found, revised: Draft, caption: Caption) -> list[Finding]:
    """A name that revision has left out is unsure, unless it is just one of a long list's."""
    if isinstance(revised.trace, PlacementTrace):
        left_out = {placement.name for placement in revised.trace.placements if placement.reason not in (None, "said")}
    else:
        left_out = {finding.name for finding in found.to_name if finding.name not in caption.objects}
    held_back = left_out - {finding.name for finding in found.to_name if finding.is_optional}
    demanded = [one for one in found.to_name if one.name in held_back - {other.name for other in found.findings}]
    shown = [*found.findings, *(finding for finding in demanded if finding.required)]
    return [replace(finding, is_held_back=finding.name in held_back) for finding in shown]
