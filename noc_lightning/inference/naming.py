"""Looking for the user's objects in photos, with every finder that applies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from PIL import Image

from noc_lightning.core.defaults import DEFAULT_DETECTOR
from noc_lightning.core.errors import DownloadError, InputError
from noc_lightning.core.linear import forget_layouts
from noc_lightning.core.messages import warn
from noc_lightning.core.runtime import best_device, check_device, release_free_memory
from noc_lightning.inference.name_requests import SAME_BOX_IOU, SURE_DETECTION, is_everyday_name, is_fine_grained_list
from noc_lightning.revision.places import Affinity, Compare
from noc_lightning.text.catalog import is_general, names_of_class
from noc_lightning.text.names import NameRequest, ObjectName
from noc_lightning.vision.detections import Detections
from noc_lightning.vision.detectors import Detector, TransformersDetector
from noc_lightning.vision.finders import Finder, ScoringFinder, finder_named
from noc_lightning.vision.finders.by_example import ExampleFinder
from noc_lightning.vision.finders.examples import ExampleVectors
from noc_lightning.vision.finders.finding import Finding, Match
from noc_lightning.vision.finders.views import Views, area, iou, shared_area

_MOST_NAMES = 2  # of those that are found by name: a caption has little room
_MOST_JUDGED_NAMES = 4  # where the captioner judges which are worth a mention
_FINE_GRAINED_SHARE = 0.5  # of the finder's threshold
_MOST_TAUGHT = 4
_INSIDE = 0.8  # of the smaller box
_RIVAL_SIMILARITY = 0.25
_UNSURE_FROM = 0.5  # of a name's threshold
_LEAST_LOCATED_AREA = 0.1
_DETECTOR_SIDE, _MOST_BOXES, _LEAST_BOX_SCORE = 480, 20, 0.3
_LEAST_DETECTED_AREA = 0.01


@contextmanager
def _alone_in_memory() -> Iterator[None]:
    """The detector and the captioner take turns with the host's memory, so that their peaks do not add up."""
    forget_layouts()
    release_free_memory()
    yield
    release_free_memory()


class Naming:
    """Looks for the user's objects. The finder is loaded when it is first needed.

    Args:
        detector: It proposes the boxes that are looked at.
        trusts_detector: Whether a sure detection of one of the names counts as finding it. CRN and P2C name their
            detections anyway.
    """

    def __init__(
        self, finder: str | Finder, threshold: float | None, detector: Detector, trusts_detector: bool
    ) -> None:
        self.finder_or_name, self.threshold = finder, threshold
        self.detector, self.trusts_detector = detector, trusts_detector

    @classmethod
    def for_pretrained(
        cls, finder: str | Finder, threshold: float | None, device: torch.device | str | None
    ) -> "Naming":
        """For a captioner that has no detector of its own."""
        check_device(device := device or best_device())
        return cls(finder, threshold, TransformersDetector(DEFAULT_DETECTOR, _DETECTOR_SIDE).to(device), True)

    @cached_property
    def finder(self) -> Finder:
        chosen = self.finder_or_name
        return (finder_named(chosen, self.threshold) if isinstance(chosen, str) else chosen).to(self.detector.device)

    @cached_property
    def examples(self) -> ExampleFinder:
        if not isinstance(self.finder, ScoringFinder):
            raise InputError("Example photos need a CLIP-family model as the finder, such as the default one.")
        return ExampleFinder(self.finder, ExampleVectors(self.finder.model, self.detect, self.detector.fingerprint()))

    def prepare(self, items: Sequence[ObjectName]) -> list[ObjectName]:
        """Load the models, and encode the names and examples. Returns the objects as `teach` does."""
        self.finder.fetch()
        self.detector.fetch()
        taught = self.teach(items)
        if (named := [item for item in items if not item.examples]) and isinstance(self.finder, ScoringFinder):
            self.finder.prepare(named)
        return taught

    def teach(self, items: Sequence[ObjectName]) -> list[ObjectName]:
        """Learn from the examples. They also say what kind of thing an object is, which is filled in."""
        return self.examples.teach(items) if any(item.examples for item in items) else list(items)

    @torch.no_grad()
    def detect(self, photos: list[Image.Image]) -> list[Detections]:
        with _alone_in_memory() if self.detector.device.type == "cpu" else nullcontext():
            detected = self.detector.detect(photos)
        return [found.clipped().best(_MOST_BOXES, _LEAST_BOX_SCORE) for found in detected]

    def candidates(
        self, photos: Sequence[Image.Image], detected: Sequence[Detections], asked: Sequence[ObjectName]
    ) -> list[list[Finding]]:
        """For each photo, all that any view suggests, however weakly. `teach` must have been called."""
        views = list(map(Views, photos, detected))
        named = [item for item in asked if not item.examples]
        sources = [self.examples.findings(views)] if len(named) < len(asked) else []
        if named:
            sources.append(self._by_name(views, named))
        if named and self.trusts_detector:
            by_name = {item.name.lower(): item for item in named}
            sources.append([_detected_names(detections, by_name) for detections in detected])
        findings: list[list[Finding]] = [[] for _ in photos]
        for source in sources:
            for of_photo, more in zip(findings, source, strict=True):
                of_photo += more
        return findings

    def choose(self, candidates: list[Finding]) -> list[Finding]:
        """One finding for each thing in the photo: those that are sure, then those worth showing as unsure."""
        ranked = sorted(filter(_is_worth_showing, candidates), key=_precedence)
        chosen: list[Finding] = []
        for finding in ranked:
            if not any(other.name == finding.name or self._is_same_thing(finding, other) for other in chosen):
                chosen.append(_located(finding, ranked))
        taught = [finding for finding in chosen if finding.matches[0].object.examples]
        named = [finding for finding in chosen if finding not in taught]
        return taught[:_MOST_TAUGHT] + named[: _MOST_JUDGED_NAMES if self.trusts_detector else _MOST_NAMES]

    def comparer(self, findings: Sequence[Finding]) -> Compare:
        """For revision: how near each name is to a draft's nouns, in meaning and in this photo."""
        views = {finding.name: finding.view for finding in findings if finding.view is not None}

        def compare(request: NameRequest, nouns: Sequence[str]) -> list[Affinity] | None:
            if (finder := self._word_model) is None:
                return None
            item = request.object
            similarities = finder.similarities(item.stands_for or item.look_for, nouns)
            if (view := views.get(item.name)) is None:
                return [Affinity(similarity) for similarity in similarities]
            fits = (finder.text_vectors(nouns) @ view).tolist()
            is_exact = item.examples or item.stands_for or not is_everyday_name(item)  # more so than any noun
            fit_of_name = 1.0 if is_exact else float(finder.text_vectors([item.look_for.lower()])[0] @ view)
            return [
                Affinity(similarity, fit, fit_of_name - fit) for similarity, fit in zip(similarities, fits, strict=True)
            ]

        return compare

    @cached_property
    def _word_model(self) -> ScoringFinder | None:
        try:
            self.finder.fetch()
        except DownloadError as error:
            warn(f"Names are placed by the captioner's likelihood alone. {error}")
            return None
        return self.finder if isinstance(self.finder, ScoringFinder) else None

    def _by_name(self, views: list[Views], items: list[ObjectName]) -> list[list[Finding]]:
        if type(self.finder) is ScoringFinder:
            # Among many near names, even the right one gets only part of the votes.
            is_shared = self.threshold is None and is_fine_grained_list(items)
            findings = self.finder.findings(views, items, _FINE_GRAINED_SHARE if is_shared else 1.0)
        else:
            by_query = {item.look_for.lower(): item for item in reversed(items)}
            photos, proposals = [photo.photo for photo in views], [photo.proposals for photo in views]
            findings = []
            for found in self.finder.find(photos, proposals, list(by_query)):
                boxes = as_findings(found.best(), by_query)
                findings.append([Finding.by_name(finding.matches, finding.box) for finding in boxes])
        return findings

    def _is_same_thing(self, finding: Finding, other: Finding) -> bool:
        """The same box; or one box in the other, with names of the same sort: a pug in a photo of a "boxer"."""
        if iou(finding.box, other.box) > SAME_BOX_IOU and finding.view is not None and other.view is not None:
            return True
        if shared_area(finding.box, other.box) < _INSIDE * min(area(finding.box), area(other.box)):
            return False
        first, second = finding.matches[0].object, other.matches[0].object
        if first.stands_for and first.common_noun == second.common_noun:
            return True
        finder = self._word_model
        return (
            finder is not None and finder.similarities(first.common_noun, [second.common_noun])[0] > _RIVAL_SIMILARITY
        )


def as_findings(found: Detections, objects: dict[str, ObjectName]) -> list[Finding]:
    """Boxes that someone else has named. `objects` are by lower-case name or query."""
    findings = []
    for name, score, box in zip(found.names, found.scores.tolist(), found.boxes, strict=True):
        findings.append(Finding([Match(objects.get(name.lower()) or ObjectName(name), score)], box))
    return findings


def _detected_names(detected: Detections, by_name: dict[str, ObjectName]) -> list[Finding]:
    findings = []
    sure = detected.best(None, SURE_DETECTION, _LEAST_DETECTED_AREA)
    for row in np.argsort(-sure.areas, kind="stable"):
        items = [by_name[name] for name in names_of_class(sure.names[row].lower()) if name in by_name]
        if items and not items[0].description and not is_general(sure.names[row]):
            findings.append(
                Finding.by_name([Match(items[0], float(sure.scores[row]))], sure.boxes[row], SURE_DETECTION)
            )
    return findings


def _located(finding: Finding, ranked: list[Finding]) -> Finding:
    """A name that fits the whole photo best is given the box in which it was found too, if that is no speck."""
    boxes = [other for other in ranked if other.name == finding.name and other.is_sure and other.view is not None]
    large = [other for other in boxes if _LEAST_LOCATED_AREA <= area(other.box) < 1]
    return (
        replace(finding, box=large[0].box, view=large[0].view, fits_whole=True)
        if large and area(finding.box) == 1
        else finding
    )


def _is_worth_showing(finding: Finding) -> bool:
    if finding.matches[0].object.examples:  # a cosine: half again as far from a perfect match as the threshold is
        return 1 - finding.score <= (1 - finding.threshold) * 1.5
    return finding.score >= _UNSURE_FROM * finding.threshold


def _precedence(finding: Finding) -> tuple[bool, bool, bool, float]:
    """Sure before unsure; examples say more than names, and names more than the detector's few classes."""
    is_taught, is_detected = bool(finding.matches[0].object.examples), finding.view is None
    return finding.score < finding.threshold, not is_taught, is_detected, -finding.rank
