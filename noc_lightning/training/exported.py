"""A captioner as a folder to share, and finding a captioner by whatever names it.

    config.json          a checkpoint's own entry, less all that only training needs
    model.safetensors    the weights, and the tensors among what was learned
    README.md            a model card

A tuned pretrained model has peft's `adapter_config.json` and `adapter_model.safetensors` in place of the weights, and
our config as `noc_lightning.json`.
"""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from noc_lightning.core import CheckpointError, first_line
from noc_lightning.files.exports import CONFIG, CONFIG_OF_ADAPTER, config_of, is_exported
from noc_lightning.files.text import PathLike, read_json
from noc_lightning.networks.hub import fetching
from noc_lightning.networks.image_to_text import adapter
from noc_lightning.training.checkpoint import ENTRY, checked_entry, read_checkpoint

WEIGHTS, CARD = "model.safetensors", "README.md"
ADAPTER_CONFIG, ADAPTER_WEIGHTS = adapter.CONFIG, adapter.WEIGHTS
FILES = (CONFIG, CONFIG_OF_ADAPTER, WEIGHTS, CARD, ADAPTER_CONFIG, ADAPTER_WEIGHTS)

_ADAPTER_PREFIX, _PEFT_PREFIX = "writer.adapter.", adapter.PEFT_PREFIX
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_IN_A_RUN = ("checkpoints/best.ckpt", "checkpoints/last.ckpt", "best.ckpt", "last.ckpt")


def find_captioner(name: PathLike) -> Path:
    """A checkpoint or an exported folder, from either of them, a run's folder or a name on the hub."""
    path = Path(name).expanduser()
    if isinstance(name, str) and _HUB_NAME.fullmatch(name) and path.suffix != ".ckpt" and not path.parent.exists():
        from huggingface_hub import snapshot_download

        with fetching(name):
            # The config comes first, so that someone's mistake does not cost a large model's download.
            if is_exported(Path(snapshot_download(name, allow_patterns=[CONFIG, CONFIG_OF_ADAPTER]))):
                return Path(snapshot_download(name, allow_patterns=list(FILES)))
        raise CheckpointError(name, "was not written by `lightning export`. A pretrained model goes in --model.")
    if not path.is_dir() or is_exported(path):
        return path
    if found := next((path / place for place in _IN_A_RUN if (path / place).is_file()), None):
        return found
    raise CheckpointError(
        name, "is no run's folder, and was not written by `lightning export`. A pretrained model goes in --model."
    )


def read_captioner(name: PathLike) -> dict[str, Any]:
    """As `read_checkpoint` gives it, from whatever `find_captioner` takes."""
    path = find_captioner(name)
    if not path.is_dir():
        return read_checkpoint(path)
    is_adapter = (path / ADAPTER_WEIGHTS).exists()
    source = path / (ADAPTER_WEIGHTS if is_adapter else WEIGHTS)
    saved = checked_entry(read_json(config_of(path)), config_of(path))
    try:
        tensors = safetensors.torch.load_file(source)
        saved["learned"] = _with_tensors(saved["learned"], tensors)
    except (OSError, KeyError, safetensors.SafetensorError) as error:
        raise CheckpointError(source, f"is missing or damaged ({first_line(error)}). Copy it again.") from error
    if is_adapter:
        tensors = {_ADAPTER_PREFIX + key.removeprefix(_PEFT_PREFIX).replace(".", "/"): tensors[key] for key in tensors}
    return {ENTRY: saved, "state_dict": tensors}


def write_captioner(folder: Path, saved: Mapping[str, Any], weights: Mapping[str, Tensor], is_adapter: bool) -> None:
    """All but the card and the adapter's config."""
    tensors = dict(weights)
    if is_adapter:
        tensors = {_PEFT_PREFIX + key.removeprefix(_ADAPTER_PREFIX).replace("/", "."): weights[key] for key in weights}
    config = {ENTRY: {**saved, "learned": _without_tensors(saved["learned"], "learned", tensors)}}
    config_file = folder / (CONFIG_OF_ADAPTER if is_adapter else CONFIG)
    config_file.write_text(json.dumps(config, indent=1) + "\n", encoding="utf-8")
    own_copies = {key: tensor.contiguous().clone() for key, tensor in tensors.items()}
    target = folder / (ADAPTER_WEIGHTS if is_adapter else WEIGHTS)
    safetensors.torch.save_file(own_copies, target, {"format": "pt"})
    os.chmod(target, config_file.stat().st_mode)  # safetensors may leave it readable by its owner alone


def _without_tensors(value: Any, key: str, tensors: dict[str, Tensor]) -> Any:
    """As JSON can hold it. Each tensor moves into `tensors`, and a mapping with numbers for keys becomes pairs."""
    if isinstance(value, Tensor):
        tensors[key] = value
        return {"@tensor": key}
    if not isinstance(value, dict):
        return value
    if not all(isinstance(name, str) for name in value):
        return {"@pairs": list(value.items())}
    return {name: _without_tensors(item, f"{key}.{name}", tensors) for name, item in value.items()}


def _with_tensors(value: Any, tensors: dict[str, Tensor]) -> Any:
    if not isinstance(value, dict):
        return value
    if value.keys() == {"@tensor"}:
        return tensors.pop(value["@tensor"])
    if value.keys() == {"@pairs"}:
        return dict(value["@pairs"])
    return {name: _with_tensors(item, tensors) for name, item in value.items()}
