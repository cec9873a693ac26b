"""The LightningModule for any captioner that is trained by `objectives/`."""

from collections import defaultdict, deque
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from noc_lightning.core import say, warn
from noc_lightning.core.parts import Spec
from noc_lightning.data.batch import Batch
from noc_lightning.data.features import PhotoNeeds
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import Records
from noc_lightning.data.sources import Photos
from noc_lightning.objectives.association.base import Association
from noc_lightning.objectives.association.clip import ClipAssociation
from noc_lightning.objectives.loss_input import LossInput
from noc_lightning.objectives.losses.base import Loss
from noc_lightning.objectives.losses.cross_entropy import CrossEntropy
from noc_lightning.objectives.losses.paraphrasing import Paraphrasing
from noc_lightning.objectives.losses.self_critical import SelfCritical
from noc_lightning.objectives.losses.self_training import SelfTraining
from noc_lightning.objectives.part import Resources, TrainingData
from noc_lightning.objectives.rewards.association import AssociationReward
from noc_lightning.objectives.rewards.base import Reward
from noc_lightning.objectives.rewards.cider import CiderReward
from noc_lightning.objectives.rewards.repetition import RepetitionReward
from noc_lightning.objectives.training import Objectives, switched_on
from noc_lightning.text.vectors import DEFAULT_VECTORS, WordVectors
from noc_lightning.training.checkpoint import ENTRY
from noc_lightning.training.exported import read_captioner
from noc_lightning.training.module import CaptioningModule

_LOSSES = ("cross_entropy", "paraphrasing", "self_training", "self_critical")
_REWARDS = ("cider_reward", "association_reward", "repetition_reward")


class StageBefore(NamedTuple):
    learned: dict[str, Any]
    vision: Spec
    weights: dict[str, Tensor]


class ObjectivesModule(CaptioningModule):
    """It stands between the objectives and Lightning. A subclass makes the `writer`.

    Args:
        init_from: The stage before: a checkpoint, a run's folder, or an exported captioner. Read in a fresh fit only.
        word_vectors: For the repetition reward and VIFIDEL. Read in a fresh fit only.
        cross_entropy: L_s2s.
        paraphrasing: L_P.
        self_training: Beyond the paper: learning from the model's own captions, with a name put in.
        self_critical: The policy gradient on the rewards.
        extra_losses: Your own.
        cider_reward: For captioned photos.
        association_reward: For all photos.
        repetition_reward: For uncaptioned photos.
        extra_rewards: Your own.
        association: A(x, y) for the gate and its reward; by default CLIP ViT-B/32's cosine.
    """

    training_arguments: ClassVar[frozenset[str]] = frozenset(
        [*_LOSSES, *_REWARDS, "extra_losses", "extra_rewards", "association"]
    )
    objectives: Objectives
    association: Association
    writer: Any

    def __init__(
        self,
        init_from: str | Path | None = None,
        word_vectors: str | Path | None = DEFAULT_VECTORS,
        cross_entropy: CrossEntropy | None = None,
        paraphrasing: Paraphrasing | None = None,
        self_training: SelfTraining | None = None,
        self_critical: SelfCritical | None = None,
        extra_losses: list[Loss] | None = None,
        cider_reward: CiderReward | None = None,
        association_reward: AssociationReward | None = None,
        repetition_reward: RepetitionReward | None = None,
        extra_rewards: list[Reward] | None = None,
        association: Association | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.init_from, self.word_vectors = init_from, word_vectors
        self.association = association or ClipAssociation()
        given: list[Loss | None] = [cross_entropy, paraphrasing, self_training, self_critical]
        losses = dict(zip(_LOSSES, given, strict=True))
        self.has_default_loss = not any(losses.values()) and not extra_losses
        if self.has_default_loss:
            losses["cross_entropy"] = CrossEntropy()
        rewards: list[Reward | None] = [cider_reward, association_reward, repetition_reward]
        rewarded = switched_on(dict(zip(_REWARDS, rewards, strict=True)), extra_rewards)
        self.objectives = Objectives(switched_on(losses, extra_losses), rewarded, self.association)
        self._examples: dict[str, deque[str]] = defaultdict(partial(deque, maxlen=3))

    def idle_settings(self) -> dict[str, str]:
        idle = {} if "self_training" in self.objectives.losses else super().idle_settings()
        needs = [part.needs() for part in self.objectives.parts()]
        if not any(need.rewards for need in needs):
            idle |= dict.fromkeys([*_REWARDS, "extra_rewards"], "rewards are learned only by model.self_critical")
        if not any(need.association for need in needs):
            idle["association"] = "no gate or reward asks it"
        if not any(need.word_vectors for need in needs):
            idle["word_vectors"] = "no loss or reward of this stage uses them"
        return idle

    def read_stage_before(self, may_differ: Collection[str] = ()) -> StageBefore | None:
        """What `init_from` holds, if it fits this module's `fixed_arguments`."""
        if self.init_from is None:
            return None
        checkpoint = read_captioner(self.init_from)
        saved = checkpoint[ENTRY]
        self.check_fits(saved["module"], self.init_from, ignoring=frozenset(may_differ))
        say(f"Starting from {self.init_from}")
        if saved["seed"] != self.seed:
            warn(
                f"{self.init_from} was trained with seed {saved['seed']}, and this run has seed {self.seed}. "
                "`lightning recipe` runs all stages with one seed."
            )
        return StageBefore(saved["learned"], saved["vision"], checkpoint["state_dict"])

    def read_vectors(self, data: CaptionDataModule) -> WordVectors:
        """Vectors for the words that the captioner can write."""
        raise NotImplementedError

    @property
    def photo_needs(self) -> PhotoNeeds:
        return self.objectives.photo_needs

    def prepare(self, data: CaptionDataModule) -> None:
        self.objectives.association = self.association
        super().prepare(data)
        self.objectives.setup(self._resources(data), partial(self.read_vectors, data))
        epochs = self.trainer.max_epochs if self._trainer else None
        for name, loss in self.objectives.losses.items():
            if epochs is not None and 0 < epochs <= loss.from_epoch:
                warn(f"model.{name} has no effect: it begins at epoch {loss.from_epoch}, and training ends before.")

    def _resources(self, data: CaptionDataModule) -> Resources:
        def photos() -> list[Photos]:
            return [data.photos(split, training=True) for split in self.photo_needs.splits if data.batch_sizes[split]]

        training_data = TrainingData(
            captioned=data.records("train") if data.batch_sizes["train"] else Records(),
            has_uncaptioned=data.batch_sizes["uncaptioned"] > 0,
            detected_classes=self.learned.classes,
            label_classes=list(data.classes.values()),
            encoder=data.vision.encoder,
            feature_width=self.learned.width,
            is_novel=self.is_novel,
            constraint_names=lambda found: self.constraints(found, self.learned.ancestors, self.is_novel),
            locate=data.locate,
            photos=photos,
            uncaptioned_batches=lambda: data.eval_loader("uncaptioned", training=True),
        )
        return Resources(self.writer, training_data, self.length_penalty)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return self.objectives.terms(LossInput(self, batch), self.current_epoch)

    def note(self, name: str, value: Tensor | float) -> None:
        if self.training and self._trainer is not None:
            self.log(f"train/{name}", value, prog_bar=name in ("reward", "open_gates"), batch_size=1)

    def note_example(self, name: str, text: str) -> None:
        self._examples[name].append(text)

    def on_train_epoch_end(self) -> None:
        for name in list(self._examples):
            self.log_text(f"train/{name}", "\n  ".join([f"Some {name}:", *self._examples.pop(name)]))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint[ENTRY]["objectives"] = self.objectives.state_dict()

    def adopt(self, saved: dict[str, Any]) -> None:
        super().adopt(saved)
        if "objectives" in saved:  # an exported captioner has none
            self.objectives.load_state_dict(saved["objectives"])
