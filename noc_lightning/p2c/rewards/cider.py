"""r_CIDEr."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import Record
from noc_lightning.metrics.cider import CiderScorer
from noc_lightning.p2c.rewards.base import Reward, Rollouts

if TYPE_CHECKING:
    from noc_lightning.p2c.module import P2CModule


class CiderReward(Reward):
    """CIDEr-D against the photo's references, with the end as a word and the training set's frequencies."""

    def applies_to(self, record: Record) -> bool:
        return bool(record.captions)

    def prepare(self, module: "P2CModule", data: CaptionDataModule) -> None:
        records = data.records("train")
        self._positions = {record.id: position for position, record in enumerate(records)}
        self._scorer = CiderScorer(record.captions for record in records)

    def __call__(self, rollouts: Rollouts) -> Tensor:
        photos = [self._positions[rollouts.batch.records[row].id] for row in rollouts.photos]
        return torch.from_numpy(self._scorer(rollouts.captions, photos, rollouts.ended))
