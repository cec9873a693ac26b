"""From photos to what a captioner sees: detector, then encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from noc_lightning.networks.detectors import Detector
from noc_lightning.networks.encoders import Encoder
from noc_lightning.photos.detections import Detections, crop_box


@dataclass(frozen=True, eq=False)
class Features:
    """One photo, as a captioner sees it.

    Attributes:
        image: (width,), the whole photo.
        regions: (regions, width).
        boxes: (regions, 4), corners as fractions. They are the detections' boxes, unless the regions came from a file.
        vectors: Further image vectors that a module asked for, such as CLIP's.
        image_tokens: (tokens, width), for a captioner with an image tower of its own. It gets no image and no regions.
    """

    image: np.ndarray
    regions: np.ndarray
    boxes: np.ndarray
    detections: Detections
    vectors: dict[str, np.ndarray] = field(default_factory=dict)
    image_tokens: np.ndarray | None = None

    @classmethod
    def of_tokens(cls, image_tokens: np.ndarray, detections: Detections) -> Self:
        return cls(np.zeros(0), np.zeros((0, 0)), np.zeros((0, 4)), detections, image_tokens=image_tokens)


@dataclass(frozen=True)
class VisionPipeline:
    """The settings that training and captioning must share. `CaptionDataModule` documents them."""

    encoder: Encoder
    detector: Detector
    regions: Literal["crop", "roi"]
    max_detections: int
    min_score: float

    def to(self, device: torch.device | str) -> Self:
        self.encoder.to(device)
        self.detector.to(device)
        return self

    @torch.no_grad()
    def detect(self, photos: list[Image.Image], given: Sequence[Detections] | None = None) -> list[Detections]:
        """`given` detections take the detector's place."""
        if given is None:
            with torch.autocast(self.detector.device.type, enabled=False):
                given = self.detector.detect(photos)
        return [detections.clipped().best(self.max_detections, self.min_score) for detections in given]

    @torch.no_grad()
    def __call__(self, photos: list[Image.Image], given: Sequence[Detections] | None = None) -> list[Features]:
        """Features in half precision, as the store keeps them."""
        found = self.detect(photos, given)
        with self.encoder.fast():
            images, regions = (self._by_cropping if self.regions == "crop" else self._by_pooling)(photos, found)
        split = np.split(as_half(regions), np.cumsum([len(detections) for detections in found])[:-1])
        return [
            Features(image, photo_regions, detections.boxes, detections)
            for image, photo_regions, detections in zip(as_half(images), split, found, strict=True)
        ]

    def _by_cropping(self, photos: list[Image.Image], found: list[Detections]) -> tuple[Tensor, Tensor]:
        boxes = []
        for photo, detections in zip(photos, found, strict=True):
            boxes += [(photo, box) for box in detections.boxes]
        vectors = [self.encoder.encode(self.encoder.pixels(photos[chunk]))[0] for chunk in self._chunks(len(photos))]
        for chunk in self._chunks(len(boxes)):
            crops = [photo.crop(crop_box(box, photo.size)) for photo, box in boxes[chunk]]
            vectors.append(self.encoder.encode(self.encoder.pixels(crops))[0])
        joined = torch.cat(vectors)
        return joined[: len(photos)], joined[len(photos) :]

    def _by_pooling(self, photos: list[Image.Image], found: list[Detections]) -> tuple[Tensor, Tensor]:
        from torchvision.ops import roi_align

        images, regions = [], []
        for chunk in self._chunks(len(photos)):
            vectors, maps = self.encoder.encode(self.encoder.pixels(photos[chunk]))
            cells = torch.tensor([maps.shape[3], maps.shape[2]] * 2)
            boxes = [(torch.tensor(detections.boxes) * cells).to(maps.device) for detections in found[chunk]]
            grids = roi_align(maps.float(), boxes, self.encoder.roi_size, aligned=True)
            images.append(vectors)
            regions.append(self.encoder.pool(grids) if len(grids) else vectors[:0])
        return torch.cat(images), torch.cat(regions)

    def _chunks(self, count: int) -> list[slice]:
        step = 8 if self.encoder.device.type == "cpu" else 128
        return [slice(start, start + step) for start in range(0, count, step)]


def as_half(vectors: Tensor) -> np.ndarray:
    largest = torch.finfo(torch.float16).max
    return vectors.float().clamp(-largest, largest).half().cpu().numpy()
