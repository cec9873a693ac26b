"""From what was found in a photo to what its captioner is asked to name."""

from collections.abc import Sequence
from functools import cache

from noc_lightning.text.catalog import is_too_broad
from noc_lightning.text.names import NameRequest, ObjectName
from noc_lightning.vision.detections import Detections
from noc_lightning.vision.finders.by_name import everyday_classes
from noc_lightning.vision.finders.finding import Finding
from noc_lightning.vision.finders.views import area, iou

SAME_BOX_IOU = 0.5
SURE_DETECTION = 0.9
_LONG_LIST = 100
_LEAST_SUBJECT_AREA = 0.4


def requests_for(
    findings: Sequence[Finding], detected: Detections, required: Sequence[ObjectName], looked_for: Sequence[ObjectName]
) -> list[NameRequest]:
    """The required names, then the sure ones. Names that tie give way to what they share.

    Args:
        looked_for: All names that were. Whoever gives hundreds does not want each one mentioned.
    """
    requests = {item.name.lower(): NameRequest(item, 1.0, required=True) for item in required}
    is_fine_grained = is_fine_grained_list(looked_for)
    for finding in findings:
        item = finding.matches[0].object if finding.is_sure else finding.shared
        if item is not None and item.name.lower() not in requests:
            is_subject = finding.view is not None and (finding.fits_whole or area(finding.box) >= _LEAST_SUBJECT_AREA)
            # A rare name for the photo's subject is what a long list is for, and no captioner can judge that one.
            is_rare = is_fine_grained or not is_everyday_name(item)
            is_news = item.examples or item.stands_for or item.description or (is_subject and is_rare)
            is_optional = len(looked_for) > _LONG_LIST and finding.is_sure and not is_news
            requests[item.name.lower()] = NameRequest(
                item, finding.score, False, *_classes(finding, detected), is_subject, is_optional
            )
    return list(requests.values())


def is_fine_grained_list(items: Sequence[ObjectName]) -> bool:
    """Whether these are many names, most of which go beyond the everyday classes: ImageNet's, a list of birds."""
    return len(items) > _LONG_LIST and 2 * sum(map(is_everyday_name, items)) < len(items)


def is_everyday_name(item: ObjectName) -> bool:
    return item.name.lower() in _everyday_names()


@cache
def _everyday_names() -> frozenset[str]:
    return frozenset(everyday_classes())


def _classes(finding: Finding, detected: Detections) -> tuple[str | None, tuple[str, ...]]:
    """What the detector took the finding's box for, and what it is sure to have seen elsewhere."""
    same, elsewhere = [], []
    for name, score, box in zip(detected.names, detected.scores, detected.boxes, strict=True):
        if iou(box, finding.box) > SAME_BOX_IOU:
            same += [] if is_too_broad(name) else [name]
        elif score >= SURE_DETECTION and area(finding.box) < 1:
            elsewhere.append(name)
    return next(iter(same), None), tuple(name for name in elsewhere if name not in same)
