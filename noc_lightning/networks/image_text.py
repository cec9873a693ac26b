"""Models that put pictures and sentences in one space: CLIP and its family."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import normalize

from noc_lightning.core import InputError, ModelError
from noc_lightning.networks.frozen import Frozen
from noc_lightning.networks.hub import from_hub


class ImageTextModel(Frozen):
    """Subclasses write `load`, `image_features` and `text_features`."""

    def image_features(self, pictures: Sequence[Image.Image]) -> Tensor:
        raise NotImplementedError

    def text_features(self, texts: Sequence[str]) -> Tensor:
        raise NotImplementedError

    @property
    def scale(self) -> float:
        """What the model multiplies a cosine by before its softmax or sigmoid."""
        return float(self.network.logit_scale.exp())

    def embed_images(self, pictures: Sequence[Image.Image]) -> Tensor:
        """(pictures, width), of length 1."""
        kept = self.remembered(
            pictures, lambda new: [{"view": one} for one in self._embed(self.image_features, new, 8)]
        )
        return torch.stack([tensors["view"] for tensors in kept]).to(self.device)

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """(texts, width), of length 1. A text that stands twice is encoded once."""
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        return self._embed(self.text_features, list(rows), 32)[[rows[text] for text in texts]]

    def _embed(self, features: Callable[[Any], Tensor], items: Sequence[Any], on_cpu: int) -> Tensor:
        step = on_cpu if self.device.type == "cpu" else 16 * on_cpu
        with torch.no_grad(), self.fast():
            vectors = [features(items[start : start + step]) for start in range(0, len(items), step)]
        if not (joined := torch.cat(vectors).float()).isfinite().all():
            raise ModelError(f"{getattr(self, 'name', type(self).__name__)} gives vectors that are not numbers.")
        return normalize(joined, dim=1)


class TransformersClip(ImageTextModel):
    """CLIP or SigLIP through transformers.

    Args:
        name: Its name on the hub, or a folder.
    """

    def __init__(self, name: str = "openai/clip-vit-base-patch32") -> None:
        self.name = name

    def load(self) -> nn.Module:
        network = from_hub("AutoModel", self.name)
        if not hasattr(network, "get_text_features"):
            raise InputError(f"{self.name} is a {type(network).__name__}, not an image-text model such as CLIP.")
        return network

    @cached_property
    def processor(self) -> Any:
        return from_hub("AutoProcessor", self.name)

    def fetch(self) -> None:
        self.network, self.processor  # noqa: B018

    def image_features(self, pictures: Sequence[Image.Image]) -> Tensor:
        inputs = self.processor.image_processor(images=list(pictures), return_tensors="pt")
        return self.network.get_image_features(**inputs.to(self.device)).pooler_output

    def text_features(self, texts: Sequence[str]) -> Tensor:
        return self.network.get_text_features(**self.tokenize(texts).to(self.device)).pooler_output

    def tokenize(self, texts: Sequence[str]) -> Any:
        """The tokenizer cuts an over-long text before it adds the end token, where CLIP reads its vector."""
        config = self.network.config
        # SigLIP reads the last slot and was trained on padded text, so it needs every slot.
        padding = "max_length" if config.model_type.startswith("siglip") else "longest"
        slots = config.text_config.max_position_embeddings
        return self.processor.tokenizer(
            list(texts), padding=padding, truncation=True, max_length=slots, return_tensors="pt"
        )
