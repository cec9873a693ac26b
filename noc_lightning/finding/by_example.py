"""Finding objects by example photos, with no training. Two questions are asked of each view of a photo.

Which of the objects is it? Views and examples are compared after whitening, z = (x - mean) (C + s I)^(-1/2), where C
is the covariance of each object's examples around their own mean. That mutes pose, light and background, in which one
object's photos differ, and leaves what tells objects apart. Counter-examples compete too.

Is it that one at all? Its plain cosine with the object's mean example must reach a threshold.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from noc_lightning.core import warn
from noc_lightning.finding.example_vectors import ExampleVectors
from noc_lightning.finding.findings import RUNNERS_UP, Finding
from noc_lightning.finding.name_vectors import NameVectors
from noc_lightning.finding.settings import FINDING
from noc_lightning.finding.views import Views, embed_views
from noc_lightning.names.object_name import ObjectName
from noc_lightning.text.catalog import COCO_CLASSES, everyday_classes, is_living, open_images_ancestors


class TaughtObjects:
    """What was learned from some objects' examples, ready for any number of photos.

    Attributes:
        objects: The same objects, with their kind and their threshold filled in where they were not.
    """

    def __init__(self, items: Sequence[ObjectName], encoder: ExampleVectors, name_vectors: NameVectors) -> None:
        self._model = encoder.model
        self._examples, counter_examples = encoder.of(items)
        groups = [torch.cat(vectors) for vectors in self._examples]
        everything = torch.cat([*groups, *counter_examples])

        residuals = torch.cat([group - group.mean(dim=0) for group in groups])
        variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
        has_rivals = len(groups) + len(counter_examples) > 1
        self._mean = everything.mean(dim=0) if has_rivals else torch.zeros(everything.shape[1])
        self._whitening = axes / (variances.clamp(min=0) + FINDING.shrinkage * variances.mean() + 1e-9).sqrt()

        self._centres = normalize(torch.stack([self._whiten(group).mean(dim=0) for group in groups]), dim=1)
        self._counter_examples = self._whiten(everything[len(residuals) :])
        self._means = normalize(torch.stack([group.mean(dim=0) for group in groups]), dim=1)
        self.objects = [_completed(item, mean, name_vectors) for item, mean in zip(items, self._means, strict=True)]
        for first, second in (self._means @ self._means.T > FINDING.same_examples).triu(1).nonzero().tolist()[:5]:
            warn(f"Nothing tells {items[first].name} and {items[second].name} apart: their examples look the same.")

    def findings(self, photos: Sequence[Views]) -> list[list[Finding]]:
        """For each view of each photo the nearest object, unless a counter-example is nearer still."""
        wanted = FINDING.boxes_for_examples, FINDING.least_box_score, FINDING.least_area_for_examples
        boxes = [photo.boxes(*wanted, distinct=True) for photo in photos]
        results = []
        for of_photo, views in zip(boxes, embed_views(self._model, photos, boxes), strict=True):
            findings = map(self._nearest, of_photo, views)
            results.append([finding for finding in findings if finding])
        return results

    def _nearest(self, box: np.ndarray, view: Tensor) -> Finding | None:
        whitened = self._whiten(view)
        best = (self._centres @ whitened).topk(min(RUNNERS_UP + 1, len(self.objects)))
        nearness, rows = best.values.tolist(), best.indices.tolist()
        if len(self._counter_examples) and (self._counter_examples @ whitened).max() > nearness[0]:
            return None
        first, *others = (self._finding(row, box, view) for row in rows)
        gaps = [nearness[0] - near for near in nearness]
        close = [self.objects[row] for row, gap in zip(rows, gaps, strict=True) if gap < FINDING.tie]
        return replace(first, tied=close if len(close) > 1 else (), runners_up=others, rank=first.score + nearness[0])

    def _finding(self, row: int, box: np.ndarray, view: Tensor) -> Finding:
        item, score = self.objects[row], float((self._means[row] @ view).clamp(0, 1))
        nearest = int(torch.stack([(example @ view).max() for example in self._examples[row]]).argmax())
        return Finding(item, score, box, item.threshold or 0.0, example=item.examples[nearest], view=view)

    def _whiten(self, vectors: Tensor) -> Tensor:
        return normalize((vectors - self._mean) @ self._whitening, dim=-1)


def _completed(item: ObjectName, mean_example: Tensor, name_vectors: NameVectors) -> ObjectName:
    kind = item.stands_for or name_vectors.nearest(mean_example, list(everyday_classes()))
    # Open Images' hierarchy says whether a kind lives. For a word that it lacks, the examples' looks decide.
    general_kind = kind.lower()
    if general_kind not in open_images_ancestors():
        general_kind = name_vectors.nearest(mean_example, [*COCO_CLASSES.values(), "toy", "product", "drawing"])
    is_alive = is_living(general_kind)

    threshold = FINDING.living_example_threshold if is_alive else FINDING.example_threshold
    if len(item.examples) == 1:
        threshold -= FINDING.lower_for_one_example
    individual = (is_alive and item.name[0].isupper()) if item.individual is None else item.individual
    threshold = threshold if item.threshold is None else item.threshold
    return replace(item, stands_for=kind, individual=individual, threshold=threshold)
