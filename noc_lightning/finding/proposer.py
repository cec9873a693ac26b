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
        detected = self.detector.detect(images)
        if self.detector.device.type == "cpu":  # each size of photo leaves free blocks of other sizes
            release_free_memory()
        return list(map(_as_tensors, detected))

    def kept(self, detections: Detections) -> Detections:
        return detections.clipped().best(self.most_boxes, self.least_score)


def _as_tensors(found: Detections) -> dict[str, Tensor]:
    names = torch.tensor(list(json.dumps(found.names).encode()), dtype=torch.uint8)
    return {"names": names, "scores": torch.tensor(found.scores), "boxes": torch.tensor(found.boxes)}
