"""A finder in the place of a detector."""

from functools import cached_property

from PIL import Image

from noc_lightning.core import InputError
from noc_lightning.finding.by_boxes import OwlFinder
from noc_lightning.finding.by_name import ScoringFinder
from noc_lightning.finding.finder import Finder, Queries
from noc_lightning.finding.views import Views
from noc_lightning.networks.detectors import Detector
from noc_lightning.networks.hub import from_hub
from noc_lightning.networks.image_text import TransformersClip
from noc_lightning.photos.detections import Detections
from noc_lightning.text.catalog import built_in_list, is_too_broad


def finder_named(name: str) -> Finder:
    """The kind of finder that fits the model."""
    kind = from_hub("AutoConfig", name).model_type
    return OwlFinder(name) if kind in ("owlv2", "owlvit") else ScoringFinder(TransformersClip(name))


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
        self._classes = built_in_list(classes) if isinstance(classes, str) else classes
        if not self._classes:
            raise InputError(f"classes must be open-images, imagenet, coco or a list of names, not {classes!r}.")

    @property
    def class_names(self) -> list[str]:
        return list(dict.fromkeys([*(self._classes or ()), *(self.proposals.class_names if self.proposals else ())]))

    @cached_property
    def _finder(self) -> Finder:
        return finder_named(self.name)

    def fetch(self) -> None:
        self._finder.fetch()
        if self.proposals:
            self.proposals.fetch()

    def detect(self, photos: list[Image.Image]) -> list[Detections]:
        boxes = self.proposals.to(self.device).detect(photos) if self.proposals else [Detections() for _ in photos]
        views = [Views(photo, proposed.clipped()) for photo, proposed in zip(photos, boxes, strict=True)]
        found = self._finder.to(self.device).detect(views, self._queries)
        return [named + proposed for named, proposed in zip(found, boxes, strict=True)]

    @cached_property
    def _queries(self) -> Queries:
        """Where classes compete for a view's votes, a broad one would take those of the specific ones under it."""
        classes_compete = self._finder.name_vectors is not None
        names = [name for name in self._classes or () if not (classes_compete and is_too_broad(name))]
        return self._finder.prepare(names, self.threshold)
