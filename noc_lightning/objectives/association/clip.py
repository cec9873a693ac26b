"""CLIP and its family as association models."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from noc_lightning.data.batch import Batch
from noc_lightning.networks.image_text import ImageTextModel, TransformersClip
from noc_lightning.objectives.association.base import Association
from noc_lightning.objectives.part import Needs, Resources


def retrieval_in_batch(images: Tensor, texts: Tensor, scale: float) -> Tensor:
    """The mean of the diagonals of softmax(scale x cosines) over photos and over captions. Both are (photos, width)."""
    logits = scale * texts @ images.T
    return (logits.softmax(dim=0).diagonal() + logits.softmax(dim=1).diagonal()) / 2


class ClipAssociation(Association):
    """The image vectors come from the feature store, so training runs only the text tower.

    Args:
        model: By default CLIP ViT-B/32.
        score: The `cosine`; the probability of retrieving the photo from a fixed `bank` of training photos; or from
            the device's `batch`, as in the authors' code, which says nothing at batch size 1.
        scale: The factor on the score. A cosine varies far less than a probability.
        bank_size: For `bank`.
    """

    def __init__(
        self,
        model: ImageTextModel | None = None,
        score: Literal["cosine", "bank", "batch"] = "cosine",
        scale: float = 1.0,
        bank_size: int = 512,
    ) -> None:
        self.model, self.score, self.scale, self.bank_size = model or TransformersClip(), score, scale, bank_size

    @property
    def _key(self) -> str:
        return f"{type(self.model).__name__}{list(self.model.arguments.values())}"

    def needs(self) -> Needs:
        return Needs(image_vectors={self._key: self.model})

    def idle_settings(self) -> dict[str, str]:
        return {} if self.score == "bank" else {"bank_size": f"the score is {self.score}"}

    def setup(self, resources: Resources) -> None:
        self.model.fetch()
        self._training_photos = resources.data.photos
        vars(self).pop("_bank", None)  # that of an earlier fit's data

    @cached_property
    def _bank(self) -> tuple[dict[str, int], Tensor]:
        """Evenly spaced training photos, by their files, and their vectors."""
        splits, chosen = self._training_photos(), []
        for photos in splits:
            spaced = np.linspace(0, len(photos) - 1, max(self.bank_size // len(splits), 1), dtype=int)
            chosen += [photos[row] for row in np.unique(spaced)]
        vectors = np.stack([features.vectors[self._key] for _, features in chosen])
        rows = {f"{record.path}{record.span}": row for row, (record, _) in enumerate(chosen)}
        return rows, torch.from_numpy(vectors).float()

    @torch.no_grad()
    def __call__(self, batch: Batch, photos: Sequence[int], captions: Sequence[str]) -> Tensor:
        images = batch.vectors[self._key][list(photos)]
        texts = self.model.to(images.device).embed_texts(captions)
        with torch.autocast(images.device.type, enabled=False):
            cosines = (images * texts).sum(dim=1)
            if self.score == "bank":
                return self.scale * self._in_bank(cosines, texts, [batch.records[row] for row in photos])
            return self.scale * (cosines if self.score == "cosine" else self._in_batch(images, texts, photos))

    def _in_bank(self, cosines: Tensor, texts: Tensor, records: list) -> Tensor:
        rows, bank = self._bank
        rows_in_bank = torch.tensor([rows.get(f"{record.path}{record.span}", -1) for record in records])
        is_own = (rows_in_bank[:, None] == torch.arange(len(bank))).to(texts.device)
        others = (texts @ bank.to(texts.device).T).masked_fill(is_own, -torch.inf)
        return (self.model.scale * torch.cat([cosines[:, None], others], dim=1)).softmax(dim=1)[:, 0]

    def _in_batch(self, images: Tensor, texts: Tensor, photos: Sequence[int]) -> Tensor:
        """Every photo's first caption makes one batch, every photo's second caption the next, and so on."""
        seen: Counter[int] = Counter()
        rounds: dict[int, list[int]] = {}
        for row, photo in enumerate(photos):
            rounds.setdefault(seen[photo], []).append(row)
            seen[photo] += 1
        scores = images.new_zeros(len(photos))
        for rows in rounds.values():
            scores[rows] = retrieval_in_batch(images[rows], texts[rows], self.model.scale)
        return scores
