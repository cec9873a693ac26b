"""A LightningModule that its checkpoint describes in full."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.plugins.io import TorchCheckpointIO

from noc_lightning import __version__
from noc_lightning.base.checkpoint import (
    CHECKPOINT_FORMAT,
    ENTRY,
    AtomicCheckpointIO,
    check_same_vision,
    check_trust,
    read_checkpoint,
    vision_spec,
)
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.errors import CheckpointError, InputError, first_line
from noc_lightning.files.text import PathLike
from noc_lightning.parts import Part, Spec, build, class_path, find_class, plain

Assets = dict[str, Any]


class StoredModule(LightningModule, Part):
    """Its networks are built from *assets*: plain data that a fresh fit gathers once, and that checkpoints keep.

    Args:
        learning_rate: Adam's.
        warmup_steps: Steps over which the rate rises from 0.
        epoch_decay: The factor by which the rate falls in the course of each epoch.
        weight_decay: Decoupled, as in AdamW.
    """

    fixed_arguments: ClassVar[frozenset[str]] = frozenset()
    """The arguments that made the network what it is, and that a trained one cannot change."""

    def __init__(
        self, learning_rate: float = 1e-3, warmup_steps: int = 0, epoch_decay: float = 1.0, weight_decay: float = 0.0
    ) -> None:
        super().__init__()
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self.epoch_decay, self.weight_decay = epoch_decay, weight_decay
        self.assets: Assets = {}
        self.vision: Spec = {}
        self.data_spec: Spec = {}
        self.seed = 0

    def start(self, data: CaptionDataModule) -> None:
        """In a fresh fit only: read word vectors and pretrained weights, and call `build`."""
        raise NotImplementedError

    def build(self, assets: Assets) -> None:
        """Make the networks, from nothing but the arguments and `assets`."""
        self.assets = assets

    def attach(self, data: CaptionDataModule) -> None:
        """In every fit, fresh or resumed: prepare what training alone needs."""

    def fetch(self, data: CaptionDataModule) -> None:
        """For `lightning extract`: download every model that a fit needs, and ask `data` for image vectors."""
        self.prepare(data)

    @property
    def data(self) -> CaptionDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, CaptionDataModule):
            raise InputError(
                f"{type(self).__name__} needs one of noc_lightning's DataModules: pass it as `datamodule`."
            )
        return data

    def setup(self, stage: str) -> None:
        strategy = self.trainer.strategy
        if type(strategy.checkpoint_io) is TorchCheckpointIO:
            strategy.checkpoint_io = AtomicCheckpointIO()
        check_same_vision(self.vision, self.data)
        if stage == "fit":
            self.prepare(self.data)

    def prepare(self, data: CaptionDataModule) -> None:
        """Get ready to train on `data`."""
        if not self.assets:
            self.seed = data.seed or 0
            self.start(data)
        self.vision, self.data_spec = vision_spec(data), data.spec()
        self.attach(data)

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
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = rate * self.epoch_decay ** (
                self.current_epoch + batch_idx / self.trainer.num_training_batches
            )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[ENTRY] = {
            "format": CHECKPOINT_FORMAT,
            "version": __version__,
            "module": self.spec(),
            "data": self.data_spec,
            "vision": self.vision,
            "assets": self.assets,
            "seed": self.seed,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint[ENTRY]
        self.check_fits(saved["module"], "The checkpoint")
        self.vision, self.data_spec, self.seed = saved["vision"], saved["data"], saved["seed"]
        if self._trainer is not None:
            check_same_vision(self.vision, self.data)
        with torch.inference_mode(False):  # else a module that was tested could not be trained
            self.build(saved["assets"])

    def restore(self, checkpoint: dict[str, Any], path: PathLike) -> None:
        try:
            self.on_load_checkpoint(checkpoint)
            self.load_state_dict(checkpoint["state_dict"])
        except (KeyError, RuntimeError) as error:
            raise CheckpointError(path, "is damaged: its weights do not fit its settings. Use another.") from error

    def check_fits(self, saved: Spec, source: object, ignoring: frozenset[str] = frozenset()) -> None:
        """Refuse weights of another method, or of another shape than this module's arguments ask for."""
        if saved["class_path"] not in {class_path(base) for base in type(self).__mro__}:
            raise InputError(
                f"{source} holds a {saved['class_path']}, not a {type(self).__name__}. Use that method's config."
            )
        for name in sorted(self.fixed_arguments - ignoring):
            if (was := saved["init_args"].get(name, self.arguments.get(name))) != plain(self.arguments.get(name)):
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
        try:
            torch.zeros(1).to(map_location)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"The device {map_location} cannot be used here ({first_line(error)}).") from error
        checkpoint = read_checkpoint(checkpoint_path)
        spec = checkpoint[ENTRY]["module"]
        kept = {name: value for name, value in spec["init_args"].items() if name not in overrides}
        if not trust_classes:
            check_trust(checkpoint_path, {**spec, "init_args": kept}, [class_path(cls)])
        saved_class = cls if spec["class_path"] == class_path(cls) else find_class(spec["class_path"])
        if not issubclass(saved_class, cls):
            raise CheckpointError(checkpoint_path, f"holds a {saved_class.__name__}, not a {cls.__name__}.")
        module = saved_class(**build(kept), **overrides)
        module.restore(checkpoint, checkpoint_path)
        return module.to(map_location).eval()
