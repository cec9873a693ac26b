"""Finding objects with a zero-shot detector, which draws its own boxes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from noc_lightning.finding.finder import Finder, Queries
from noc_lightning.finding.name_vectors import PROMPT
from noc_lightning.finding.settings import FINDING
from noc_lightning.finding.views import Views
from noc_lightning.networks.hub import from_hub
from noc_lightning.photos.detections import Detections

_PHOTOS_AT_ONCE_ON_GPU = 8


class OwlFinder(Finder):
    """OWLv2 or OWL-ViT, zero-shot detectors that draw their own boxes.

    Args:
        name: Its name on the hub, or a folder.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def load(self) -> nn.Module:
        return from_hub("AutoModelForZeroShotObjectDetection", self.name)

    @cached_property
    def processor(self) -> Any:
        return from_hub("AutoProcessor", self.name)

    def fetch(self) -> None:
        self.network, self.processor  # noqa: B018

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> Tensor:
        """The model's own forward pass would encode the names again for every photo."""
        slots = self.network.config.text_config.max_position_embeddings
        prompts = [PROMPT.format(text) for text in texts]
        tokens = self.processor.tokenizer(
            prompts, padding="max_length", truncation=True, max_length=slots, return_tensors="pt"
        )
        tower = getattr(self.network, self.network.config.model_type)
        return tower.get_text_features(**tokens.to(self.device)).pooler_output

    @torch.no_grad()
    def detect(self, photos: Sequence[Views], queries: Queries) -> list[Detections]:
        assert queries.vectors is not None
        step, results = 1 if self.device.type == "cpu" else _PHOTOS_AT_ONCE_ON_GPU, list[Detections]()
        for start in range(0, len(photos), step):
            chunk = [photo.image for photo in photos[start : start + step]]
            pixels = self.processor.image_processor(images=chunk, return_tensors="pt")["pixel_values"].to(self.device)
            texts = queries.vectors.to(self.device).expand(len(chunk), -1, -1)
            with self.fast():
                grid = self.network.image_embedder(pixel_values=pixels)[0].float()
            patches = grid.flatten(1, 2)  # the heads are small, and a box's corners need single precision
            logits, boxes = self.network.class_predictor(patches, texts)[0], self.network.box_predictor(patches, grid)
            results += [self._found(*own, queries) for own in zip(chunk, logits, boxes, strict=True)]
        return results

    def _found(self, photo: Image.Image, logits: Tensor, boxes: Tensor, queries: Queries) -> Detections:
        """From (patches, queries) and (patches, 4)."""
        from torchvision.ops import batched_nms, box_convert

        (scores, labels), boxes = logits.float().sigmoid().max(dim=1), box_convert(boxes.float(), "cxcywh", "xyxy")
        if self.network.config.model_type == "owlv2":  # it pads the photo to a square, at the right and bottom
            boxes = boxes * max(photo.size) / boxes.new_tensor(photo.size * 2)
        threshold = FINDING.owl_threshold if queries.threshold is None else queries.threshold
        sure = (scores >= threshold).nonzero()[:, 0]
        kept = sure[batched_nms(boxes[sure], scores[sure], labels[sure], 0.5)]
        names = [queries.texts[label] for label in labels[kept].tolist()]
        return Detections(names, scores[kept].cpu().numpy(), boxes[kept].cpu().numpy()).clipped()
