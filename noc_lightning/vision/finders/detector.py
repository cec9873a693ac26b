"""A finder in the place of a detector."""

from functools import cached_property
from typing import Any

from PIL import Image

from noc_lightning.core.errors import InputError
from noc_lightning.core.frozen import fetching
from noc_lightning.text.catalog import built_in_list, is_too_broad
from noc_lightning.vision.detections import Detections
from noc_lightning.vision.detectors import Detector
from noc_lightning.vision.finders.base import Finder
from noc_lightning.vision.finders.by_boxes import OwlFinder
from noc_lightning.vision.finders.by_name import ScoringFinder
from noc_lightning.vision.image_text import TransformersClip


def finder_named(name: str, threshold: float | None = None) -> Finder:
    """The kind of finder that fits the model."""
    from transformers import AutoConfig

    with fetching(name):
        kind = AutoConfig.from_pretrained(name, trust_remote_code=False).model_type
    settings: dict[str, Any] = {} if threshold is None else {"threshold": threshold}
    return (
        OwlFinder(name, **settings)
        if kind in ("owlv2", "owlvit")
        else ScoringFinder(TransformersClip(name), **settings)
    )


class OpenVocabularyDetector(Detector):
    """A detector for any list of classes, such as the 600 that the nocaps recipes need tags for.

    Args:
        name: OWLv2, or a CLIP-family model.
        classes: `open-images`, `imagenet`, `coco`, or your own names.
        threshold: The least score of a found object; by default the finder's own.
        proposals: A detector whose boxes are kept, and that a CLIP-family model also looks at.
    """

    def __init__(
        self,
        name: str = "google/owlv2-base-patch16-ensemble",
        classes: str | list[str] = "open-images",
        threshold: float | None = None,
        proposals: Detector | None = None,
    ) -> None:
        self.name, self.threshold, self.proposals = name, threshold, proposals
        self._queries = built_in_list(classes) if isinstance(classes, str) else classes
        if not self._queries:
            raise InputError(f"classes must be open-images, imagenet, coco or a list of names, not {classes!r}.")

    @property
    def class_names(self) -> list[str]:
        return list(dict.fromkeys([*(self._queries or ()), *(self.proposals.class_names if self.proposals else ())]))

    @cached_property
    def _finder(self) -> Finder:
        return finder_named(self.name, self.threshold)

    def fetch(self) -> None:
        self._finder.fetch()
        if self.proposals:
            self.proposals.fetch()

    def detect(self, photos: list[Image.Image]) -> list[Detections]:
        boxes = self.proposals.to(self.device).detect(photos) if self.proposals else [Detections() for _ in photos]
        queries = [
            name for name in self._queries or () if isinstance(self._finder, OwlFinder) or not is_too_broad(name)
        ]
        found = self._finder.to(self.device).find(photos, [proposed.clipped() for proposed in boxes], queries)
        return [named + proposed for named, proposed in zip(found, boxes, strict=True)]
