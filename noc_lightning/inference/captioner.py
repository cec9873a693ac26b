"""`Captioner`: a checkpoint as a function from photos to captions."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import torch
from PIL import Image

from noc_lightning.base.caption import Caption
from noc_lightning.base.checkpoint import check_trust
from noc_lightning.base.module import CaptioningModule
from noc_lightning.core.defaults import DEFAULT_FINDER
from noc_lightning.core.errors import CheckpointError, InputError
from noc_lightning.core.limits import MAX_CONSTRAINTS
from noc_lightning.core.runtime import best_device
from noc_lightning.core.specs import build
from noc_lightning.data.batch import Batch
from noc_lightning.data.formats.names import Names, read_names
from noc_lightning.data.records import Record
from noc_lightning.files.text import PathLike
from noc_lightning.inference.report import Entry, render_entry
from noc_lightning.text.catalog import built_in_list, is_too_broad
from noc_lightning.text.names import NameRequest, ObjectName
from noc_lightning.vision.detections import WHOLE_PHOTO, Detections
from noc_lightning.vision.finders import Finder, finder_named
from noc_lightning.vision.photos import PhotoLike, load_photo
from noc_lightning.vision.pipeline import VisionPipeline

Known = Detections | Sequence[str]
"""What a photo is known to show: boxes, or just names."""

_MOST_FOUND = 2
_SAME_BOX_IOU = 0.5
_KEPT_PHOTO_SIDE = 512


@dataclass(repr=False)
class Result(Caption):
    """A caption with a small copy of its photo. In a notebook it shows itself as in a report.

    Attributes:
        found: The boxes in which the user's objects were found.
    """

    photo: Image.Image
    file: str | None
    found: Detections

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Result({self.text!r})"

    def _repr_html_(self) -> str:
        return render_entry(self.entry())

    def entry(self) -> Entry:
        return Entry(self.file or "", self.photo, self, self.found)


class Captioner:
    """Captions photos with a trained CRN or P2C, and can name objects that it was never trained on.

    >>> captioner = Captioner.load("best.ckpt")
    >>> captioner("zoo.jpg", objects="okapi,french horn").text
    """

    def __init__(
        self,
        module: CaptioningModule,
        finder: str | Finder = DEFAULT_FINDER,
        threshold: float | None = None,
        batch_size: int = 8,
    ) -> None:
        self.module, self.batch_size = module.eval(), batch_size
        settings = {name: value for name, value in module.vision.items() if name != "region_features"}
        self.vision = VisionPipeline(**build(settings)).to(module.device)
        self._finder, self._threshold = finder, threshold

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
        **overrides: Any,
    ) -> "Captioner":
        """Needs only the checkpoint, and the frozen models that it names.

        Args:
            device: By default a GPU if there is one.
            finder: The model that looks for `objects`: a CLIP-family model or OWLv2, by hub name or folder.
            threshold: The least score of a found object; by default the finder's own.
            explain: Complete each trace, which for P2C takes a second search.
            trust_classes: Allow the import of classes from outside this package that the checkpoint names.
            overrides: Module arguments to change, such as `beam_size=5`.
        """
        module = CaptioningModule.load_saved(checkpoint, device or best_device(), trust_classes, overrides, False)
        if not trust_classes:
            check_trust(checkpoint, module.vision)
        if module.vision["region_features"]:
            raise CheckpointError(
                checkpoint, "was trained on ready region features, which cannot be computed for a new photo."
            )
        module.explains = explain
        return cls(module, finder, threshold, batch_size)

    @cached_property
    def finder(self) -> Finder:
        finder = finder_named(self._finder, self._threshold) if isinstance(self._finder, str) else self._finder
        return finder.to(self.module.device)

    @overload
    def __call__(
        self, photos: PhotoLike, objects: Names = (), must_mention: Names = (), detections: Known | None = None
    ) -> Result: ...

    @overload
    def __call__(
        self,
        photos: list[PhotoLike],
        objects: Names = (),
        must_mention: Names = (),
        detections: Sequence[Known] | None = None,
    ) -> list[Result]: ...

    def __call__(
        self, photos: Any, objects: Names = (), must_mention: Names = (), detections: Any = None
    ) -> Result | list[Result]:
        """A result for a path, PIL image or array; a list of results for a list of them.

        Args:
            objects: Names to look for and to mention where they are found: "okapi,french horn", a list, a names file,
                `open-images` or `imagenet`.
            must_mention: Names to mention whether they are found or not.
            detections: What each photo is known to show. It takes the place of detector and finder.
        """
        if isinstance(photos, str | os.PathLike | Image.Image) or hasattr(photos, "__array__"):
            return self([photos], objects, must_mention, None if detections is None else [detections])[0]
        photos, (asked, required) = list(photos), self.read_requests(objects, must_mention)
        if detections is not None and len(detections) != len(photos):
            raise InputError(f"There are {len(photos)} photos, but detections for {len(detections)}.")
        results = []
        for start in range(0, len(photos), self.batch_size):
            chunk = slice(start, start + self.batch_size)
            files = [os.fspath(photo) if isinstance(photo, str | os.PathLike) else None for photo in photos[chunk]]
            known = None if detections is None else [_as_detections(each) for each in detections[chunk]]
            results += self.caption_loaded(
                [load_photo(photo) for photo in photos[chunk]], files, asked, required, known
            )
        return results

    @staticmethod
    def read_requests(objects: Names, must_mention: Names) -> tuple[list[ObjectName], list[ObjectName]]:
        """The objects to look for, and those to force; a forced name keeps what `objects` says about it."""
        asked = read_names(objects)
        if isinstance(objects, str) and built_in_list(objects):
            asked = [item for item in asked if not is_too_broad(item.name)]
        described = {item.name.lower(): item for item in asked}
        required = [described.get(item.name.lower(), item) for item in read_names(must_mention)]
        if len(required) > MAX_CONSTRAINTS:
            raise InputError(f"At most {MAX_CONSTRAINTS} objects can be forced into a caption, not {len(required)}.")
        return [item for item in asked if item not in required], required

    read_wishes = read_requests  # its name in release 0.1

    @torch.no_grad()
    def caption_loaded(
        self,
        photos: list[Image.Image],
        files: Sequence[str | None],
        asked: Sequence[ObjectName],
        required: Sequence[ObjectName],
        known: Sequence[Detections] | None,
    ) -> list[Result]:
        """One batch of photos from `load_photo`."""
        features = self.vision(photos, known)
        detected = [each.detections for each in features]
        if known is not None:
            objects = {item.name.lower(): item for item in asked}
            new = [
                [
                    row
                    for row, name in enumerate(each.names)
                    if name.lower() in objects or name not in self.module.learned.classes
                ]
                for each in detected
            ]
            found = [each.take(rows).distinct() for each, rows in zip(detected, new, strict=True)]
        else:
            objects = {item.look_for.lower(): item for item in reversed(asked)}
            found = self.finder.find(photos, detected, list(objects)) if asked else [Detections()] * len(photos)
            found = [each.distinct().best(_MOST_FOUND) for each in found]
        items = [[objects.get(name.lower()) or ObjectName(name) for name in each.names] for each in found]
        wanted = [list(_requests(*each, required)) for each in zip(items, found, detected, strict=True)]
        batch = Batch.of([Record(row, file or "") for row, file in enumerate(files)], features).to(self.module.device)
        return [
            Result(
                **vars(caption),
                photo=_small(photo),
                file=file,
                found=Detections([item.name for item in named], each.scores, each.boxes),
            )
            for caption, photo, file, each, named in zip(
                self.module.caption(batch, wanted), photos, files, found, items, strict=True
            )
        ]


def _requests(
    items: list[ObjectName], found: Detections, detected: Detections, required: Sequence[ObjectName]
) -> Iterable[NameRequest]:
    from torchvision.ops import box_iou

    yield from (NameRequest(item, 1.0, required=True) for item in required)
    overlaps = box_iou(torch.tensor(found.boxes), torch.tensor(detected.boxes)).tolist()
    for item, score, each in zip(items, found.scores.tolist(), overlaps, strict=True):
        if all(item.name.lower() != other.name.lower() for other in required):
            same = (
                name
                for name, overlap in zip(detected.names, each, strict=True)
                if overlap > _SAME_BOX_IOU and not is_too_broad(name)
            )
            yield NameRequest(item, score, detected_as=next(same, None))


def _as_detections(known: Known) -> Detections:
    if isinstance(known, Detections):
        return known
    names = [item.name for item in read_names(known)]
    return Detections(names, [1.0] * len(names), [WHOLE_PHOTO] * len(names))


def _small(photo: Image.Image) -> Image.Image:
    small = photo.copy()
    small.thumbnail((_KEPT_PHOTO_SIDE, _KEPT_PHOTO_SIDE))
    return small
