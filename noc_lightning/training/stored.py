"""A LightningModule that its checkpoint describes in full."""

from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.plugins.io import TorchCheckpointIO

from noc_lightning import __version__
from noc_lightning.core import CheckpointError, InputError, warn
from noc_lightning.core.parts import Part, Spec, class_path, defaults_of, plain, warn_of_idle_settings
from noc_lightning.core.ranks import wait_for_all
from noc_lightning.core.specs import build, find_class, foreign_classes, without_inherited_defaults
from noc_lightning.data.features import PhotoNeeds
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.files.outputs import may_replace
from noc_lightning.files.text import PathLike
from noc_lightning.networks.devices import usable_device
from noc_lightning.training.checkpoint import (
    CHECKPOINT_FORMAT,
    ENTRY,
    AtomicCheckpointIO,
    check_same_vision,
    check_trust,
    vision_settings,
)
from noc_lightning.training.exported import read_captioner
from noc_lightning.training.learned import Learned
from noc_lightning.training.migration import upgrade


class StoredModule(LightningModule, Part):
    """Its life has three steps, which a subclass writes.

    1. `start`, in a fresh fit only, learns from the data what shapes the networks.
    2. `build` makes the networks from that, also when a checkpoint is loaded.
    3. `prepare` gets ready to train, in every fit.

    Args:
        learning_rate: Adam's.
        warmup_steps: Steps over which the rate rises from 0.
        epoch_decay: The factor by which the rate falls in the course of each epoch.
        weight_decay: Decoupled, as in AdamW.
    """

    fixed_arguments: ClassVar[frozenset[str]] = frozenset()
    """The arguments that made the network what it is, and that a trained one cannot change."""
    training_arguments: ClassVar[frozenset[str]] = frozenset()
    """The arguments that captioning has no use for."""
    learned_type: ClassVar[type[Learned]] = Learned
    learned: Any = None
    _coming_stage: str | None = None

    def __init__(
        self, learning_rate: float = 1e-3, warmup_steps: int = 0, epoch_decay: float = 1.0, weight_decay: float = 0.0
    ) -> None:
        super().__init__()
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self.epoch_decay, self.weight_decay = epoch_decay, weight_decay
        self.vision: Spec = {}
        self.data_spec: Spec = {}
        self.seed = 0

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_tracking and self.learned and name in self.fixed_arguments and value != getattr(self, name):
            warn(f"Setting {name} has no effect: the network is built already.")
            return
        super().__setattr__(name, value)

    def start(self, data: CaptionDataModule) -> None:
        """Read captions, word vectors and pretrained weights, and call `build`."""
        raise NotImplementedError

    def build(self, learned: Any) -> None:
        """Make the networks, from nothing but the arguments and a `learned_type`."""
        self.learned = learned

    def prepare(self, data: CaptionDataModule) -> None:
        """Get ready to train on `data`, and fetch every model that training needs."""
        warn_of_idle_settings(self, "model")
        warn_of_idle_settings(data, "data")
        if self.learned is None:
            self.seed = data.seed or 0
            self.start(data)
        self.vision, self.data_spec = self.vision_of(data), data.spec()
        data.provide(self.photo_needs)

    def vision_of(self, data: CaptionDataModule) -> Spec:
        """The data's settings that a trained network depends on."""
        return plain(vision_settings(data))

    @property
    def photo_needs(self) -> PhotoNeeds:
        """What the module needs in its batches beside the features."""
        return PhotoNeeds()

    @property
    def data(self) -> CaptionDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, CaptionDataModule):
            raise InputError(
                f"{type(self).__name__} needs one of noc_lightning's DataModules: pass it as `datamodule`."
            )
        return data

    def configure_callbacks(self) -> list[Callback]:
        """Lightning's first hook, on every rank. What the DataModule fetches and reads depends on what is needed."""
        self.data.provide(self.photo_needs)
        return []

    def setup(self, stage: str) -> None:
        if self.trainer.precision not in ("32-true", "bf16-mixed", "16-mixed"):
            raise InputError(
                f"The trainer's precision must be 32-true, bf16-mixed or 16-mixed, not {self.trainer.precision}."
            )
        strategy = self.trainer.strategy
        if type(strategy.checkpoint_io) is TorchCheckpointIO:
            strategy.checkpoint_io = AtomicCheckpointIO()
        check_same_vision(self.vision, self.data)
        self._coming_stage = stage

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Lightning reads a run's checkpoint after `setup`, then moves the module, and then makes DDP and optimizers.

        So only here is it known whether a fit is fresh, and the networks can still be made.
        """
        stage, self._coming_stage = self._coming_stage, None
        if stage and not self.trainer.interrupted:
            self.begin(stage)
        return super().to(*args, **kwargs)

    def begin(self, stage: str) -> None:
        """A stage of the trainer begins, and its checkpoint has been read if it has one."""
        if stage == "fit":
            self.prepare(self.data)
            wait_for_all()  # one rank may have downloaded for long
        self.data.provide(self.photo_needs)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # Lightning cannot clip the gradients of a fused optimizer under mixed precision.
        clips_mixed = bool(self.trainer.gradient_clip_val) and "mixed" in self.trainer.precision
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.AdamW(trained, self.learning_rate, weight_decay=self.weight_decay, fused=not clips_mixed)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        """Random numbers and learning rate are functions of the step, so a resumed run needs no saved state."""
        entropy = np.random.SeedSequence([self.seed, self.current_epoch, batch_idx, self.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        rate = self.learning_rate * min(1.0, (self.global_step + 1) / max(self.warmup_steps, 1))
        epochs = self.current_epoch + batch_idx / self.trainer.num_training_batches
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = rate * self.epoch_decay**epochs

    def on_fit_end(self) -> None:
        from noc_lightning.outputs.plots import is_our_plot, plot_metrics

        for logger in self.loggers if self.trainer.is_global_zero else ():
            if isinstance(logger, CSVLogger):
                logger.save()
                table, plot = Path(logger.log_dir, "metrics.csv"), Path(logger.log_dir, "metrics.png")
                if table.exists() and may_replace(plot, is_our_plot):
                    plot_metrics(table, plot)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[ENTRY] = {
            "format": CHECKPOINT_FORMAT,
            "version": __version__,
            "module": self.spec(),
            "data": self.data_spec,
            "vision": self.vision,
            "learned": self.learned.as_plain(),
            "seed": self.seed,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.adopt(upgrade(checkpoint[ENTRY]))

    def adopt(self, saved: dict[str, Any]) -> None:
        """Take on all that a checkpoint holds beside the weights."""
        self.check_fits(saved["module"], "The checkpoint")
        self.vision, self.data_spec, self.seed = saved["vision"], saved["data"], saved["seed"]
        if self._trainer is not None:
            check_same_vision(self.vision, self.data)
        with torch.inference_mode(False):  # else a module that was tested could not be trained
            self.build(self.learned_type(**saved["learned"]))

    def restore(self, checkpoint: dict[str, Any], path: PathLike) -> None:
        try:
            self.on_load_checkpoint(checkpoint)
            self.load_state_dict(checkpoint["state_dict"])
        except (KeyError, RuntimeError, TypeError) as error:
            raise CheckpointError(path, "is damaged: its weights do not fit its settings. Use another.") from error

    def check_fits(self, saved: Spec, source: object, ignoring: frozenset[str] = frozenset()) -> None:
        """Refuse weights of another method, or of another shape than this module's arguments ask for."""
        if saved["class_path"] not in {class_path(base) for base in type(self).__mro__}:
            raise InputError(
                f"{source} holds a {saved['class_path']}, not a {type(self).__name__}. Use that method's config."
            )
        stored = plain(defaults_of(type(self))) | saved["init_args"]
        for name in sorted(self.fixed_arguments - ignoring):
            if (was := stored.get(name)) != plain(self.arguments.get(name)):
                raise InputError(f"{source} was trained with model.{name} = {was}, which cannot change afterwards.")

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: PathLike,
        map_location: torch.device | str = "cpu",
        trust_classes: bool = False,
        **overrides: Any,
    ) -> Self:
        """The module as it was saved, in evaluation mode.

        Args:
            trust_classes: Allow the import of classes from outside this package that the checkpoint names.
            overrides: Constructor arguments to change, such as `beam_size=5`.
        """
        return cls.load_saved(checkpoint_path, map_location, trust_classes, overrides, to_train=True)

    @classmethod
    def load_saved(
        cls, path: PathLike, device: torch.device | str, trust_classes: bool, overrides: dict[str, Any], to_train: bool
    ) -> Self:
        device = usable_device(device)
        checkpoint = read_captioner(path)
        spec = checkpoint[ENTRY]["module"]
        if not trust_classes:
            check_trust(path, {"class_path": spec["class_path"]}, [class_path(cls)])
        saved_class = cls if spec["class_path"] == class_path(cls) else find_class(spec["class_path"])
        if not issubclass(saved_class, cls):
            raise CheckpointError(path, f"holds a {saved_class.__name__}, not a {cls.__name__}.")
        kept = {name: value for name, value in spec["init_args"].items() if name not in overrides}
        kept = kept if to_train else saved_class.without_foreign_training_parts(kept)
        if not trust_classes:
            check_trust(path, kept)
        if checkpoint[ENTRY]["format"] == 1:
            kept = without_inherited_defaults(kept, saved_class)
        module = saved_class(**build(kept), **overrides)
        module.restore(checkpoint, path)
        return module.to(device).eval()

    @classmethod
    def without_foreign_training_parts(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        """Saved arguments, less the user's losses and the like: to caption, no one must have or trust their code."""
        foreign = {name for name in cls.training_arguments if foreign_classes(arguments.get(name))}
        return {name: None if name in foreign else value for name, value in arguments.items()}
