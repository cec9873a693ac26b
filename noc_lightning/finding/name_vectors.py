"""Names in a CLIP-family model's space, where they can be compared with pictures and with each other."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from noc_lightning.finding.findings import Finding
from noc_lightning.finding.vector_cache import VectorCache
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.text.catalog import COCO_CLASSES, everyday_classes

PROMPT = "a photo of a {}."


class Affinity(NamedTuple):
    """How near a name is to a noun.

    Attributes:
        similarity: Semantic matching: the cosine of the two words.
        fit: Visual matching: the cosine of the noun with the part of the photo where the name was found; 0 if none.
        advantage: How much better the name fits there than the noun does, if that is known.
    """

    similarity: float
    fit: float = 0.0
    advantage: float | None = None


class NameVectors:
    """Each name is encoded once, and kept in the cache folder."""

    def __init__(self, model: ImageTextModel) -> None:
        self.model = model

    def of(self, names: Sequence[str]) -> Tensor:
        """(names, width), of length 1."""
        prompts = [name if name.lower().startswith(("a ", "an ", "the ")) else PROMPT.format(name) for name in names]
        return torch.stack(self._cache.get(prompts, self.model.embed_texts))

    def similarities(self, name: str, words: Sequence[str]) -> list[float]:
        """Cosines after the mean of everyday names is taken away. All names are near each other in the space itself."""
        vectors = normalize(self.of([name, *words]) - self._centre, dim=1)
        return (vectors[1:] @ vectors[0]).tolist()

    def fits(self, picture: Tensor, names: Sequence[str]) -> list[float]:
        """Each name's cosine with a picture's vector, less that of the mean everyday name."""
        return ((self.of(names) - self._centre) @ picture).tolist() if names else []

    def nearest(self, picture: Tensor, names: Sequence[str]) -> str:
        """The name that fits a picture's vector best."""
        return names[int((self.of(names) @ picture).argmax())]

    def affinities(self, finding: Finding, nouns: Sequence[str]) -> list[Affinity]:
        """How near the finding's name is to each of a draft's nouns, in meaning and in the photo."""
        item, view = finding.object, finding.view
        similarities = self.similarities(item.stands_for or item.look_for, nouns)
        if view is None:
            return [Affinity(similarity) for similarity in similarities]
        fits = (self.of(nouns) @ view).tolist()
        is_more_exact_than_any_noun = item.examples or item.stands_for or item.name.lower() not in everyday_classes()
        fit_of_name = 1.0 if is_more_exact_than_any_noun else float(self.of([item.look_for.lower()])[0] @ view)
        pairs = zip(similarities, fits, strict=True)
        return [Affinity(similarity, fit, fit_of_name - fit) for similarity, fit in pairs]

    @cached_property
    def _centre(self) -> Tensor:
        return self.of(list(COCO_CLASSES.values())[::2]).mean(dim=0)

    @cached_property
    def _cache(self) -> VectorCache:
        return VectorCache("names", self.model.fingerprint(), 16 if self.model.device.type == "cpu" else 512)
