"""The parts of a photo that a finder looks at."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from noc_lightning.finding.settings import FINDING
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.photos.detections import WHOLE_PHOTO, Detections, crop_box, iou


class Views:
    """One photo's boxes as vectors. Each is encoded once, however many finders ask for it."""

    def __init__(self, image: Image.Image, proposals: Detections) -> None:
        self.image, self.proposals = image, proposals
        self.vectors: dict[tuple[float, ...], Tensor] = {}

    def boxes(self, most: int, min_score: float, min_area: float, distinct: bool = False) -> np.ndarray:
        """(views, 4): the whole photo, then its best boxes. With `distinct`, not two boxes of one thing."""
        found = self.proposals.best(None, min_score, min_area)
        chosen: list[np.ndarray] = []
        for box in found.boxes[found.areas < FINDING.nearly_whole_area]:
            if not (distinct and any(iou(box, other) > FINDING.same_view_iou for other in chosen)):
                chosen.append(box)
        return np.array([WHOLE_PHOTO, *chosen[:most]], np.float32)


def embed_views(model: ImageTextModel, photos: Sequence[Views], boxes: Sequence[np.ndarray]) -> list[Tensor]:
    """For each photo (its boxes, width), of length 1."""
    new = []
    for views, wanted in zip(photos, boxes, strict=True):
        new += [(views, box) for box in wanted if tuple(box) not in views.vectors]
    if new:
        crops = [views.image.crop(crop_box(box, views.image.size)) for views, box in new]
        for (views, box), vector in zip(new, model.embed_images(crops).cpu(), strict=True):
            views.vectors[tuple(box)] = vector
    pairs = zip(photos, boxes, strict=True)
    return [torch.stack([views.vectors[tuple(box)] for box in wanted]) for views, wanted in pairs]
