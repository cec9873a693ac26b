"""The parts of a photo that a finder looks at."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from noc_lightning.vision.detections import WHOLE_PHOTO, Detections, crop_box
from noc_lightning.vision.image_text import ImageTextModel

NEARLY_WHOLE = 0.8  # of the photo; such a box shows nothing new
_SAME_BOX_IOU = 0.7


class Views:
    """One photo's boxes as vectors. Each is encoded once, however many finders ask for it."""

    def __init__(self, photo: Image.Image, proposals: Detections) -> None:
        self.photo, self.proposals = photo, proposals
        self.vectors: dict[tuple[float, ...], Tensor] = {}

    def boxes(self, most: int, min_score: float, min_area: float, distinct: bool = False) -> np.ndarray:
        """(views, 4): the whole photo, then its best boxes. With `distinct`, not two boxes of one thing."""
        found = self.proposals.best(None, min_score, min_area)
        chosen: list[np.ndarray] = []
        for box in found.boxes[found.areas < NEARLY_WHOLE]:
            if not (distinct and any(iou(box, other) > _SAME_BOX_IOU for other in chosen)):
                chosen.append(box)
        return np.array([WHOLE_PHOTO, *chosen[:most]], np.float32)


def embed_views(model: ImageTextModel, photos: Sequence[Views], boxes: Sequence[np.ndarray]) -> list[Tensor]:
    """For each photo (its boxes, width), of length 1."""
    new = []
    for views, wanted in zip(photos, boxes, strict=True):
        new += [(views, box) for box in wanted if tuple(box) not in views.vectors]
    if new:
        crops = [views.photo.crop(crop_box(box, views.photo.size)) for views, box in new]
        for (views, box), vector in zip(new, model.embed_images(crops).cpu(), strict=True):
            views.vectors[tuple(box)] = vector
    pairs = zip(photos, boxes, strict=True)
    return [torch.stack([views.vectors[tuple(box)] for box in wanted]) for views, wanted in pairs]


def area(box: np.ndarray) -> float:
    return float((box[2:] - box[:2]).clip(min=0).prod())


def shared_area(first: np.ndarray, second: np.ndarray) -> float:
    return area(np.concatenate([np.maximum(first[:2], second[:2]), np.minimum(first[2:], second[2:])]))


def iou(first: np.ndarray, second: np.ndarray) -> float:
    shared = shared_area(first, second)
    return shared / max(area(first) + area(second) - shared, 1e-9)
