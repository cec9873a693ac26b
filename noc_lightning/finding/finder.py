"""What a finder of names is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from noc_lightning.finding.findings import Finding
from noc_lightning.finding.name_vectors import NameVectors
from noc_lightning.finding.settings import FINDING
from noc_lightning.finding.views import Views
from noc_lightning.names.object_name import ObjectName
from noc_lightning.networks.frozen import Frozen
from noc_lightning.photos.detections import Detections
from noc_lightning.text.catalog import everyday_classes


@dataclass(frozen=True)
class Queries:
    """What a finder is to look for, ready for any number of photos.

    Attributes:
        texts: One for each query.
        vectors: What the finder's `encode` made of them.
        threshold: The least score of a found object; None for the finder's own.
        are_fine_grained: See `is_fine_grained`.
    """

    texts: Sequence[str]
    vectors: Tensor | None
    threshold: float | None
    are_fine_grained: bool


class Finder(Frozen):
    """Looks for objects by their names. A subclass writes `detect`, and `encode` if its model reads the names first."""

    name: str = ""
    """Of its model. Calibrated thresholds are kept under it."""
    name_vectors: NameVectors | None = None
    """Of a CLIP-family model, which also serves examples and revision."""

    def encode(self, texts: Sequence[str]) -> Tensor | None:
        return None

    def detect(self, photos: Sequence[Views], queries: Queries) -> list[Detections]:
        """For each photo the queries that it shows, by their texts."""
        raise NotImplementedError

    def prepare(self, texts: Sequence[str], threshold: float | None = None, are_fine_grained: bool = False) -> Queries:
        return Queries(texts, self.encode(texts), threshold, are_fine_grained)

    def findings(
        self, photos: Sequence[Views], queries: Queries, objects: Sequence[Sequence[ObjectName]]
    ) -> list[list[Finding]]:
        """For each photo, what it may show. `objects` are those that each query stands for."""
        first_object = {text: alike[0] for text, alike in zip(queries.texts, objects, strict=True)}
        results = []
        for detected in self.detect(photos, queries):
            rows = detected.best()
            boxes = zip(rows.names, rows.scores.tolist(), rows.boxes, strict=True)
            results.append([finding_in_box(first_object[text], score, box) for text, score, box in boxes])
        return results


def finding_in_box(item: ObjectName, score: float, box: np.ndarray, threshold: float = 0.0) -> Finding:
    """The object's own threshold, if it has one, stands in place of the given one."""
    return Finding(item, score, box, threshold if item.threshold is None else item.threshold)


def is_fine_grained(items: Sequence[ObjectName]) -> bool:
    """Whether these are many names, most of which go beyond the everyday classes: ImageNet's, a list of birds."""
    everyday = sum(item.name.lower() in everyday_classes() for item in items)
    return len(items) > FINDING.long_list and 2 * everyday < len(items)
