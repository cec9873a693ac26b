"""Finding objects by their names, with a CLIP-family model."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from noc_lightning.text.catalog import COCO_CLASSES, is_too_broad, open_images_classes
from noc_lightning.vision.detections import WHOLE_PHOTO, Detections, crop_box
from noc_lightning.vision.finders.base import PROMPT, Finder
from noc_lightning.vision.image_text import ImageTextModel
from noc_lightning.vision.vector_cache import VectorCache


@cache
def _everyday_classes() -> tuple[str, ...]:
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
        texts = self._queries_and_rivals(tuple(queries))
        views = [self._views(found) for found in proposals]
        crops = []
        for photo, boxes in zip(photos, views, strict=True):
            crops += [photo.crop(crop_box(box, photo.size)) for box in boxes]
        votes = (self.model.scale * self.model.embed_images(crops).cpu() @ texts.T).softmax(dim=1)[:, : len(queries)]
        results = []
        for boxes, photo_votes in zip(views, votes.split([len(boxes) for boxes in views]), strict=True):
            scores, view = photo_votes.max(dim=0)
            results.append(Detections(queries, scores.numpy(), boxes[view.numpy()]).best(None, self.threshold))
        return results

    def _views(self, proposals: Detections) -> np.ndarray:
        boxes = proposals.best(None, 0.5, self.min_area)
        smaller = [box for box, area in zip(boxes.boxes, boxes.areas, strict=True) if area < 0.8]
        return np.array([WHOLE_PHOTO, *smaller[: self.boxes]], np.float32)

    def _queries_and_rivals(self, queries: tuple[str, ...]) -> Tensor:
        """(queries + rivals, width). Batch after batch asks for the same ones."""
        if self._last is None or self._last[0] != queries:
            asked = {query.lower() for query in queries}
            self._last = (
                queries,
                self.text_vectors([*queries, *(name for name in _everyday_classes() if name not in asked)]),
            )
        return self._last[1]

    def text_vectors(self, names: Sequence[str]) -> Tensor:
        """(names, width), of length 1."""
        prompts = [name if name.lower().startswith(("a ", "an ", "the ")) else PROMPT.format(name) for name in names]
        return torch.stack(self._cache.get(prompts, self.model.embed_texts))

    @cached_property
    def _cache(self) -> VectorCache:
        return VectorCache("names", self.model.fingerprint(), 16 if self.model.device.type == "cpu" else 512)
