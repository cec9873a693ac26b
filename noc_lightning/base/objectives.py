"""The LightningModule for any captioner that is trained by `objectives/`."""

from collections import defaultdict, deque
from functools import partial
from typing import Any

from torch import Tensor

from noc_lightning.base.checkpoint import ENTRY
from noc_lightning.base.module import CaptioningModule
from noc_lightning.core.messages import warn
from noc_lightning.data.batch import Batch
from noc_lightning.data.features import ImageVectors
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import Records
from noc_lightning.data.sources import Photos
from noc_lightning.objectives.association.base import Association
from noc_lightning.objectives.loss_input import LossInput
from noc_lightning.objectives.losses.base import Loss
from noc_lightning.objectives.losses.paraphrasing import Paraphrasing
from noc_lightning.objectives.paraphraser import Paraphraser
from noc_lightning.objectives.part import Objective, Resources, TrainingData
from noc_lightning.objectives.rewards.base import Reward
from noc_lightning.objectives.training import Objectives
from noc_lightning.text.vectors import WordVectors


class ObjectivesModule(CaptioningModule):
    """It stands between the objectives and Lightning. A subclass makes `objectives`, `association` and `writer`."""

    objectives: Objectives
    association: Association
    writer: Any

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._examples: dict[str, deque[str]] = defaultdict(partial(deque, maxlen=3))

    def read_vectors(self, data: CaptionDataModule) -> WordVectors:
        """Vectors for the words that the captioner can write."""
        raise NotImplementedError

    @property
    def active_losses(self) -> dict[str, Loss]:
        return self.objectives.losses

    @property
    def active_rewards(self) -> dict[str, Reward]:
        return self.objectives.rewards

    @property
    def image_vectors(self) -> ImageVectors:
        return self.objectives.image_vectors

    def prepare(self, data: CaptionDataModule) -> None:
        self.objectives.association = self.association
        super().prepare(data)
        self.objectives.setup(self._resources(data), partial(self.read_vectors, data))
        for part in self.objectives.parts():  # the hooks of release 0.1, where a user has written them
            if type(part).prepare is not Objective.prepare:
                with part.untracked():
                    part.prepare(self, data)
            if isinstance(part, Paraphrasing) and type(part.paraphraser).prepare is not Paraphraser.prepare:
                part.paraphraser.prepare(data)
        epochs = self.trainer.max_epochs if self._trainer else None
        for name, loss in self.active_losses.items():
            if epochs is not None and 0 < epochs <= loss.from_epoch:
                warn(f"model.{name} has no effect: it begins at epoch {loss.from_epoch}, and training ends before.")

    def set_up_part(self, part: Objective, data: CaptionDataModule) -> None:
        """For a part that a user's part has made for itself."""
        self.objectives.hand_over(part, self._resources(data), partial(self.read_vectors, data))

    def load_vectors(self, data: CaptionDataModule) -> WordVectors:
        """For a user's `prepare`. The checkpoint keeps them for a resumed run."""
        self.objectives.word_vectors = self.objectives.word_vectors or self.read_vectors(data)
        return self.objectives.word_vectors

    def _resources(self, data: CaptionDataModule) -> Resources:
        def photos() -> list[Photos]:
            splits = [split for split in self.image_vectors.splits if data.batch_sizes[split]]
            return [data.photos(split, True, self.image_vectors) for split in splits]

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
            uncaptioned_batches=lambda: data.eval_loader("uncaptioned", True, self.image_vectors),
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
        self.objectives.load_state_dict(saved["objectives"])
