"""The checkpoint format: Lightning's, plus one entry of plain data that makes it a whole captioner.

    checkpoint["noc_lightning"] = {"format", "version", "module", "data", "vision", "learned", "seed"}

`module`, `data` and `vision` are specifications; `learned` holds vocabulary, word vectors and class names. A module
that is trained by objectives adds their state as `objectives`.
"""

import pickle
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO

from noc_lightning.core import CheckpointError, InputError, first_line
from noc_lightning.core.parts import Spec, plain
from noc_lightning.core.specs import foreign_classes, matches
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.files.atomic import remove_drafts, replacing
from noc_lightning.files.exports import ENTRY
from noc_lightning.files.text import PathLike, reading
from noc_lightning.training.migration import upgrade

CHECKPOINT_FORMAT = 2
_DAMAGED = "is damaged, or no checkpoint. Use another, such as best.ckpt or last.ckpt of the same run"


def read_checkpoint(path: PathLike) -> dict[str, Any]:
    """The file's content, on the CPU. No code from it runs."""
    with reading(path), open(path, "rb") as file:
        try:
            # torch does not verify its archive's checksums, and would load flipped bits as weights.
            if (member := zipfile.ZipFile(file).testzip()) is not None:
                raise ValueError(f"{member} fails its checksum")
            file.seek(0)
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise CheckpointError(path, "holds pickled objects, which could run code, and is not loaded.") from error
        except Exception as error:  # a damaged archive can raise nearly anything
            raise CheckpointError(path, f"{_DAMAGED} ({first_line(error)}).") from error
    checkpoint[ENTRY] = checked_entry(checkpoint, path)
    return checkpoint


def checked_entry(checkpoint: Any, path: PathLike) -> dict[str, Any]:
    """Our own entry of a checkpoint, in today's layout."""
    saved = checkpoint.get(ENTRY) if isinstance(checkpoint, dict) else None
    if not isinstance(saved, dict) or not isinstance(saved.get("format"), int):
        raise CheckpointError(path, "was not written by noc-lightning. Oscar's weights go in --model.oscar_weights.")
    if saved["format"] > CHECKPOINT_FORMAT:
        raise CheckpointError(
            path,
            f"has format {saved['format']}, and this release reads up to {CHECKPOINT_FORMAT}. Upgrade noc-lightning.",
        )
    saved = upgrade(saved)
    if not all(isinstance(saved.get(key), dict) for key in ("module", "data", "vision", "learned")):
        raise CheckpointError(path, f"{_DAMAGED}.")
    return saved


def check_trust(path: PathLike, specs: object, trusted: Collection[str] = ()) -> None:
    if foreign := foreign_classes(specs, trusted):
        raise CheckpointError(
            path,
            f"names {', '.join(foreign)}, which is not part of noc-lightning, and importing it runs its code. "
            "If you trust it, pass --trust_classes (in Python, trust_classes=True).",
        )


def vision_settings(data: CaptionDataModule) -> dict[str, Any]:
    return {**vars(data.vision), "region_features": bool(data.region_features)}


def check_same_vision(saved: Spec, data: CaptionDataModule) -> None:
    ours = vision_settings(data)
    if changed := [name for name in saved if not matches(saved[name], ours[name])]:
        told = "; ".join(
            f"data.{name} is {_brief(plain(ours[name]))}, but was {_brief(saved[name])}" for name in changed
        )
        raise InputError(f"The vision settings differ from the checkpoint's: {told}. Use those it was trained with.")


def _brief(setting: Any) -> str:
    if not isinstance(setting, dict):
        return str(setting)
    arguments = ", ".join(f"{name}={value}" for name, value in setting["init_args"].items())
    return f"{setting['class_path'].rpartition('.')[2]}({arguments})"


class AtomicCheckpointIO(TorchCheckpointIO):
    """Writes beside the target and renames; Lightning stages in the temporary folder, then copies."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        if "://" in str(path):
            super().save_checkpoint(checkpoint, path, storage_options)
            return
        remove_drafts(Path(path))
        try:
            with replacing(path) as draft, draft.open("wb") as file:
                torch.save(checkpoint, file)
        except (OSError, RuntimeError) as error:  # torch reports a full disk as either
            cause = error if isinstance(error, OSError) else error.__context__
            reason = cause.strerror if isinstance(cause, OSError) else first_line(error)
            raise CheckpointError(
                path, f"cannot be written ({reason}). Earlier checkpoints are whole: free some space and resume."
            ) from error

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: bool | None = None) -> dict[str, Any]:
        return super().load_checkpoint(path, weights_only=True) if "://" in str(path) else read_checkpoint(path)
