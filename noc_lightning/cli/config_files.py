"""Config files, which state only what differs from the files that they build on.

    extends: base.yaml      a file, or a list of them, whose settings come first
    overrides: base.yaml    the same, unless an earlier `--config` has given a model to build on instead

Paths are relative to the file that names them.
"""

import os
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError
from noc_lightning.core.parts import constructor_arguments
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.files.text import read_yaml

Config = dict[str, Any]


def read_configs(paths: list[str]) -> list[Config]:
    """One whole config for each `--config`."""
    configs: list[Config] = []
    for path in paths:
        has_model = any(_names_class(config.get("model")) for config in configs)
        configs.append(_read(Path(path), ("extends",) if has_model else ("extends", "overrides"), ()))
    return configs


def _read(path: Path, followed_keys: tuple[str, ...], read_for: tuple[Path, ...]) -> Config:
    if path.resolve() in read_for:
        raise FormatError(path, "builds on itself.")
    config = read_yaml(path)
    if not isinstance(config, dict):
        raise FormatError(path, "is no config: it must have `model`, `data` or `trainer` sections.")
    for name in ("model", "data", "trainer"):
        if name in config and not isinstance(config[name], dict | str):
            raise FormatError(path, f"`{name}` must have settings under it, indented. Give it some, or remove it.")
    whole: Config = {}
    for key in ("extends", "overrides"):
        names = config.pop(key, [])
        for name in names if isinstance(names, list) else [names]:
            if not isinstance(name, str):
                raise FormatError(path, f"`{key}` must be a file's name, or a list of them.")
            if key in followed_keys:
                base = path.parent / name
                if not os.path.isfile(base):
                    raise FormatError(path, f"builds on {base}, which is not there. `lightning init DIR` writes ours.")
                whole = merged(whole, _read(base, ("extends", "overrides"), (*read_for, path.resolve())))
    return merged(whole, config)


def merged(base: Any, changes: Any) -> Any:
    """Mappings are merged key by key. One that names another class starts afresh, since its arguments differ.

    The exception is a DataModule, which keeps the arguments that all of them share.
    """
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if _names_class(base) and _names_class(changes) and base["class_path"] != changes["class_path"]:
        if not str(changes["class_path"]).endswith("DataModule"):
            return changes
        shared = constructor_arguments(CaptionDataModule).keys() - {"root", "download"}
        base = {"init_args": {key: value for key, value in base.get("init_args", {}).items() if key in shared}}
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def changes_since(before: Any, now: Any) -> Any:
    """What a config states now and did not state so before. A section with another class is new as a whole."""
    if not (isinstance(before, dict) and isinstance(now, dict)) or before.get("class_path") != now.get("class_path"):
        return now
    changed = {key: value for key, value in now.items() if key not in before or before[key] != value}
    return {key: changes_since(before.get(key), value) for key, value in changed.items()}


def _names_class(section: Any) -> bool:
    return isinstance(section, str) or (isinstance(section, dict) and "class_path" in section)
