"""Names in a CLIP-family model's space, where they can be compared with pictures and with each other."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import normalize

from noc_lightning.core import DEFAULT_FINDER
from noc_lightning.finding.vector_cache import VectorCache
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.text.catalog import COCO_CLASSES

PROMPT = "a photo of a {}."
LIST_VECTORS = Path(__file__).with_name("list_vectors.safetensors")
"""The default finder's vectors of the built-in lists, from `experiments/list_vectors.py`."""


class NameVectors:
    """Each name is encoded once, and kept in the cache folder."""

    def __init__(self, model: ImageTextModel) -> None:
        self.model = model

    def of(self, names: Sequence[str]) -> Tensor:
        """(names, width), of length 1."""
        return torch.stack(self._cache.get(list(map(prompt_for, names)), self.model.embed_texts))

    def similarities(self, name: str, words: Sequence[str]) -> list[float]:
        """Cosines after the mean of everyday names is taken away. All names are near each other in the space itself."""
        vectors = normalize(self.of([name, *words]) - self._centre, dim=1)
        return (vectors[1:] @ vectors[0]).tolist()

    def fits(self, picture: Tensor, names: Sequence[str]) -> list[float]:
        """Each name's cosine with a picture's vector, less that of the mean everyday name."""
        return ((self.of(names) - self._centre) @ picture).tolist() if names else []

    def nearest(self, picture: Tensor, names: Sequence[str], most: int) -> list[str]:
        """The names that fit a picture's vector best."""
        return [names[row] for row in (self.of(names) @ picture).topk(most).indices.tolist()]

    @cached_property
    def _centre(self) -> Tensor:
        return self.of(list(COCO_CLASSES.values())[::2]).mean(dim=0)

    @cached_property
    def _cache(self) -> VectorCache:
        at_once = 16 if self.model.device.type == "cpu" else 512
        return VectorCache("names", self.model.cache_key(), at_once, self._shipped())

    def _shipped(self) -> dict[str, Tensor]:
        """By prompt. The learned scale tells whether the model still has the weights that made them."""
        if getattr(self.model, "name", None) != DEFAULT_FINDER:
            return {}
        with safe_open(LIST_VECTORS, "pt") as file:
            stated, vectors = file.metadata(), normalize(file.get_tensor("vectors").float(), dim=1)
        is_same_model = math.isclose(float(stated["scale"]), self.model.scale, rel_tol=1e-5)
        return dict(zip(stated["prompts"].split("\n"), vectors, strict=True)) if is_same_model else {}


def prompt_for(name: str) -> str:
    return name if name.lower().startswith(("a ", "an ", "the ")) else PROMPT.format(name)
