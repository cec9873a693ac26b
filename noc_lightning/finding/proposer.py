"""The boxes in a photo that are worth a look."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from PIL import Image

from noc_lightning.finding.settings import FINDING
from noc_lightning.networks.detectors import Detector
from noc_lightning.networks.devices import release_free_memory
from noc_lightning.networks.linear import forget_layouts
from noc_lightning.photos.detections import Detections


@dataclass(frozen=True)
class Proposer:
    """A detector, and which of its boxes are kept."""

    detector: Detector
    most_boxes: int = FINDING.most_boxes
    least_score: float = FINDING.least_box_score

    @torch.no_grad()
    def __call__(self, images: Sequence[Image.Image]) -> list[Detections]:
        self._free_memory()
        detected = self.detector.detect(list(images))
        self._free_memory()
        return list(map(self.kept, detected))

    def kept(self, detections: Detections) -> Detections:
        return detections.clipped().best(self.most_boxes, self.least_score)

    def _free_memory(self) -> None:
        """The detector and the captioner take turns with the host's memory, so that their peaks do not add up."""
        if self.detector.device.type == "cpu":
            forget_layouts()
            release_free_memory()
