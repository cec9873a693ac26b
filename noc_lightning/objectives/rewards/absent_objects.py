"""A reward against objects that are not there. It is not in the paper."""

from noc_lightning.data.records import Record
from noc_lightning.names.class_mentions import ClassMentions
from noc_lightning.objectives.part import Resources
from noc_lightning.objectives.rewards.base import Reward, Rollouts


class AbsentObjectsReward(Reward):
    """Minus the number of classes that a caption names and that neither the photo's labels nor its references have.

    Silence earns the most, so it needs the CIDEr reward beside it.
    """

    def applies_to(self, record: Record) -> bool:
        return super().applies_to(record) and record.labels is not None

    def setup(self, resources: Resources) -> None:
        self._mentions = ClassMentions(resources.data.label_classes)

    def __call__(self, rollouts: Rollouts) -> list[float]:
        rewards = []
        for photo, caption in zip(rollouts.photos, rollouts.captions, strict=True):
            record = rollouts.batch.records[photo]
            rewards.append(-float(len(set(self._mentions.absent(caption, record.labels or (), record.captions)))))
        return rewards
