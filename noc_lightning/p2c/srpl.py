"""SR-PL (Liu et al., 2018): a small image-caption retrieval model, and the module that trains it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from noc_lightning.core import CheckpointError, InputError
from noc_lightning.core.specs import matches
from noc_lightning.data.batch import Batch
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.objectives.association.base import Association
from noc_lightning.objectives.part import Resources
from noc_lightning.text.vocabulary import Vocabulary, split_words
from noc_lightning.training.learned import Learned
from noc_lightning.training.stored import StoredModule

_LONGEST = 50


def triplet_loss(cosines: Tensor, photos: Tensor, margin: float) -> Tensor:
    """The mean over captions of the hinge on the hardest other photo, plus that on the photo's hardest other caption.

    `cosines` is (captions, photos), and `photos` (captions,) gives each caption's own.
    """
    is_right = photos[:, None] == torch.arange(cosines.shape[1], device=photos.device)
    right, wrong = cosines[is_right], cosines.masked_fill(is_right, -2)
    return ((margin + wrong.amax(dim=1) - right).relu() + (margin + wrong.amax(dim=0)[photos] - right).relu()).mean()


@dataclass(kw_only=True)
class SrplLearned(Learned):
    words: list[str]


class SrplModule(StoredModule):
    """Trains SR-PL on the captioned photos: a GRU over the words, and a linear layer on the image vector.

    Args:
        embedding_size: Of a word.
        joint_size: Of the shared space.
        margin: Of the triplet loss.
        min_word_count: Rarer words are left out of the vocabulary.
    """

    learned_type = SrplLearned
    fixed_arguments = frozenset(["embedding_size", "joint_size", "min_word_count"])

    def __init__(
        self,
        embedding_size: int = 300,
        joint_size: int = 1024,
        margin: float = 0.2,
        min_word_count: int = 4,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.embedding_size, self.joint_size = embedding_size, joint_size
        self.margin, self.min_word_count = margin, min_word_count

    def start(self, data: CaptionDataModule) -> None:
        if data.batch_sizes["train"] < 2:
            raise InputError("SR-PL learns from batches of two or more captioned photos.")
        counts = Counter(chain.from_iterable(map(split_words, data.records("train").captions())))
        words = Vocabulary.from_counts(counts, self.min_word_count).words
        self.build(SrplLearned(words=words, width=data.feature_width))

    def build(self, learned: SrplLearned) -> None:
        super().build(learned)
        self.vocabulary = Vocabulary(learned.words)
        self.words = nn.Embedding(len(self.vocabulary), self.embedding_size)
        self.gru = nn.GRU(self.embedding_size, self.joint_size, batch_first=True)
        self.image = nn.Sequential(nn.LayerNorm(learned.width), nn.Linear(learned.width, self.joint_size))

    def forward(self, images: Tensor, captions: Sequence[str]) -> Tensor:
        """(photos, width) and captions -> cosines, (captions, photos)."""
        rows = [
            torch.tensor([Vocabulary.START, *self.vocabulary.encode(split_words(text)[:_LONGEST])]) for text in captions
        ]
        with torch.autocast("cpu", enabled=False):
            hidden, _ = self.gru(self.words(pad_sequence(rows, batch_first=True).to(images.device)))
        last = hidden[list(range(len(rows))), [len(row) - 1 for row in rows]]
        return (normalize(last.float(), dim=1) @ normalize(self.image(images).float(), dim=1).T).float()

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss, _ = self._judge(batch)
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch))
        return loss

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        if any(batch.references):
            loss, recall = self._judge(batch)
            scores = {"val/loss": loss, "val/recall_in_batch": recall}
            self.log_dict(scores, prog_bar=True, batch_size=len(batch), sync_dist=True)

    def _judge(self, batch: Batch) -> tuple[Tensor, Tensor]:
        rows, captions = batch.flat_references()
        photos, cosines = torch.tensor(rows, device=self.device), self(batch.image, captions)
        return triplet_loss(cosines, photos, self.margin), (cosines.argmax(dim=1) == photos).float().mean()


class SrplAssociation(Association):
    """The cosine in a trained SR-PL's space.

    Args:
        checkpoint: From `lightning fit` with an `SrplModule`, on features of the same encoder.
    """

    def __init__(self, checkpoint: str | Path) -> None:
        self.checkpoint = checkpoint

    def setup(self, resources: Resources) -> None:
        self._model = SrplModule.load_from_checkpoint(self.checkpoint)
        is_same_encoder = matches(self._model.vision["encoder"], resources.data.encoder)
        if not is_same_encoder or self._model.learned.width != resources.data.feature_width:
            raise CheckpointError(
                self.checkpoint, "was trained on another encoder's features. Train SR-PL on this data."
            )

    @torch.no_grad()
    def __call__(self, batch: Batch, photos: Sequence[int], captions: Sequence[str]) -> Tensor:
        return self._model.to(batch.device)(batch.image, captions)[list(range(len(captions))), list(photos)]
