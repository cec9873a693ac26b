"""The parts of a photo that a finder looks at."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from noc_lightning.finding.settings import FINDING, REGIONS
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.photos.detections import WHOLE_PHOTO, Detections, crop_box


class Views:
    """One photo's boxes as vectors. Each is encoded once, however many finders ask for it."""

    def __init__(self, image: Image.Image, proposals: Detections) -> None:
        self.image, self.proposals = image, proposals
        self.vectors: dict[tuple[float, ...], Tensor] = {}

    def boxes(self, most: int, min_score: float, min_area: float) -> np.ndarray:
        """(views, 4): the whole photo, then its best boxes."""
        found = self.proposals.best(None, min_score, min_area)
        return np.array([WHOLE_PHOTO, *found.boxes[found.areas < FINDING.nearly_whole_area][:most]], np.float32)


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


def crop_around(image: Image.Image, box: np.ndarray) -> Image.Image:
    """With a margin, and not too narrow, since the finder's model stretches it to a square."""
    size = np.array(image.size)
    centre, sides = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]) * size
    reach = np.maximum(sides, 0.6 * sides.max()) * (0.5 + REGIONS.crop_margin) / size
    return image.crop(crop_box(np.concatenate([centre - reach, centre + reach]).clip(0, 1), image.size))


def without_box(image: Image.Image, box: np.ndarray) -> Image.Image:
    """The rest of the photo: the box is painted grey."""
    rest = image.copy()
    rest.paste((128, 128, 128), crop_box(box, image.size))
    return rest
