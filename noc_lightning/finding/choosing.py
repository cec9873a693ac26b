"""From all that a photo's views suggest to one finding for each thing, and from those to what the caption names."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from noc_lightning.finding.findings import Finding
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.finding.settings import EXAMPLES, FINDING
from noc_lightning.photos.detections import Detections, area, iou, shared_area
from noc_lightning.text.catalog import everyday_classes, is_too_broad

AreRivals = Callable[[str, str], bool]
"""Whether two common nouns could be said of the same thing."""


def choose(candidates: Sequence[Finding], most_named: int, are_rivals: AreRivals) -> list[Finding]:
    """One finding for each thing in the photo: those that are sure, then those worth showing as unsure."""
    ranked = sorted(filter(_is_worth_showing, candidates), key=_precedence)
    chosen: list[Finding] = []
    for finding in ranked:
        if not any(other.name == finding.name or _is_same_thing(finding, other, are_rivals) for other in chosen):
            chosen.append(_located(finding, ranked))
    taught = [finding for finding in chosen if finding.object.examples]
    dropped = [finding for finding in ranked if all(finding.name != other.name for other in chosen)]
    named = [_unless_contested(finding, dropped, are_rivals) for finding in chosen if not finding.object.examples]
    return taught + named[:most_named]


def to_name(
    findings: Sequence[Finding], detected: Detections, names: PreparedNames, was_looked_for: bool
) -> list[Finding]:
    """The required names, then the sure ones, with what revision needs to know. Names that tie give way to their kind.

    Args:
        was_looked_for: False where the user has said what the photo shows.
    """
    views = {finding.name: finding.view for finding in findings}
    chosen = {item.name.lower(): Finding(item, view=views.get(item.name), required=True) for item in names.required}
    is_long_list = was_looked_for and len(names.wanted) > FINDING.long_list
    for finding in findings:
        item = finding.object if finding.is_sure else finding.shared_kind
        if item is None or item.name.lower() in chosen:
            continue
        is_large = finding.fits_whole or area(finding.box) >= FINDING.least_subject_area
        is_subject = finding.view is not None and is_large
        # A rare name for the photo's subject is what a long list is for, and no captioner can judge that one.
        is_rare = names.are_fine_grained or item.name.lower() not in everyday_classes()
        is_news = item.examples or item.stands_for or item.description or (is_subject and is_rare)
        detected_as, beside = _detected_classes(finding, detected)
        chosen[item.name.lower()] = Finding(
            item,
            finding.score,
            finding.box,
            finding.threshold,
            view=views.get(item.name),
            appearance=finding.appearance,
            is_subject=is_subject,
            is_vouched=finding.is_tagged or not was_looked_for,
            is_tagged=finding.is_tagged,
            is_optional=is_long_list and finding.is_sure and not is_news,
            detected_as=detected_as,
            beside=beside,
        )
    return list(chosen.values())


def _is_worth_showing(finding: Finding) -> bool:
    if finding.object.examples:
        return finding.score >= min(finding.threshold, 1) - EXAMPLES.unsure_margin
    return finding.score >= FINDING.unsure_share * finding.threshold


def _precedence(finding: Finding) -> tuple[bool, bool, bool, float]:
    """Sure before unsure; examples say more than names, and names more than the detector's few classes."""
    is_detected = finding.view is None
    return finding.score < finding.threshold, not finding.object.examples, is_detected, -finding.rank


def _is_same_thing(finding: Finding, other: Finding, are_rivals: AreRivals) -> bool:
    """The same box; or one box in the other, with names of the same sort: a pug in a photo of a "boxer"."""
    if iou(finding.box, other.box) > FINDING.same_box_iou and finding.view is not None and other.view is not None:
        return True
    if shared_area(finding.box, other.box) < FINDING.inside * min(area(finding.box), area(other.box)):
        return False
    first, second = finding.object.common_noun, other.object.common_noun
    return bool(finding.object.stands_for and first == second) or are_rivals(first, second)


def _unless_contested(finding: Finding, dropped: Sequence[Finding], are_rivals: AreRivals) -> Finding:
    """If two views of one thing see two breeds about equally well, neither is named."""
    for other in dropped if finding.object.stands_for and not finding.tied else ():
        is_close = other.score >= FINDING.contest_share * finding.score and other.view is not None
        if (
            is_close
            and other.object.stands_for == finding.object.stands_for
            and _is_same_thing(finding, other, are_rivals)
        ):
            return replace(finding, tied=[finding.object, other.object])
    return finding


def _located(finding: Finding, ranked: Sequence[Finding]) -> Finding:
    """A name that fits the whole photo best is given the box in which it was found too, if that is no speck."""
    for other in ranked if area(finding.box) == 1 else ():
        is_large_part = FINDING.least_located_area <= area(other.box) < 1
        if other.name == finding.name and other.is_sure and other.view is not None and is_large_part:
            return replace(finding, box=other.box, view=other.view, fits_whole=True)
    return finding


def _detected_classes(finding: Finding, detected: Detections) -> tuple[str | None, list[str]]:
    """What the detector took the finding's box for, and what it is sure to have seen elsewhere."""
    same, elsewhere = [], []
    for name, score, box in zip(detected.names, detected.scores, detected.boxes, strict=True):
        if iou(box, finding.box) > FINDING.same_box_iou:
            same += [] if is_too_broad(name) else [name]
        elif score >= FINDING.sure_detection and area(finding.box) < 1:
            elsewhere.append(name)
    return next(iter(same), None), [name for name in elsewhere if name not in same]
