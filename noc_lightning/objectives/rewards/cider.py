"""r_CIDEr."""

import torch
from torch import Tensor

from noc_lightning.data.records import Record
from noc_lightning.metrics.cider import CiderScorer
from noc_lightning.objectives.part import Needs, Resources
from noc_lightning.objectives.rewards.base import Reward, Rollouts


class CiderReward(Reward):
    """CIDEr-D against the photo's references, with the end as a word and the training set's frequencies."""

    def applies_to(self, record: Record) -> bool:
        return bool(record.captions)

    def needs(self) -> Needs:
        return Needs("captioned")

    def idle_settings(self) -> dict[str, str]:
        return {"photos": "CIDEr needs references"} if self.photos == "uncaptioned" else {}

    def setup(self, resources: Resources) -> None:
        records = resources.data.captioned
        self._positions = {record.id: position for position, record in enumerate(records)}
        self._scorer = CiderScorer(record.captions for record in records)

    def __call__(self, rollouts: Rollouts) -> Tensor:
        photos = [self._positions[rollouts.batch.records[row].id] for row in rollouts.photos]
        return torch.from_numpy(self._scorer(rollouts.captions, photos, rollouts.ended))
