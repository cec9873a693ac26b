"""A detector for the demo's drawings."""

import numpy as np
from PIL import Image
from scipy import ndimage

from noc_lightning.data.demo.world import THINGS
from noc_lightning.networks.detectors import Detector
from noc_lightning.photos.detections import Detections

_TOLERANCE = 12
_LEAST_AREA = 0.01


class DemoDetector(Detector):
    """Finds the drawn things by their colours. The fuller a patch's box, the higher its score."""

    @property
    def class_names(self) -> list[str]:
        return [thing.name for thing in THINGS]

    def detect(self, photos: list[Image.Image]) -> list[Detections]:
        return [self._detect(np.asarray(photo).astype(np.int16)) for photo in photos]

    def _detect(self, pixels: np.ndarray) -> Detections:
        (height, width), found = pixels.shape[:2], []
        red, green, blue = pixels.transpose(2, 0, 1).copy()
        for thing in THINGS:
            near = abs(red - thing.colour[0]) + abs(green - thing.colour[1]) + abs(blue - thing.colour[2]) < _TOLERANCE
            for rows, columns in ndimage.find_objects(ndimage.label(near)[0]) if near.any() else ():
                if near[rows, columns].sum() >= _LEAST_AREA * near.size:
                    box = (columns.start / width, rows.start / height, columns.stop / width, rows.stop / height)
                    found.append((thing.name, 0.9 + 0.1 * near[rows, columns].mean(), box))
        return Detections(*zip(*found, strict=True))
