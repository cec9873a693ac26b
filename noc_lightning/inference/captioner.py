"""`Captioner`: photos and names in, captions out, with a pretrained model or with a checkpoint."""

import operator
import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import torch
from PIL import Image

from noc_lightning.base.caption import Caption
from noc_lightning.core.ahead import batches_ahead
from noc_lightning.core.defaults import DEFAULT_FINDER, DEFAULT_MODEL
from noc_lightning.core.errors import CheckpointError, InputError
from noc_lightning.core.limits import MAX_CONSTRAINTS
from noc_lightning.core.messages import progress, warn
from noc_lightning.core.runtime import best_device, check_device
from noc_lightning.core.specs import build
from noc_lightning.data.batch import Batch
from noc_lightning.data.formats.names import Names, read_names
from noc_lightning.data.records import Record
from noc_lightning.files.text import PathLike
from noc_lightning.inference.name_requests import requests_for
from noc_lightning.inference.naming import Naming, as_findings
from noc_lightning.inference.requests import read_requests
from noc_lightning.inference.result import Result
from noc_lightning.revision.by_likelihood import add_unplaced, revise
from noc_lightning.revision.placement_trace import PlacementTrace
from noc_lightning.text.names import NameRequest, ObjectName
from noc_lightning.vision.detections import WHOLE_PHOTO, Detections
from noc_lightning.vision.finders import Finder
from noc_lightning.vision.finders.finding import Finding
from noc_lightning.vision.photos import PhotoLike, is_one_photo, load_photo
from noc_lightning.vision.pipeline import VisionPipeline
from noc_lightning.vlm.captioner import PretrainedCaptioner
from noc_lightning.vlm.model import Precision, PretrainedModel

if TYPE_CHECKING:  # Lightning takes seconds to import, and a pretrained model does without it
    from noc_lightning.base.module import CaptioningModule

Known = Detections | Sequence[str]
"""What a photo is known to show: boxes, or just names."""


class Captioner:
    """Captions photos, and names objects that its model was never trained on. Threads may share one, and take turns.

    Examples:
        >>> captioner = Captioner.from_pretrained()
        >>> captioner("zoo.jpg", objects="okapi,french horn").text
    """

    def __init__(
        self,
        module: "CaptioningModule | PretrainedCaptioner",
        finder: str | Finder = DEFAULT_FINDER,
        threshold: float | None = None,
        batch_size: int = 8,
    ) -> None:
        if as_pretrained := getattr(module, "as_pretrained", None):
            module = as_pretrained()
        self.module: Any = module
        self.batch_size, self._lock = batch_size, threading.RLock()
        self._lesson: list[object] = []
        self.is_pretrained = isinstance(module, PretrainedCaptioner)
        if isinstance(module, PretrainedCaptioner):
            self.naming = Naming.for_pretrained(finder, threshold, module.device)
        else:
            settings = {name: value for name, value in module.eval().vision.items() if name != "region_features"}
            self.vision = VisionPipeline(**build(settings)).to(module.device)
            self.naming = Naming(finder, threshold, self.vision.detector, trusts_detector=False)

    @classmethod
    def from_pretrained(
        cls,
        name: PathLike = DEFAULT_MODEL,
        *,
        prompt: str | None = None,
        device: torch.device | str | None = None,
        finder: str | Finder = DEFAULT_FINDER,
        threshold: float | None = None,
        batch_size: int = 8,
        beam_size: int = 1,
        revision: str | None = None,
        trust_remote_code: bool = False,
        precision: Precision | None = None,
    ) -> "Captioner":
        """With any image-to-text model of transformers, and no training.

        Args:
            name: The model's name on the hub, or its folder.
            prompt: The instruction; by default one that suits the model's family.
            device: By default a GPU if there is one.
            finder: The model that looks for `objects`: a CLIP-family model or OWLv2, by hub name or folder.
            threshold: The least score of an object that is found by its name; by default the finder's own.
            revision: A commit on the hub. The default model's is pinned.
            trust_remote_code: Run the Python code that the model's repository ships.
            precision: Of the captioning model; by default `32` on a CPU, and half precision on a GPU.
        """
        check_device(device := device or best_device())
        if min(batch_size, beam_size) < 1:
            raise InputError("batch_size and beam_size must be 1 or more.")
        model = PretrainedModel(os.fspath(name), prompt, revision, trust_remote_code).to(device)
        model.precision = precision
        model.fetch()
        return cls(PretrainedCaptioner(model, beam_size), finder, threshold, batch_size)

    @classmethod
    def load(
        cls,
        checkpoint: PathLike,
        device: torch.device | str | None = None,
        finder: str | Finder = DEFAULT_FINDER,
        threshold: float | None = None,
        batch_size: int = 8,
        explain: bool = True,
        trust_classes: bool = False,
        precision: Precision | None = None,
        **overrides: Any,
    ) -> "Captioner":
        """With a CRN, a P2C or a tuned pretrained model. It needs only this, and the frozen models that it names.

        Args:
            checkpoint: A checkpoint, a run's folder, a folder from `lightning export`, or such a one's name on the hub.
            device: As for `from_pretrained`, and so are `finder` and `threshold`.
            explain: Complete each trace, which for P2C takes a second search.
            trust_classes: Allow the import of classes from outside this package that the checkpoint names.
            precision: For a tuned pretrained model, as for `from_pretrained`.
            overrides: Module arguments to change, such as `beam_size=5`.
        """
        from noc_lightning.base.checkpoint import check_trust
        from noc_lightning.base.module import CaptioningModule
        from noc_lightning.vlm.module import VLMModule

        device = device or best_device()
        module = CaptioningModule.load_saved(checkpoint, device, trust_classes, overrides, to_train=False)
        if isinstance(module, VLMModule):
            module.writer.model.precision = precision
            return cls(module.as_pretrained(for_good=True), finder, threshold, batch_size)
        if precision:
            warn("precision has no effect: it is for a pretrained model.")
        if not trust_classes:
            check_trust(checkpoint, module.vision)
        if module.vision["region_features"]:
            raise CheckpointError(
                checkpoint, "was trained on ready region features, which cannot be computed for a new photo."
            )
        module.explains = explain
        return cls(module, finder, threshold, batch_size)

    @property
    def finder(self) -> Finder:
        return self.naming.finder

    @finder.setter
    def finder(self, finder: Finder) -> None:
        self.naming = Naming(finder, None, self.naming.detector, self.naming.trusts_detector)

    @overload
    def __call__(  # type: ignore[overload-overlap]  # a path is a sequence of paths too
        self, photos: PhotoLike, objects: Names = (), must_mention: Names = (), detections: Known | None = None
    ) -> Result: ...

    @overload
    def __call__(
        self,
        photos: Sequence[PhotoLike],
        objects: Names = (),
        must_mention: Names = (),
        detections: Sequence[Known] | None = None,
    ) -> list[Result]: ...

    @overload
    def __call__(
        self,
        photos: Sequence[PhotoLike],
        objects: Names = (),
        must_mention: Names = (),
        detections: Sequence[Known] | None = None,
        *,
        return_errors: Literal[True],
    ) -> list[Result | InputError]: ...

    def __call__(
        self,
        photos: Any,
        objects: Names = (),
        must_mention: Names = (),
        detections: Any = None,
        *,
        return_errors: bool = False,
    ) -> Any:
        """A result for a path, bytes, an open file, a PIL image or an array; a list of results for a list of them.

        Args:
            objects: What to look for, and to mention where it is found: "okapi,french horn", a list, a names file, a
                folder of example photos, `open-images` or `imagenet`.
            must_mention: Names to mention whether they are found or not.
            detections: What each photo is known to show. It takes the place of looking.
            return_errors: A photo that cannot be read gets its error in place of its result, and fails no other.
        """
        if is_one_photo(photos):
            known = None if detections is None else [detections]
            return self._caption_all([photos], objects, must_mention, known, return_errors)[0]
        return self._caption_all(list(photos), objects, must_mention, detections, return_errors)

    def _caption_all(
        self,
        photos: list[PhotoLike],
        objects: Names,
        must_mention: Names,
        detections: Sequence[Known] | None,
        return_errors: bool,
    ) -> list[Result | InputError]:
        asked, required = self._read_requests(objects, must_mention)
        if detections is not None and len(detections) != len(photos):
            raise InputError(f"There are {len(photos)} photos, but detections for {len(detections)}.")

        def load(row: int) -> Image.Image | InputError:
            try:
                return load_photo(photos[row])
            except InputError as error:
                if not return_errors:
                    raise
                return error

        results: dict[int, Result | InputError] = {}
        with progress(len(photos), "Captioning", "photo", shown=len(photos) > 2 * self.batch_size) as bar:
            for batch in batches_ahead(load, range(len(photos)), self.batch_size):
                results |= {row: error for row, error in batch.items() if isinstance(error, InputError)}
                if loaded := {row: photo for row, photo in batch.items() if isinstance(photo, Image.Image)}:
                    files = [_file_of(photos[row]) for row in loaded]
                    known = None if detections is None else [_as_detections(detections[row]) for row in loaded]
                    captioned = self.caption_loaded(list(loaded.values()), files, asked, required, known)
                    results.update(zip(loaded, captioned, strict=True))
                bar.update(len(results) - bar.n)
        return [results[row] for row in range(len(photos))]

    def revise(
        self,
        photo: PhotoLike,
        text: str,
        objects: Names = (),
        must_mention: Names = (),
        detections: Known | None = None,
    ) -> Result:
        """Put names into a caption that was written elsewhere, and change nothing else.

        A found name for which the text has no place is left out, and one in `must_mention` is added at the end.
        """
        known = None if detections is None else [_as_detections(detections)]
        asked, required = self._read_requests(objects, must_mention)
        return self.caption_loaded([load_photo(photo)], [_file_of(photo)], asked, required, known, [text])[0]

    @staticmethod
    def read_wishes(objects: Names, must_mention: Names) -> tuple[list[ObjectName], list[ObjectName]]:
        """The objects to look for and those to force, for `caption_loaded`."""
        return read_requests(objects, must_mention)

    @torch.no_grad()
    def caption_loaded(
        self,
        photos: list[Image.Image],
        files: Sequence[str | None],
        asked: Sequence[ObjectName],
        required: Sequence[ObjectName],
        known: Sequence[Detections] | None,
        texts: Sequence[str] | None = None,
    ) -> list[Result]:
        """One batch of photos from `load_photo`. With `texts`, these are revised and no caption is written."""
        with self._lock:
            # 1. Find the objects.
            asked, required = self._taught(asked, required)
            features = None if self.is_pretrained or texts is not None else self.vision(photos, known)
            if features is not None:
                detected = [photo.detections for photo in features]
            else:
                detected = list(known or (self.naming.detect(photos) if asked else [Detections()] * len(photos)))
            if known is not None:
                findings = [self._known_objects(detections, asked, texts is None) for detections in detected]
            else:
                findings = list(map(self.naming.choose, self.naming.candidates(photos, detected, asked)))
            looked_for = asked if known is None else ()
            requests = [requests_for(*photo, required, looked_for) for photo in zip(findings, detected, strict=True)]

            # 2. Write, or revise.
            if features is not None:
                batch = Batch.of([Record(row, file or "") for row, file in enumerate(files)], features)
                captions = self.module.caption(batch.to(self.module.device), requests)
            else:
                captions = self._by_revision(photos, texts, requests, findings, detected)
            return list(map(Result.with_photo, captions, photos, files, findings))

    def _taught(
        self, asked: Sequence[ObjectName], required: Sequence[ObjectName]
    ) -> tuple[list[ObjectName], list[ObjectName]]:
        """Teaching reads every example's file. The batches of one call bring the very same list, and need it once."""
        given = [self.naming, asked, *asked, *required]
        if len(given) != len(self._lesson) or not all(map(operator.is_, given, self._lesson)):
            self._lesson = []
            self._objects, self._lesson = self.naming.teach([*asked, *required]), given
        return self._objects[: len(asked)], self._objects[len(asked) :]

    def _read_requests(self, objects: Names, must_mention: Names) -> tuple[list[ObjectName], list[ObjectName]]:
        finder = self.naming.finder_or_name
        return read_requests(objects, must_mention, finder if isinstance(finder, str) else None)

    def _known_objects(self, detections: Detections, asked: Sequence[ObjectName], writes: bool) -> list[Finding]:
        """CRN and P2C see the classes that they were trained with as detections, and need no request for those."""
        objects = {item.name.lower(): item for item in asked}
        usual = self.module.learned.classes if writes and not self.is_pretrained else ()
        rows = [row for row, name in enumerate(detections.names) if name.lower() in objects or name not in usual]
        return as_findings(detections.take(rows).distinct().best(MAX_CONSTRAINTS), objects)

    def _by_revision(
        self,
        photos: list[Image.Image],
        texts: Sequence[str] | None,
        requests: list[list[NameRequest]],
        findings: list[list[Finding]],
        detected: list[Detections],
    ) -> list[Caption]:
        compares = list(map(self.naming.comparer, findings))
        if texts is None:
            written = self.module.write(photos, requests, compares)
        else:
            judge = self.module.judge(photos) if self.is_pretrained else None
            revised = revise(texts, requests, compares, judge, adds=False)
            for result in revised:
                add_unplaced(result)
            written = [(new.text, PlacementTrace(old, new.placements)) for old, new in zip(texts, revised, strict=True)]
        photo_parts = zip(written, detected, requests, strict=True)
        return [Caption.of(text, trace, boxes, names, None) for (text, trace), boxes, names in photo_parts]


def _file_of(photo: PhotoLike) -> str | None:
    return os.fspath(photo) if isinstance(photo, str | os.PathLike) else None


def _as_detections(known: Known) -> Detections:
    if isinstance(known, Detections):
        return known
    names = [item.name for item in read_names(known)]
    return Detections(names, [1.0] * len(names), [WHOLE_PHOTO] * len(names))
