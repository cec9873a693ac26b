"""Turning a checkpoint into a folder to share. `exported.py` has the format."""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError, a_few, say, warn
from noc_lightning.core.parts import defaults_of, plain
from noc_lightning.files.atomic import check_writable
from noc_lightning.files.text import PathLike, read_json
from noc_lightning.training import exported
from noc_lightning.training.checkpoint import ENTRY
from noc_lightning.training.model_card import frozen_models, model_card
from noc_lightning.training.module import CaptioningModule

# Only a fresh fit reads these, and they are paths on the machine that trained.
_READ_AT_THE_START = ("init_from", "oscar_weights", "word_vectors")


def export(source: PathLike, folder: Path, trust_classes: bool = False) -> None:
    keeps_card = _check_folder(folder)
    found = exported.find_captioner(source)
    module = CaptioningModule.load_saved(found, "cpu", trust_classes, {}, to_train=False)
    checkpoint: dict[str, Any] = {}
    module.on_save_checkpoint(checkpoint)
    saved = _for_sharing(checkpoint[ENTRY], module)
    if local := [name for name in frozen_models(saved) if os.path.exists(name)]:
        warn(f"This captioner needs {a_few(local)}, which is a folder on this machine. Others will not have it.")
    card = model_card(module, saved, found)
    saved["card"] = read_json(exported.config_of(folder))[ENTRY].get("card") if keeps_card else _digest(card.encode())

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as name:
        draft = Path(name)
        exported.write_captioner(draft, saved, module.state_dict(), is_adapter=module.base_model is not None)
        module.write_adapter_config(draft)
        if not keeps_card:
            (draft / exported.CARD).write_bytes(card.encode())
        for file in exported.FILES:
            if (draft / file).exists():
                os.replace(draft / file, folder / file)
            elif file != exported.CARD:  # from another kind of captioner
                (folder / file).unlink(missing_ok=True)
    if keeps_card:
        say(f"Kept {folder / exported.CARD}, which you have edited. Check that it still holds.")


def _check_folder(folder: Path) -> bool:
    """Refuse another's files. Returns whether the folder has our card with someone's changes."""
    check_writable(folder / exported.CONFIG)
    if not exported.is_exported(folder):
        if others := [name for name in exported.FILES if os.path.lexists(folder / name)]:
            raise FormatError(folder / others[0], "was not written by `lightning export`. Choose another folder.")
        return False
    card, saved = folder / exported.CARD, read_json(exported.config_of(folder))[ENTRY]
    return card.exists() and _digest(card.read_bytes()) != saved.get("card")


def _for_sharing(saved: dict[str, Any], module: CaptioningModule) -> dict[str, Any]:
    defaults, arguments = defaults_of(type(module)), dict(saved["module"]["init_args"])
    for name in arguments.keys() & {*module.training_arguments, *_READ_AT_THE_START}:
        arguments[name] = plain(defaults.get(name))
    data = {"class_path": saved["data"]["class_path"], "init_args": {}}
    data["init_args"] = {name: value for name, value in saved["vision"].items() if name != "region_features"}
    shared = {key: value for key, value in saved.items() if key != "objectives"}
    return shared | {"module": saved["module"] | {"init_args": arguments}, "data": data}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
