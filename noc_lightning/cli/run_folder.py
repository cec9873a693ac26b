"""What a run keeps in its folder: config, checkpoints and a CSV log."""

import os
import shutil
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import Namespace
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.cli import LightningArgumentParser, SaveConfigCallback
from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger, WandbLogger

from noc_lightning.core import InputError, say
from noc_lightning.files.atomic import write_text
from noc_lightning.files.outputs import is_among, may_replace, starts_with
from noc_lightning.files.text import read_yaml
from noc_lightning.training.evaluation import RESULT_FILES

CONFIG, SETTINGS_ENTRY = "config.yaml", "noc_lightning_run"
_CONFIG_BESIDE_ANOTHER, _SET_ASIDE = "config.used.yaml", ".replaced"
_PROJECT = "noc-lightning"
_is_a_dump = starts_with(b"# pytorch_lightning==")


class SaveConfig(SaveConfigCallback):
    """Keeps a command's settings. Nothing is written or moved until all that could refuse the call has passed.

    `fit` writes `RUN/config.yaml` when training starts, and every checkpoint has the same settings for a resumed run.
    The other commands write their own file, in their own folder, when they are done.

    Args:
        files: The `--config` files.
        from_files: What those state.
    """

    def __init__(
        self, parser: LightningArgumentParser, config: Namespace, files: list[str], from_files: dict[str, Any]
    ) -> None:
        super().__init__(parser, config)
        self.files, self.from_files = files, from_files

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Lightning would write now."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        run = Path(trainer.default_root_dir)
        if trainer.is_global_zero and not getattr(trainer, "fast_dev_run", False):
            if self.config.overwrite and not _is_in(self.config.ckpt_path, run / "checkpoints"):
                _set_aside(run, self.files)
            self._write(run, self._of_fit())

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not (trainer.interrupted or trainer.received_sigterm):
            shutil.rmtree(Path(trainer.default_root_dir, _SET_ASIDE), ignore_errors=True)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit" and trainer.is_global_zero:
            text = self.parser.dump(self.config, skip_validation=True)
            self._write(Path(trainer.default_root_dir, getattr(stage, "value", stage)), text)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint[SETTINGS_ENTRY] = {"settings": yaml.safe_load(self._of_fit()), "from_files": self.from_files}

    def _of_fit(self) -> str:
        config = self.config.clone()
        for once in ("ckpt_path", "overwrite", "trust_classes", "report"):
            config.pop(once, None)  # a rerun from this file must not inherit them
        return self.parser.dump(config, skip_validation=True)

    def _write(self, folder: Path, text: str) -> None:
        usual, other = folder / CONFIG, folder / _CONFIG_BESIDE_ANOTHER
        free = [path for path in (usual, other) if may_replace(path, _is_a_dump) and not is_among(path, self.files)]
        if free and not (usual.is_file() and usual.read_bytes() == text.encode()):
            write_text(free.pop(0), text)
            if not may_replace(usual, _is_a_dump) or is_among(usual, self.files):
                say(f"{usual} stays as it is. The settings of this call are in {other}")
        if other in free:
            other.unlink(missing_ok=True)  # it is out of date


def saved_config(folder: Path) -> dict[str, Any]:
    """The settings that a command last kept in this folder, if any."""
    for path in (folder / _CONFIG_BESIDE_ANOTHER, folder / CONFIG):
        if path.is_file() and _is_a_dump(path) and isinstance(config := read_yaml(path), dict):
            return config
    return {}


def _set_aside(run: Path, inputs: list[str]) -> None:
    """The run that is replaced must not be taken for the new one, and is not lost before that has finished."""
    files = [run / "checkpoints" / name for name in ("best.ckpt", "last.ckpt")]
    ours = {CONFIG: _is_a_dump, _CONFIG_BESIDE_ANOTHER: _is_a_dump, **RESULT_FILES}
    for folder in (run, run / "validate", run / "test", run / "predict"):
        names = [name for name in ours if folder != run or "config" in name]
        files += [folder / name for name in names if may_replace(folder / name, ours[name])]
    if (run / _SET_ASIDE).exists():  # the last whole run is there already, and what is here never finished
        for file in files:
            if not is_among(file, inputs):
                file.unlink(missing_ok=True)
        return
    for file in files:
        if file.exists() and not is_among(file, inputs):
            (run / _SET_ASIDE / file.relative_to(run)).parent.mkdir(parents=True, exist_ok=True)
            file.rename(run / _SET_ASIDE / file.relative_to(run))
    if (run / _SET_ASIDE).exists():
        say(f"The earlier run waits in {run / _SET_ASIDE} until this one has finished.")


def _is_in(checkpoint: str | None, folder: Path) -> bool:
    return checkpoint is not None and Path(checkpoint).resolve().parent == folder.resolve()


class BestCheckpoint(ModelCheckpoint):
    """Keeps the best CIDEr; the best loss where there are no captions to score; the latest without validation."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage == "fit":
            data = trainer.datamodule  # type: ignore[attr-defined]
            val = data.records(data.validation_split)
            by_cider = getattr(pl_module, "writes_captions", False) and len(val.with_captions())
            if len(val) and trainer.limit_val_batches:
                self.monitor, self.mode = ("val/CIDEr", "max") if by_cider else ("val/loss", "min")
                self.kth_value = -abs(self.kth_value) if by_cider else abs(self.kth_value)
        super().setup(trainer, pl_module, stage)

    def _save_topk_checkpoint(self, trainer: Trainer, monitor_candidates: dict[str, Any]) -> None:
        if self.monitor is None or self.monitor in monitor_candidates:
            super()._save_topk_checkpoint(trainer, monitor_candidates)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """A run may end before its first validation."""
        if not self.best_model_path and not getattr(trainer, "fast_dev_run", False):
            trainer.save_checkpoint(Path(self.dirpath or "", "best.ckpt"))


def checkpoint_callbacks(folder: Path, minutes: float) -> list[Callback]:
    """`last.ckpt` has callbacks of its own: beside a monitor, Lightning's `save_last` stays at the best epoch."""
    common: dict[str, Any] = {"dirpath": folder, "enable_version_counter": False}
    return [
        BestCheckpoint(filename="best", **common),
        ModelCheckpoint(filename="last", save_on_train_epoch_end=True, **common),
        ModelCheckpoint(filename="last", train_time_interval=timedelta(minutes=minutes), **common),
    ]


def loggers(root: Path, of_trainer: Logger | list[Logger] | bool | None, named: str | None) -> list[Logger] | bool:
    """The CSV log, beside the trainer's own loggers and the one that `--logger` names."""
    if of_trainer is False and named is None:
        return False
    own = of_trainer if isinstance(of_trainer, list) else [of_trainer] if isinstance(of_trainer, Logger) else []
    if named and not find_spec(named):
        raise InputError(f"--logger {named} needs that package: pip install {named}")
    if named == "wandb":
        root.mkdir(parents=True, exist_ok=True)
        own = [*own, WandbLogger("/".join(root.parts[-3:]), root, project=os.environ.get("WANDB_PROJECT", _PROJECT))]
    elif named:
        own = [*own, TensorBoardLogger(root, "tensorboard", default_hp_metric=False)]
    return own if any(isinstance(logger, CSVLogger) for logger in own) else [*own, CSVLogger(root, name="logs")]


def check_unclaimed(folder: Path, resuming_from: str | None, overwrite: bool) -> None:
    """Refuse to write over the checkpoints of a run other than the one that is resumed."""
    if overwrite or not any(folder.glob("*.ckpt")):
        return
    if not _is_in(resuming_from, folder):
        raise InputError(
            f"{folder} holds another run's checkpoints. Resume it with --ckpt_path {folder / 'last.ckpt'}, "
            "start afresh elsewhere with --trainer.default_root_dir DIR, or replace it with --overwrite."
        )
