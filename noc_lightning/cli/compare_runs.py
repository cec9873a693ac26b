"""Finding tested runs, and telling which of them differ only in their seed."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from noc_lightning.cli.run_folder import saved_config
from noc_lightning.core import FormatError, InputError, a_few, warn
from noc_lightning.files.text import read_json
from noc_lightning.metrics.comparison import System
from noc_lightning.metrics.saved import SavedStatistics, read_statistics

# Of the trainer's settings, those that shape a result.
_TRAINER_KEYS = ("max_", "min_", "limit_", "precision", "gradient_", "accumulate_", "devices", "num_nodes")
_IDLE_DATA_KEYS = ("store", "num_workers", "download", "mirror", "eval_batch_size", "extract_batch_size")


@dataclass(frozen=True)
class _Run:
    """`settings` are all but the seed and the folders, as text."""

    folder: Path
    seed: object
    settings: str
    scores: dict[str, float]
    statistics: SavedStatistics | None


def read_systems(paths: list[Path], split: str, group: str) -> list[System]:
    folders: dict[Path, Path] = {}
    for path in paths:
        found = sorted(file.parents[1] for file in path.glob(f"**/{split}/metrics.json"))
        if not (found := [folder for folder in found if ".replaced" not in folder.parts]):
            cause = f"holds no {split}/metrics.json. Run `lightning {split}` first" if path.exists() else "no such run"
            raise FormatError(path, f"{cause}.")
        folders |= {folder.resolve(): folder for folder in found}
    runs = [_read_run(folder, split, group) for folder in folders.values()]

    by_basis = {run.statistics.basis: run.folder for run in runs if run.statistics}
    if len(by_basis) > 1:
        raise InputError(f"{a_few(by_basis.values())} were scored on different photos, references or objects.")
    if old := [run.folder for run in runs if run.statistics is None]:
        warn(f"No interval for {a_few(old)}: it needs statistics.npz. Run `lightning {split}` again.")

    alike: dict[str, list[_Run]] = {}
    for run in runs:
        alike.setdefault(run.settings, []).append(run)
    systems = []
    for name, members in zip(_names(list(alike.values())), alike.values(), strict=True):
        if len({run.seed for run in members}) < len(members):
            warn(f"Some of {a_few(run.folder for run in members)} have the same seed, so their spread is too small.")
        kept = [run.statistics.groups[group] for run in members if run.statistics]
        systems.append(System(name, [run.scores for run in members], kept if len(kept) == len(members) else None))
    return systems


def _read_run(folder: Path, split: str, group: str) -> _Run:
    source = folder / split / "metrics.json"
    by_group = read_json(source)
    if not isinstance(by_group, dict) or not isinstance(by_group.get(group), dict):
        others = f" It has {', '.join(by_group)}." if isinstance(by_group, dict) and by_group else ""
        raise FormatError(source, f"has no scores for the group {group}.{others}")
    statistics = source.with_name("statistics.npz")
    saved = read_statistics(statistics) if statistics.exists() else None

    # The run is what trained the checkpoint, and how that was tested.
    tested = saved_config(folder / split)
    checkpoint = Path(tested.get("ckpt_path") or "")
    if checkpoint.is_file() and checkpoint.stat().st_mtime > source.stat().st_mtime:
        warn(f"{checkpoint} is newer than {source}. Run `lightning {split}` again.")
    trained_in = folder if saved_config(folder) else checkpoint.parent.parent
    settings = [_training(trained_in, ()), _shaping(tested), checkpoint.name] if tested else str(folder)
    seed = (saved_config(trained_in) or tested).get("seed_everything")
    return _Run(folder, seed, json.dumps(settings, sort_keys=True), by_group[group], saved)


def _training(folder: Path, later: tuple[Path, ...]) -> Any:
    """A run's settings, with those of the stages before it. A stage whose config is gone goes by its path."""
    if not (config := saved_config(folder)) or folder in later:
        return str(folder)
    start = config.get("model", {}).get("init_args", {}).get("init_from")
    if not start:
        return [_shaping(config)]
    run = Path(start).parent.parent if str(start).endswith(".ckpt") else Path(start)
    # The path is relative to where `fit` ran. The run's own folder, as it was given there, tells where that is.
    given = Path(config.get("trainer", {}).get("default_root_dir") or "")
    is_relative = not given.is_absolute() and not run.is_absolute()
    beside = Path(os.path.normpath(folder / os.path.relpath(run, given))) if is_relative else run
    return [_shaping(config), Path(start).name, _training(beside if beside.exists() else run, (*later, folder))]


def _shaping(config: dict[str, Any]) -> dict[str, Any]:
    def section(name: str, left_out: tuple[str, ...]) -> list[Any]:
        arguments = config.get(name, {}).get("init_args", {}).items()
        return [config.get(name, {}).get("class_path"), {key: value for key, value in arguments if key not in left_out}]

    trainer = {key: value for key, value in config.get("trainer", {}).items() if key.startswith(_TRAINER_KEYS)}
    return {"trainer": trainer, "model": section("model", ("init_from",)), "data": section("data", _IDLE_DATA_KEYS)}


def _names(systems: list[list[_Run]]) -> list[str]:
    """The part of its runs' paths that a system's share, less the folders that all systems share."""
    shared = []
    for runs in systems:
        columns = zip(*(run.folder.absolute().parts for run in runs), strict=False)
        parts = [column[0][: _shared_length(column)] + "*" * (len(set(column)) > 1) for column in columns]
        shared.append([part for part in parts if not part.startswith("seed-")])
    common = _shared_length(shared)
    names = ["/".join(parts[min(common, len(parts) - 1) :]) for parts in shared]
    first_folders = [name.partition("/")[0] for name in names]
    names = first_folders if len(set(first_folders)) == len(names) else names
    return [name if names.count(name) == 1 else str(runs[0].folder) for name, runs in zip(names, systems, strict=True)]


def _shared_length(sequences: Sequence[Sequence[str]]) -> int:
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))))
