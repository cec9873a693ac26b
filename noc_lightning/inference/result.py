"""What `Captioner` returns."""

from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from noc_lightning.base.caption import Caption
from noc_lightning.inference.report import Entry, render_entry
from noc_lightning.vision.detections import Detections
from noc_lightning.vision.finders.finding import Finding

_KEPT_PHOTO_SIDE = 512


@dataclass(repr=False)
class Result(Caption):
    """A caption with a small copy of its photo. In a notebook it shows itself as in a report.

    Attributes:
        found: The boxes in which the user's objects were found.
        findings: The same with their runners-up, and with those that were too weak or too close to be named.
    """

    photo: Image.Image
    file: str | None
    found: Detections
    findings: list[Finding] = field(default_factory=list)

    @classmethod
    def with_photo(cls, caption: Caption, photo: Image.Image, file: str | None, findings: list[Finding]) -> "Result":
        small = photo.copy()
        small.thumbnail((_KEPT_PHOTO_SIDE, _KEPT_PHOTO_SIDE))
        sure = [finding for finding in findings if finding.is_sure]
        found = Detections([f.name for f in sure], [f.score for f in sure], [f.box for f in sure])
        return cls(**vars(caption), photo=small, file=file, found=found, findings=findings)

    @property
    def unsure(self) -> list[Finding]:
        """What might be one of the user's objects, and was not named: too weak a match, or a tie."""
        return [finding for finding in self.findings if not finding.is_sure]

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Result({self.text!r})"

    def _repr_html_(self) -> str:
        return render_entry(self.entry())

    def entry(self) -> Entry:
        return Entry(self.file or "", self.photo, self, self.found, findings=self.findings)

    def row(self) -> dict[str, Any]:
        """As plain data, for an output file."""
        objects = [{"name": name, "score": round(score, 4)} for name, score in self.objects.items()]
        row = {"file": self.file, "caption": self.text, "objects": objects}
        unsure = [
            {"names": [item.name for item in finding.tied] or [finding.name], "score": round(finding.score, 4)}
            for finding in self.unsure
        ]
        return row | {"unsure": unsure} if unsure else row
