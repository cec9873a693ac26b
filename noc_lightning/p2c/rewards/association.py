"""r_A."""

from typing import TYPE_CHECKING

from torch import Tensor

from noc_lightning.data.module import CaptionDataModule
from noc_lightning.p2c.rewards.base import Reward, Rollouts

if TYPE_CHECKING:
    from noc_lightning.p2c.module import P2CModule


class AssociationReward(Reward):
    """A(x, y), from the module's association model."""

    def prepare(self, module: "P2CModule", data: CaptionDataModule) -> None:
        self._association = module.association
        self._association.prepare(module, data)

    def __call__(self, rollouts: Rollouts) -> Tensor:
        return self._association(rollouts.batch, rollouts.photos, rollouts.captions)
