"""Finding objects by their names, with a CLIP-family model."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Self

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from noc_lightning.text.catalog import COCO_CLASSES, is_too_broad, open_images_classes
from noc_lightning.text.names import ObjectName
from noc_lightning.vision.detections import Detections
from noc_lightning.vision.finders.base import PROMPT, Finder
from noc_lightning.vision.finders.finding import RUNNERS_UP, Finding, Match
from noc_lightning.vision.finders.views import Views, embed_views
from noc_lightning.vision.image_text import ImageTextModel
from noc_lightning.vision.vector_cache import VectorCache

_MIN_BOX_SCORE = 0.5


@cache
def everyday_classes() -> tuple[str, ...]:
    """What a view may really show. A broad class would take the votes of the specific ones under it."""
    classes = [name for name in (*open_images_classes().values(), *COCO_CLASSES.values()) if not is_too_broad(name)]
    return tuple(dict.fromkeys([*classes, "person", "man", "woman", "boy", "girl", "building", "tree", "plant"]))


class ScoringFinder(Finder):
    """Scores the photo and its largest boxes with a CLIP-family model.

    Each view votes by a softmax over the queries *and* several hundred everyday classes. So an absent object must beat
    what the view really shows, and the threshold means the same for two queries as for a thousand.

    Args:
        threshold: The least probability of a found object.
        boxes: How many boxes are looked at.
        min_area: The least share of the photo that such a box covers.
    """

    def __init__(self, model: ImageTextModel, threshold: float = 0.4, boxes: int = 2, min_area: float = 0.1) -> None:
        self.model, self.threshold, self.boxes, self.min_area = model, threshold, boxes, min_area
        self._last: tuple[tuple[str, ...], Tensor] | None = None

    def to(self, device: torch.device | str) -> Self:
        self.model.to(device)
        return self

    def fetch(self) -> None:
        self.model.fetch()

    def find(
        self, photos: Sequence[Image.Image], proposals: Sequence[Detections], queries: Sequence[str]
    ) -> list[Detections]:
        views = list(map(Views, photos, proposals))
        boxes = [photo.boxes(self.boxes, _MIN_BOX_SCORE, self.min_area) for photo in views]
        results = []
        for photo_boxes, vectors in zip(boxes, embed_views(self.model, views, boxes), strict=True):
            scores, view = self._votes(vectors, queries).max(dim=0)
            results.append(Detections(queries, scores.numpy(), photo_boxes[view.numpy()]).best(None, self.threshold))
        return results

    def findings(self, photos: Sequence[Views], items: Sequence[ObjectName], share: float = 1.0) -> list[list[Finding]]:
        """The names that each view of each photo votes for. The whole photo needs this `share` of `threshold`."""
        by_query: dict[str, list[ObjectName]] = {}
        for item in items:
            by_query.setdefault(item.look_for.lower(), []).append(item)
        alike = list(by_query.values())
        boxes = [photo.boxes(self.boxes, _MIN_BOX_SCORE, self.min_area) for photo in photos]
        results: list[list[Finding]] = []
        for photo_boxes, vectors in zip(boxes, embed_views(self.model, photos, boxes), strict=True):
            best = self._votes(vectors, list(by_query)).topk(min(RUNNERS_UP + 1, len(alike)))
            results.append([])
            for box, vector, scores, rows in zip(photo_boxes, vectors, *(part.tolist() for part in best), strict=True):
                matches = []
                for row, score in zip(rows, scores, strict=True):
                    matches += [Match(item, score) for item in alike[row]]
                threshold = self.threshold * (1 if results[-1] else share)
                results[-1].append(Finding.by_name(matches, box, threshold, vector))
        return results

    def prepare(self, items: Sequence[ObjectName]) -> None:
        """Encode the names now, and not with the first photo."""
        self._queries_and_rivals(tuple(dict.fromkeys(item.look_for.lower() for item in items)))

    def similarities(self, name: str, words: Sequence[str]) -> list[float]:
        """Cosines after the mean of everyday names is taken away. All names are near each other in the space itself."""
        centre = self.text_vectors(list(COCO_CLASSES.values())[::2]).mean(dim=0)
        vectors = normalize(self.text_vectors([name, *words]) - centre, dim=1)
        return (vectors[1:] @ vectors[0]).tolist()

    def nearest(self, picture: Tensor, names: Sequence[str]) -> str:
        """The name that fits a picture's vector best."""
        return names[int((self.text_vectors(names) @ picture).argmax())]

    def _votes(self, vectors: Tensor, queries: Sequence[str]) -> Tensor:
        """softmax(scale x cosines) over the queries and their rivals: (views, width) -> (views, queries)."""
        texts = self._queries_and_rivals(tuple(queries))
        return (self.model.scale * vectors @ texts.T).softmax(dim=1)[:, : len(queries)]

    def _queries_and_rivals(self, queries: tuple[str, ...]) -> Tensor:
        """(queries + rivals, width). Batch after batch asks for the same ones."""
        if self._last is None or self._last[0] != queries:
            asked = {query.lower() for query in queries}
            self._last = (
                queries,
                self.text_vectors([*queries, *(name for name in everyday_classes() if name not in asked)]),
            )
        return self._last[1]

    def text_vectors(self, names: Sequence[str]) -> Tensor:
        """(names, width), of length 1."""
        prompts = [name if name.lower().startswith(("a ", "an ", "the ")) else PROMPT.format(name) for name in names]
        return torch.stack(self._cache.get(prompts, self.model.embed_texts))

    @cached_property
    def _cache(self) -> VectorCache:
        return VectorCache("names", self.model.fingerprint(), 16 if self.model.device.type == "cpu" else 512)
