"""The boxes in a photo that are worth a look."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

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

    def __call__(self, images: Sequence[Image.Image]) -> list[Detections]:
        detected = []
        for tensors in self.detector.remembered(images, self._detect):
            names = json.loads(bytes(tensors["names"].tolist()))
            detected.append(self.kept(Detections(names, tensors["scores"].numpy(), tensors["boxes"].numpy())))
        return detected

    @torch.no_grad()
    def _detect(self, images: list[Image.Image]) -> list[dict[str, Tensor]]:
        self._free_memory()
        detected = self.detector.detect(images)
        self._free_memory()
        return list(map(_as_tensors, detected))

    def kept(self, detections: Detections) -> Detections:
        return detections.clipped().best(self.most_boxes, self.least_score)

    def _free_memory(self) -> None:
        """The detector and the captioner take turns with the host's memory, so that their peaks do not add up."""
        if self.detector.device.type == "cpu":
            forget_layouts()
            release_free_memory()


def _as_tensors(found: Detections) -> dict[str, Tensor]:
    names = torch.tensor(list(json.dumps(found.names).encode()), dtype=torch.uint8)
    return {"names": names, "scores": torch.tensor(found.scores), "boxes": torch.tensor(found.boxes)}
