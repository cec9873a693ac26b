"""Any vision model of transformers as an encoder."""

import inspect
import math
from typing import Any

from torch import Tensor, nn

from noc_lightning.core import ModelError
from noc_lightning.networks.encoders import Encoder
from noc_lightning.networks.frozen import Frozen
from noc_lightning.networks.hub import from_hub
from noc_lightning.networks.image_text import TransformersClip


class TransformersEncoder(Encoder):
    """A vision model such as DINOv2 or ResNet, or the image tower of SigLIP or CLIP.

    A photo's vector comes from SigLIP's attention pooling, else from the class token, else from the map's mean. SigLIP
    pools a box's patches in the same way, so that regions lie in its space of pictures and sentences too.

    Args:
        name: Its name on the hub, or a folder.
        size: The side that pictures are resized to; by default the model's own.
    """

    roi_size = 4

    def __init__(self, name: str = "google/siglip-base-patch16-224", size: int | None = None) -> None:
        self.name, self._size = name, size

    def load(self) -> nn.Module:
        whole = from_hub("AutoModel", self.name)
        network = getattr(whole, "vision_model", whole)
        arguments = inspect.signature(network.forward).parameters.keys()
        if "pixel_values" not in arguments or arguments & {"input_ids", "spatial_shapes", "decoder_inputs_embeds"}:
            raise ModelError(f"{self.name} is a {type(whole).__name__}, which is no encoder of square pictures.")
        images = from_hub("AutoImageProcessor", self.name)
        sides = dict(images.crop_size if getattr(images, "do_center_crop", False) else images.size)
        own_size = sides.get("height") or sides["shortest_edge"]
        self.size, self.mean, self.std = self._size or own_size, tuple(images.image_mean), tuple(images.image_std)
        stretches = self.size != own_size and "interpolate_pos_encoding" in arguments
        self._options: dict[str, Any] = {"interpolate_pos_encoding": True} if stretches else {}
        return network

    def encode(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(pixel_values=pixels, **self._options)
        features = outputs.last_hidden_state
        if features.ndim == 4:
            return features.mean(dim=(2, 3)), features
        if self.network.config.model_type.startswith("clip"):  # CLIP leaves this to whoever reads a token
            features = self.network.post_layernorm(features)
        side = math.isqrt(features.shape[1])  # class and register tokens come first
        maps = features[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        if self._pools_by_attention:
            return outputs.pooler_output, maps
        return features[:, 0] if features.shape[1] > side * side else features.mean(dim=1), maps

    def pool(self, maps: Tensor) -> Tensor:
        return self.network.head(maps.flatten(2).transpose(1, 2)) if self._pools_by_attention else super().pool(maps)

    def is_image_tower_of(self, model: Frozen) -> bool:
        is_same = type(model) is TransformersClip and model.name == self.name and self._size is None
        return is_same and from_hub("AutoConfig", self.name).model_type == "siglip"  # CLIP adds a projection

    @property
    def _pools_by_attention(self) -> bool:
        return self.network.config.model_type.startswith("siglip") and self.network.use_head
