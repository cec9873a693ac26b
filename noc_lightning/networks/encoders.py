"""Frozen image encoders."""

import math
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from noc_lightning.networks.folding import fold_batch_norms, probe_pixels
from noc_lightning.networks.frozen import Frozen
from noc_lightning.networks.hub import fetching


class Encoder(Frozen):
    """Turns a picture into one vector and a feature map. Subclasses write `load`, `encode` and perhaps `pool`."""

    size = 224
    """Pictures are resized to this square, whole, so that boxes keep their place."""
    roi_size = 2
    """The side of the grid that `pool` wants for a box."""
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    def encode(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """(pictures, 3, size, size) -> vectors (pictures, width) and maps (pictures, channels, rows, columns)."""
        raise NotImplementedError

    def pool(self, maps: Tensor) -> Tensor:
        """(boxes, channels, roi_size, roi_size) -> (boxes, width)."""
        return maps.mean(dim=(2, 3))

    def is_image_tower_of(self, model: Frozen) -> bool:
        """Whether its vector of a photo is that of this image-text model, which then need not look at the photo."""
        return False

    def pixels(self, pictures: list[Image.Image]) -> Tensor:
        """(pictures, 3, size, size), normalised, on the encoder's device and in channels-last memory."""
        self.fetch()  # loading may set the size and the statistics
        squares = [
            np.asarray(picture.resize((self.size, self.size), Image.Resampling.BILINEAR)) for picture in pictures
        ]
        pixels = torch.from_numpy(np.stack(squares)).to(self.device).float().div_(255)
        return pixels.sub_(pixels.new_tensor(self.mean)).div_(pixels.new_tensor(self.std)).permute(0, 3, 1, 2)

    @cached_property
    def width(self) -> int:
        with torch.no_grad():
            return self.encode(self.pixels([Image.new("RGB", (1, 1))]))[0].shape[1]


class VGG16Encoder(Encoder):
    """VGG16's fc7 layer (4,096 wide), as in the CRN paper.

    Args:
        pretrained: ImageNet weights; otherwise fixed random ones, for tests.
        size: The side that pictures are resized to.
    """

    roi_size = 7

    def __init__(self, pretrained: bool = True, size: int = 224) -> None:
        self.pretrained, self.size = pretrained, size

    def load(self) -> nn.Module:
        from torchvision.models import vgg16

        with fetching("VGG16"):
            network = vgg16(weights="IMAGENET1K_V1" if self.pretrained else None)
        network.classifier = network.classifier[:5]  # up to fc7's ReLU
        return network.to(memory_format=torch.channels_last)

    def encode(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.network.features(pixels)
        return self.pool(maps), maps

    def pool(self, maps: Tensor) -> Tensor:
        if maps.shape[2:] != (self.roi_size, self.roi_size):
            maps = self.network.avgpool(maps)
        return self.network.classifier(maps.flatten(1))


class TimmEncoder(Encoder):
    """Any timm model, read just before its classifier.

    Args:
        name: timm's name for it, with or without the `timm/` of its hub page.
        pretrained: Its published weights; otherwise fixed random ones, for tests.
        size: The side that pictures are resized to; by default the model's own.
    """

    def __init__(self, name: str = "resnet50.a1_in1k", pretrained: bool = True, size: int | None = None) -> None:
        self.name, self.pretrained, self._size = name, pretrained, size

    def load(self) -> nn.Module:
        import timm

        name = self.name.removeprefix("timm/")
        with fetching(self.name):
            known = timm.get_pretrained_cfg(name)
            resized = {"img_size": self._size} if self._size and known and known.fixed_input_size else {}
            network = timm.create_model(name, pretrained=self.pretrained, num_classes=0, **resized)
        config = timm.data.resolve_model_data_config(network)
        self.size, self.mean, self.std = self._size or config["input_size"][1], config["mean"], config["std"]
        fold_batch_norms(network.eval(), lambda: network.forward_features(probe_pixels(self.size)))
        return network.to(memory_format=torch.channels_last)

    def encode(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network.forward_features(pixels)
        vectors = self.network.forward_head(features, pre_logits=True)
        self._has_tokens = features.ndim == 3
        self._channels_last = not self._has_tokens and features.shape[1] != self.network.num_features
        if self._has_tokens:
            side = math.isqrt(features.shape[1])  # class and register tokens come first
            return vectors, features[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return vectors, features.permute(0, 3, 1, 2) if self._channels_last else features

    def pool(self, maps: Tensor) -> Tensor:
        if self._has_tokens:
            return super().pool(maps)
        return self.network.forward_head(maps.permute(0, 2, 3, 1) if self._channels_last else maps, pre_logits=True)
