"""The step of finding: looking for the user's objects in every way that applies."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress

from noc_lightning.core import DEFAULT_DETECTOR, DEFAULT_FINDER, DEFAULT_MATCHER, DownloadError, InputError, warn
from noc_lightning.files.memory import Memory
from noc_lightning.files.text import PathLike
from noc_lightning.finding import choosing
from noc_lightning.finding.by_detection import known_objects, sure_detections
from noc_lightning.finding.by_example import TaughtObjects
from noc_lightning.finding.by_name import ScoringFinder
from noc_lightning.finding.by_tags import with_tags
from noc_lightning.finding.example_vectors import ExampleVectors
from noc_lightning.finding.finder import Finder, is_fine_grained
from noc_lightning.finding.findings import Finding, Found
from noc_lightning.finding.name_vectors import NameVectors
from noc_lightning.finding.open_vocabulary import finder_named
from noc_lightning.finding.prepared import Look, NeedsBoxes, PreparedNames, for_all
from noc_lightning.finding.proposer import Proposer
from noc_lightning.finding.settings import FINDING
from noc_lightning.finding.sight import Sight
from noc_lightning.finding.views import Views
from noc_lightning.names.object_name import ObjectName, name_key
from noc_lightning.networks.detectors import Detector, TransformersDetector
from noc_lightning.networks.devices import Device, Precision, precision_for, usable_device
from noc_lightning.networks.frozen import Frozen
from noc_lightning.networks.hub import is_cached
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.networks.patches import PatchEncoder
from noc_lightning.photos.detections import WHOLE_PHOTO, Detections
from noc_lightning.photos.photo import Photo
from noc_lightning.text.catalog import COCO_CLASSES, names_of_class

FinderLike = PathLike | ImageTextModel | Finder
DetectorLike = PathLike | Detector


class ObjectFinder:
    """Each of its models is loaded when it is first needed. `Captioner` documents the arguments.

    Args:
        trained_with: The boxes of a drafter that reads them. It names its detections by itself, so they do not count
            as findings, and its captions have less room for others.
        learned: The drafter's `learned_names`.
    """

    def __init__(
        self,
        finder: FinderLike = DEFAULT_FINDER,
        detector: DetectorLike | None = None,
        threshold: float | None = None,
        device: Device | None = None,
        trained_with: Proposer | None = None,
        matcher: PathLike = DEFAULT_MATCHER,
        precision: Precision | None = None,
        learned: Sequence[ObjectName] = (),
    ) -> None:
        self._learned = learned
        self.device, self.threshold, self._precision = usable_device(device), threshold, precision
        self._given_finder = ScoringFinder(finder) if isinstance(finder, ImageTextModel) else finder
        self.name = self._given_finder.name if isinstance(self._given_finder, Finder) else os.fspath(self._given_finder)

        detector = detector or (trained_with.detector if trained_with else DEFAULT_DETECTOR)
        self._has_default_models = (finder, detector, trained_with) == (DEFAULT_FINDER, DEFAULT_DETECTOR, None)
        if not isinstance(detector, Detector):
            detector = TransformersDetector(name := os.fspath(detector), FINDING.detector_side)
            self._set_precision(detector, name)
        detector.to(self.device)
        self.proposer = replace(trained_with, detector=detector) if trained_with else Proposer(detector)
        self._counts_detections = trained_with is None
        self.matcher = PatchEncoder(os.fspath(matcher)).to(self.device)
        self._set_precision(self.matcher, os.fspath(matcher))
        self._memory: Memory | None = None

    def _set_precision(self, model: Frozen, name: str) -> None:
        """Of a model that was given by its name. One that was given as an object keeps its own."""
        model.precision = precision_for(name, self.device, self._precision)

    def keep_in(self, memory: Memory) -> None:
        """Have the models keep what they make of each photo. Call it before the first use."""
        self._memory = self.matcher.memory = self.proposer.detector.memory = memory

    @cached_property
    def finder(self) -> Finder:
        if not isinstance(finder := self._given_finder, Finder):
            finder = finder_named(self.name)
            self._set_precision(finder.name_vectors.model if finder.name_vectors else finder, self.name)
        finder.to(self.device).fetch()
        if finder.name_vectors:
            finder.name_vectors.model.memory = self._memory
        return finder

    def prepare(
        self, wanted: Sequence[ObjectName], required: Sequence[ObjectName] = (), will_look: bool = True
    ) -> PreparedNames:
        """Load the models, and encode the names and the examples.

        Args:
            will_look: False if the user says what each photo shows. Examples then only tell an object's kind.
        """
        asked = {name_key(item.name) for item in (*wanted, *required)}
        unasked = [item for item in self._learned if name_key(item.name) not in asked]
        return replace(self._prepare([*wanted, *unasked], required, will_look), learned=self._learned, unasked=unasked)

    def _prepare(self, wanted: Sequence[ObjectName], required: Sequence[ObjectName], will_look: bool) -> PreparedNames:
        named = [item for item in wanted if not item.examples] if will_look else []
        may_skip_boxes = self._may_skip_boxes(named)
        if named and not (may_skip_boxes and is_cached(DEFAULT_DETECTOR)):
            self.proposer.detector.fetch()
        looks: list[Look] = []
        if with_examples := [item for item in (*wanted, *required) if item.examples]:
            taught = self._teach(with_examples)
            completed = {item.name: item for item in taught.objects}
            wanted, required = ([completed.get(item.name, item) for item in items] for items in (wanted, required))
            if will_look and any(item.examples for item in wanted):
                self.matcher.fetch()
                looks.append(taught.findings)
        if not named:
            return PreparedNames(wanted, required, looks)
        by_name, needs_boxes = self._looks_by_name(named, may_skip_boxes)
        return PreparedNames(wanted, required, looks + by_name, needs_boxes)

    def find(
        self, photos: Sequence[Photo], names: PreparedNames, classes: Collection[str] | None = None
    ) -> list[Found]:
        """What each photo shows. `classes` are those of a drafter that reads detections, which it then always gets."""
        if known := [photo.known for photo in photos if photo.known is not None]:  # of all photos, or of none
            detected = known if classes is None else list(map(self.proposer.kept, known))
            findings = [known_objects(boxes, names.by_name, classes or ()) for boxes in detected]
            views = [Views(photo.image, boxes) for photo, boxes in zip(photos, detected, strict=True)]
        else:
            views = self.views(photos, names.needs_boxes if classes is None else for_all)
            findings = list(map(self.choose, self.candidates(views, names)))
        found = []
        for photo, seen, looked_for in zip(photos, views, findings, strict=True):
            of_photo = with_tags(looked_for, photo, names, lambda: self.name_vectors)
            to_name = choosing.to_name(of_photo, seen.proposals, names, was_looked_for=not known)
            found.append(Found(seen.proposals, of_photo, to_name, seen.vectors.get(tuple(WHOLE_PHOTO))))
        return found

    def views(self, photos: Sequence[Photo], needs_boxes: NeedsBoxes) -> list[Views]:
        views = [Views(photo.image, Detections()) for photo in photos]
        if with_boxes := list(compress(views, needs_boxes(views))):
            for photo, proposals in zip(with_boxes, self.proposer([photo.image for photo in with_boxes]), strict=True):
                photo.proposals = proposals
        return views

    def candidates(self, photos: Sequence[Views], names: PreparedNames) -> list[list[Finding]]:
        """For each photo, all that any view suggests, however weakly."""
        candidates: list[list[Finding]] = [[] for _ in photos]
        for look in names.looks:
            for of_photo, more in zip(candidates, look(photos), strict=True):
                of_photo.extend(more)
        return candidates

    def choose(self, candidates: Sequence[Finding]) -> list[Finding]:
        most_named = FINDING.most_named if self._counts_detections else FINDING.most_named_beside_detections
        return choosing.choose(candidates, most_named, self._are_rivals)

    def sight(self, photo: Photo, finding: Finding) -> Sight | None:
        """For revision. None if there is no model to tell."""
        return Sight(self.name_vectors, finding, photo.image) if self.name_vectors else None

    def _teach(self, items: Sequence[ObjectName]) -> TaughtObjects:
        if (name_vectors := self.finder.name_vectors) is None:
            raise InputError("Example photos need a CLIP-family model as the finder, such as the default one.")
        return TaughtObjects(items, ExampleVectors(name_vectors.model, self.matcher), name_vectors)

    def _may_skip_boxes(self, items: Sequence[ObjectName]) -> bool:
        """With the models for which that was tuned. The detector finds its own classes even where they are small."""
        own_classes = {name for stated in COCO_CLASSES.values() for name in names_of_class(stated)}
        return self._has_default_models and own_classes.isdisjoint(item.name.lower() for item in items)

    def _looks_by_name(self, items: Sequence[ObjectName], may_skip_boxes: bool) -> tuple[list[Look], NeedsBoxes]:
        by_query: dict[str, list[ObjectName]] = {}
        for item in items:
            by_query.setdefault(item.look_for.lower(), []).append(item)
        queries = self.finder.prepare(list(by_query), self.threshold, is_fine_grained(items))
        looks: list[Look] = [partial(self.finder.findings, queries=queries, objects=list(by_query.values()))]
        if self._counts_detections:
            looks.append(partial(sure_detections, objects={item.name.lower(): item for item in items}))
        if may_skip_boxes and isinstance(self.finder, ScoringFinder):
            return looks, partial(self.finder.leaves_open, queries=queries)
        return looks, for_all

    def _are_rivals(self, first: str, second: str) -> bool:
        vectors = self.name_vectors
        return vectors is not None and vectors.similarities(first, [second])[0] > FINDING.rival_similarity

    @cached_property
    def name_vectors(self) -> NameVectors | None:
        """None if the finder has none, or cannot be had: a given name can be placed and a caption checked without."""
        try:
            return self.finder.name_vectors
        except DownloadError as error:
            warn(f"Names are placed, and captions checked, by the captioner alone. {error}")
            return None
