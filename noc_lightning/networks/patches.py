"""A photo as a grid of patches, by DINOv2. Patches of one thing are near each other, in one photo and across photos."""

import math
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import normalize

from noc_lightning.core import DEFAULT_MATCHER, ModelError
from noc_lightning.networks.frozen import Frozen
from noc_lightning.networks.hub import from_hub
from noc_lightning.photos.colours import to_lab

_FEWEST_PATCHES, _MOST_PATCHES, _LONGEST_SIDE = 256, 1024, 96
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, which DINOv2 was trained with


class Patches(NamedTuple):
    """One photo's.

    Attributes:
        vectors: (rows, columns, width), of length 1.
        attention: (rows, columns): that of the class token in the last layer. It is high on things, and low on walls.
        colours: (rows, columns, 3), in CIELAB.
    """

    vectors: Tensor
    attention: Tensor
    colours: Tensor


class PatchEncoder(Frozen):
    """A DINOv2 of transformers.

    Args:
        name: Its name on the hub, or a folder.
    """

    def __init__(self, name: str = DEFAULT_MATCHER) -> None:
        self.name = name

    def load(self) -> nn.Module:
        network = from_hub("AutoModel", self.name)
        if network.config.model_type != "dinov2":
            raise ModelError(f"{self.name} is a {type(network).__name__}. Example photos are matched by a DINOv2.")
        return network

    def encode(self, photo: Image.Image) -> Patches:
        """At about the photo's own size and shape, within limits."""
        (tensors,) = self.remembered([photo], lambda new: [self._encoded(*new)._asdict()])
        return Patches(**{name: tensor.float() for name, tensor in tensors.items()})

    @torch.no_grad()
    def _encoded(self, photo: Image.Image) -> Patches:
        """With the vectors in half precision, in which they are kept."""
        side = self.network.config.patch_size
        count = min(max(photo.width * photo.height / side**2, _FEWEST_PATCHES), _MOST_PATCHES)
        scale = math.sqrt(count / (photo.width * photo.height))
        columns, rows = (min(max(round(scale * length), 2), _LONGEST_SIDE) for length in photo.size)
        picture = photo.resize((columns * side, rows * side), Image.Resampling.BICUBIC)
        pixels = (np.asarray(picture, np.float32) / 255 - _MEAN) / _SPREAD
        with self.fast():
            inputs = torch.from_numpy(pixels).float().permute(2, 0, 1)[None].to(self.device)
            outputs = self.network(inputs, output_hidden_states=True)
            attention = self._attention(outputs.hidden_states[-2][0])
        vectors = normalize(outputs.last_hidden_state[0, 1:].float(), dim=1).half()
        colours = torch.from_numpy(to_lab(picture.reduce(side)))
        return Patches(vectors.view(rows, columns, -1).cpu(), attention.view(rows, columns).cpu(), colours)

    def _attention(self, states: Tensor) -> Tensor:
        """softmax(q k / sqrt(d)), as a mean over the heads. The fast kernels do not return it."""
        layer, heads = self.network.encoder.layer[-1], self.network.config.num_attention_heads
        queries, keys, *_ = (part for part in layer.attention.modules() if isinstance(part, nn.Linear))
        states = layer.norm1(states)
        query, key = queries(states[0]).unflatten(-1, (heads, -1)), keys(states[1:]).unflatten(-1, (heads, -1))
        return (torch.einsum("hd,phd->hp", query, key).float() / math.sqrt(query.shape[1])).softmax(dim=1).mean(dim=0)
