"""Frozen object detectors with a fixed list of classes."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cached_property
from typing import Any, Self

import torch
from PIL import Image
from torch import Tensor, nn

from noc_lightning.core.parts import Spec
from noc_lightning.networks.folding import fold_batch_norms, probe_pixels
from noc_lightning.networks.frozen import Frozen
from noc_lightning.networks.hub import fetching, from_hub
from noc_lightning.photos.detections import Detections
from noc_lightning.photos.loading import stretched
from noc_lightning.text.catalog import COCO_CLASSES, caption_name

_CPU_PIXELS_A_PASS = 500_000  # larger passes fall out of the CPU's cache and get slower
_MOST_OBLONG = 8
# RT-DETR and others that were trained on COCO keep Pascal VOC's names for six of its classes.
_COCO_NAMES = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}
_COCO_NAMES |= {"pottedplant": "potted plant", "diningtable": "dining table"}


class Detector(Frozen):
    """Finds objects. Subclasses write `class_names` and `detect`, and `load` if they have a network."""

    @property
    def class_names(self) -> list[str]:
        raise NotImplementedError

    def detect(self, photos: list[Image.Image]) -> list[Detections]:
        """One result a photo, which must not depend on the other photos."""
        raise NotImplementedError


class _NetworkDetector(Detector):
    """Runs photos of one size together. Padding them to a common size would change what is found."""

    shortest_side: int | None

    @property
    def labels(self) -> Mapping[int, str]:
        raise NotImplementedError

    @property
    def class_names(self) -> list[str]:
        return list(dict.fromkeys(self.labels.values()))

    def detect_alike(self, photos: list[Image.Image]) -> list[dict[str, Tensor]]:
        """`labels`, `scores` and `boxes` (corners, in pixels) for photos of one size."""
        raise NotImplementedError

    def detect(self, photos: list[Image.Image]) -> list[Detections]:
        # A sliver would be resized to no height at all. Stretching it leaves its boxes' fractions alone.
        photos = [stretched(photo, max(photo.size) // _MOST_OBLONG) for photo in photos]
        by_size = defaultdict(list)
        for index, photo in enumerate(photos):
            by_size[photo.size].append(index)
        on_cpu = max(1, _CPU_PIXELS_A_PASS // (self.shortest_side or 800) ** 2)
        step = on_cpu if self.device.type == "cpu" else len(photos)
        found = {}
        for size, indices in by_size.items():
            for start in range(0, len(indices), step):
                chosen = indices[start : start + step]
                for index, result in zip(chosen, self.detect_alike([photos[i] for i in chosen]), strict=True):
                    found[index] = self._named(result, size)
        return [found[index] for index in range(len(photos))]

    def _named(self, result: dict[str, Tensor], size: tuple[int, int]) -> Detections:
        names = tuple(self.labels.get(label, "") for label in result["labels"].tolist())
        boxes = result["boxes"].float().cpu().numpy() / (size * 2)
        found = Detections(names, result["scores"].float().cpu().numpy(), boxes)
        return found.take(index for index, name in enumerate(names) if name)


class FasterRCNNDetector(_NetworkDetector):
    """torchvision's Faster R-CNN for COCO's 80 classes.

    Args:
        name: Any of torchvision's `fasterrcnn_*` builders.
        pretrained: COCO weights; otherwise fixed random ones, for tests.
        shortest_side: Photos are resized to this; by default the model's own.
    """

    def __init__(
        self, name: str = "fasterrcnn_resnet50_fpn_v2", pretrained: bool = True, shortest_side: int | None = None
    ) -> None:
        self.name, self.pretrained, self.shortest_side = name, pretrained, shortest_side

    @property
    def labels(self) -> Mapping[int, str]:
        return COCO_CLASSES

    def to(self, device: torch.device | str) -> Self:
        """On Apple's GPUs its box operations are reported to stall, so there it stays on the CPU."""
        return super().to("cpu" if torch.device(device).type == "mps" else device)

    def load(self) -> nn.Module:
        from torchvision.models import get_model

        sizes = {"min_size": self.shortest_side, "max_size": self.shortest_side * 5 // 3} if self.shortest_side else {}
        with fetching(self.name):
            network = get_model(
                self.name, weights="DEFAULT" if self.pretrained else None, weights_backbone=None, **sizes
            )
        fold_batch_norms(network.eval().backbone, lambda: network.backbone(probe_pixels(128))["0"])
        return network.to(memory_format=torch.channels_last)

    def detect_alike(self, photos: list[Image.Image]) -> list[dict[str, Tensor]]:
        from torchvision.transforms.functional import pil_to_tensor

        return self.network([pil_to_tensor(photo).to(self.device) / 255 for photo in photos])


class TransformersDetector(_NetworkDetector):
    """Any object detector that transformers can load: DETR, RT-DETR, YOLOS and others.

    Args:
        name: Its name on the hub, or a folder.
        shortest_side: Photos are resized to this; by default the model's own. Smaller is faster.
    """

    def __init__(self, name: str = "facebook/detr-resnet-50", shortest_side: int | None = None) -> None:
        self.name, self.shortest_side = name, shortest_side

    @cached_property
    def labels(self) -> Mapping[int, str]:
        labels = self._stated_labels
        if {_COCO_NAMES.get(name, name) for name in labels.values()} == set(COCO_CLASSES.values()):
            labels = {number: _COCO_NAMES.get(name, name) for number, name in labels.items()}
        # COCO models also list the eleven classes that COCO dropped, and that they never find.
        return COCO_CLASSES if COCO_CLASSES.items() <= labels.items() and len(labels) <= 91 else labels

    @cached_property
    def _stated_labels(self) -> dict[int, str]:
        listed = from_hub("AutoConfig", self.name).id2label
        return {int(number): caption_name(label) for number, label in sorted(listed.items()) if label != "N/A"}

    def fingerprint(self) -> Spec:
        """Release 0.1 stored Pascal VOC's names, so such a model's entries are made again."""
        is_renamed = not set(self.labels.values()) <= set(self._stated_labels.values())
        return super().fingerprint() | ({"names": "coco"} if is_renamed else {})

    @cached_property
    def processor(self) -> Any:
        processor = from_hub("AutoImageProcessor", self.name)
        if side := self.shortest_side:
            square = processor.size.get("height") is not None
            size = {"height": side, "width": side} if square else {"shortest_edge": side, "longest_edge": side * 5 // 3}
            processor.size = type(processor.size)(**size)
        return processor

    def load(self) -> nn.Module:
        network = from_hub("AutoModelForObjectDetection", self.name)
        probe = probe_pixels(self.processor.size.get("height") or 256)
        fold_batch_norms(network.eval(), lambda: network(pixel_values=probe).logits)
        return network.to(memory_format=torch.channels_last)

    def fetch(self) -> None:
        self.labels, self.processor, self.network  # noqa: B018

    def detect_alike(self, photos: list[Image.Image]) -> list[dict[str, Tensor]]:
        pixels = self.processor(images=photos, return_tensors="pt")["pixel_values"]
        with self.fast() if self.is_bf16_on_cpu else nullcontext():
            outputs = self.network(pixel_values=pixels.to(self.device, memory_format=torch.channels_last))
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        sizes = [(photo.height, photo.width) for photo in photos]
        return self.processor.post_process_object_detection(outputs, threshold=0.01, target_sizes=sizes)
