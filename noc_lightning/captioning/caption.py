"""A caption, with the objects that it names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from noc_lightning.core.trace import Trace
from noc_lightning.finding.findings import Finding
from noc_lightning.names.mentions import Mentions
from noc_lightning.names.object_name import ObjectName
from noc_lightning.photos.detections import Detections


@dataclass
class Caption:
    """One photo's caption.

    Attributes:
        objects: The detected or requested objects that it names, and their scores.
        novel: Those of them that the user asked for, or that no training caption names.
    """

    text: str
    detections: Detections
    trace: Trace
    objects: dict[str, float]
    novel: list[ObjectName]

    @classmethod
    def of(
        cls,
        text: str,
        trace: Trace,
        detections: Detections,
        findings: Sequence[Finding],
        is_novel: Callable[[str], bool],
    ) -> "Caption":
        asked = {finding.name: finding.object for finding in findings}
        detected = detections.distinct()
        scores = dict(zip(detected.names, detected.scores.tolist(), strict=True))
        scores |= {finding.name: finding.score for finding in findings}
        named = Mentions(asked.get(name, name) for name in scores).named_in(text)
        novel = [asked.get(name) or ObjectName(name) for name in named if name in asked or is_novel(name)]
        return cls(text, detections, trace, {name: scores[name] for name in named}, novel)
