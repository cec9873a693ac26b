"""Telling a folder from `lightning export` from a model of transformers, with no model's code imported."""

from pathlib import Path

from noc_lightning.files.text import read_json

CONFIG, ENTRY = "config.json", "noc_lightning"


def is_exported(folder: Path) -> bool:
    config = read_json(folder / CONFIG) if (folder / CONFIG).is_file() else None
    return isinstance(config, dict) and ENTRY in config
