"""Telling a folder from `lightning export` from a model of transformers, with no model's code imported."""

from pathlib import Path

from noc_lightning.files.text import read_json

CONFIG, ENTRY = "config.json", "noc_lightning"
CONFIG_OF_ADAPTER = "noc_lightning.json"
"""Beside an adapter, transformers would take a `config.json` for the base model's. Release 0.2 wrote one."""


def config_of(folder: Path) -> Path:
    return folder / (CONFIG_OF_ADAPTER if (folder / CONFIG_OF_ADAPTER).is_file() else CONFIG)


def is_exported(folder: Path) -> bool:
    config = read_json(config_of(folder)) if config_of(folder).is_file() else None
    return isinstance(config, dict) and ENTRY in config
