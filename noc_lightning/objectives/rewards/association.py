"""r_A."""

from torch import Tensor

from noc_lightning.objectives.part import Needs, Resources
from noc_lightning.objectives.rewards.base import Reward, Rollouts


class AssociationReward(Reward):
    """A(x, y), from the module's association model."""

    def needs(self) -> Needs:
        return Needs(self.photos, association=self.photos)

    def setup(self, resources: Resources) -> None:
        self._association = resources.association

    def __call__(self, rollouts: Rollouts) -> Tensor:
        return self._association(rollouts.batch, rollouts.photos, rollouts.captions)
