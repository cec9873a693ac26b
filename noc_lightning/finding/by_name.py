"""Finding objects by their names, with a CLIP-family model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from noc_lightning.finding.finder import Finder, Queries, finding_in_box
from noc_lightning.finding.findings import RUNNERS_UP, Finding
from noc_lightning.finding.name_vectors import NameVectors
from noc_lightning.finding.settings import FINDING
from noc_lightning.finding.views import Views, embed_views
from noc_lightning.names.object_name import ObjectName
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.photos.detections import Detections
from noc_lightning.text.catalog import everyday_classes


class ScoringFinder(Finder):
    """Scores the photo and its largest boxes with a CLIP-family model.

    Each view votes by a softmax over the queries *and* several hundred everyday classes. So an absent object must beat
    what the view really shows, and the threshold means the same for two queries as for a thousand.
    """

    name_vectors: NameVectors

    def __init__(self, model: ImageTextModel) -> None:
        self.model, self.name_vectors = model, NameVectors(model)
        self.name = str(getattr(model, "name", type(model).__name__))

    def to(self, device: torch.device | str) -> Self:
        self.model.to(device)
        return self

    def fetch(self) -> None:
        self.model.fetch()

    def encode(self, texts: Sequence[str]) -> Tensor:
        """(texts + their rivals, width)."""
        asked = {text.lower() for text in texts}
        return self.name_vectors.of([*texts, *(name for name in everyday_classes() if name not in asked)])

    def detect(self, photos: Sequence[Views], queries: Queries) -> list[Detections]:
        threshold, results = FINDING.name_threshold if queries.threshold is None else queries.threshold, []
        for boxes, _, votes in self._votes(photos, queries):
            scores, best_view = votes.max(dim=0)
            results.append(Detections(queries.texts, scores.numpy(), boxes[best_view.numpy()]).best(None, threshold))
        return results

    def findings(
        self, photos: Sequence[Views], queries: Queries, objects: Sequence[Sequence[ObjectName]]
    ) -> list[list[Finding]]:
        """One for each view: the name that it votes for, however weakly. Names with the same query tie."""
        for_boxes = for_whole_photo = FINDING.name_threshold if queries.threshold is None else queries.threshold
        if queries.threshold is None and queries.are_fine_grained:
            for_whole_photo *= FINDING.fine_grained_share

        kinds = Counter(item.stands_for for alike in objects for item in alike if item.stands_for)

        def least(item: ObjectName, threshold: float) -> float:
            has_siblings = queries.threshold is None and kinds[item.stands_for or ""] > 1
            return threshold * FINDING.sibling_factor if has_siblings else threshold

        results = []
        for boxes, vectors, votes in self._votes(photos, queries):
            findings: list[Finding] = []
            for box, view, of_view in zip(boxes, vectors, votes, strict=True):
                scores, rows = (part.tolist() for part in of_view.topk(min(RUNNERS_UP + 1, len(objects))))
                threshold, ranked = for_boxes if findings else for_whole_photo, []
                for row, score in zip(rows, scores, strict=True):
                    ranked += [finding_in_box(item, score, box, least(item, threshold)) for item in objects[row]]
                tied = objects[rows[0]] if len(objects[rows[0]]) > 1 else ()
                findings.append(replace(ranked[0], tied=tied, runners_up=ranked[1:], view=view, rank=scores[0]))
            results.append(findings)
        return results

    def leaves_open(self, photos: Sequence[Views], queries: Queries) -> list[bool]:
        """For each photo, whether it has enough of a vote for some query that a closer look may find it."""
        return [bool(votes.max() >= FINDING.least_vote_for_boxes) for _, _, votes in self._votes(photos, queries)]

    def _votes(self, photos: Sequence[Views], queries: Queries) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
        """For each photo its views' boxes, their vectors, and softmax(scale x cosines): (views, queries)."""
        assert queries.vectors is not None
        wanted = FINDING.boxes_for_names, FINDING.least_score_for_names, FINDING.least_area_for_names
        boxes = [photo.boxes(*wanted) for photo in photos]
        for of_photo, vectors in zip(boxes, embed_views(self.model, photos, boxes), strict=True):
            votes = (self.model.scale * vectors @ queries.vectors.T).softmax(dim=1)
            yield of_photo, vectors, votes[:, : len(queries.texts)]
