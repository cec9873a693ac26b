"""`lightning recipe`: all stages of a training for one seed, each from the one before, and then the test."""

import argparse
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from noc_lightning.cli.arguments import Parser
from noc_lightning.core import FormatError, InputError, a_few, say
from noc_lightning.files.atomic import write_json
from noc_lightning.files.text import read_json

_RECORD, _VERSION = "recipe.json", 1
# These change no result, so a rerun may give others.
_FREE = ("trainer.enable_", "trainer.log", "data.init_args.num_workers", "checkpoint_minutes", "logger", "config")


@dataclass(frozen=True)
class _Stage:
    """One `fit`. Its folder keeps a record of the settings that it began with, and of whether it has finished."""

    folder: Path
    arguments: list[str]
    settings: dict[str, Any]

    def record(self) -> dict[str, Any] | None:
        if not (self.folder / _RECORD).exists():
            return None
        record = read_json(self.folder / _RECORD)
        if not (isinstance(record, dict) and record.get("version") == _VERSION and "settings" in record):
            raise FormatError(self.folder / _RECORD, "was not written by this `lightning recipe`. Choose --output DIR.")
        return record

    def check_unchanged(self) -> None:
        before = (self.record() or {}).get("settings", {})
        if changed := [key for key, value in before.items() if self.settings.get(key) != value]:
            raise InputError(
                f"{self.folder} was trained with another {a_few(changed)}. Choose --output DIR, or --overwrite."
            )

    def note(self, finished: bool) -> None:
        write_json(self.folder / _RECORD, {"version": _VERSION, "finished": finished, "settings": self.settings})


def _parse(command: str, arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = Parser(
        command,
        "Train all stages for one seed, then test the last. A rerun carries on. Other flags go to every stage's "
        "`lightning fit`, but --model.init_from only to the first.",
    )
    add = parser.add_argument
    add("configs", nargs="+", type=Path, metavar="FOLDER_OR_CONFIG", help="a folder of 1_*.yaml, 2_*.yaml, or files")
    add("--seed", "--seed_everything", type=int, default=0, help="default: 0")
    add("--output", "--trainer.default_root_dir", type=Path, metavar="DIR", help="stages go to DIR/seed-N/STAGE")
    add("--overwrite", action="store_true", help="train every stage afresh")
    add("--no-test", action="store_true", help="stop after the last stage")
    return parser.parse_known_args(parser.spelled(arguments))


def run(command: str, arguments: list[str]) -> int:
    options, flags = _parse(command, arguments)
    stages = _plan(_configs(options.configs), options, flags)
    for stage in () if options.overwrite else stages:
        stage.check_unchanged()

    for number, stage in enumerate(stages):
        record = None if options.overwrite else stage.record()
        if record and record["finished"]:
            say(f"{stage.folder} is finished already.")
            continue
        say(f"Stage {number + 1} of {len(stages)}: {stage.folder}")
        how = ["--overwrite"] if options.overwrite else []
        if record and (stage.folder / "checkpoints" / "last.ckpt").exists():
            how = ["--ckpt_path=last"]
        elif not options.overwrite and any(stage.folder.glob("checkpoints/*.ckpt")):
            raise InputError(f"{stage.folder} holds another run's checkpoints. Choose --output DIR, or --overwrite.")
        for later in stages[number + 1 :]:  # they will start from new weights
            (later.folder / _RECORD).unlink(missing_ok=True)
        if options.overwrite and any(stage.folder.glob("checkpoints/*.ckpt")):  # a rerun must not resume the old run
            (stage.folder / _RECORD).unlink(missing_ok=True)
        else:
            stage.note(finished=False)
        if status := _lightning("fit", *stage.arguments, *how):
            return status
        stage.note(finished=True)
    return 0 if options.no_test else _lightning("test", *stages[-1].arguments)


def _configs(paths: list[Path]) -> list[Path]:
    configs = []
    for path in paths:
        numbered = sorted(path.glob("[0-9]_*.yaml")) if path.is_dir() else [path]
        if not numbered:
            raise FormatError(path, "holds no stages, which are called 1_NAME.yaml, 2_NAME.yaml and so on.")
        configs += numbered
    if len({config.stem for config in configs}) < len(configs):
        raise InputError("Two stages have the same file name, and would share a folder.")
    return configs


def _plan(configs: list[Path], options: argparse.Namespace, flags: list[str]) -> list[_Stage]:
    """Every stage's settings are parsed now, so that a mistake in the last does not wait for the first to end."""
    from noc_lightning.cli.training import flat_settings

    stages: list[_Stage] = []
    for config in configs:
        own = flat_settings([f"--config={config}"])
        if not stages:
            usual = Path(own.get("trainer.default_root_dir") or "runs")
            folder = (options.output or (usual.parent if usual.name == config.stem else usual)) / f"seed-{options.seed}"
        arguments = [f"--config={config}", *flags, f"--seed_everything={options.seed}"]
        arguments.append(f"--trainer.default_root_dir={folder / config.stem}")
        if stages:
            if not (start := own.get("model.init_args.init_from")):
                raise FormatError(config, "has no model.init_from, so it cannot follow another stage.")
            arguments.append(f"--model.init_from={stages[-1].folder / 'checkpoints' / PurePath(start).name}")
        settings = {key: value for key, value in flat_settings(arguments).items() if not key.startswith(_FREE)}
        stages.append(_Stage(folder / config.stem, arguments, settings))
    return stages


def _lightning(*arguments: str) -> int:
    """In a process of its own, since DDP starts its other ranks by repeating the command line."""
    with subprocess.Popen([sys.executable, "-m", "noc_lightning", *arguments]) as process:
        usual = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        try:
            return process.wait() if process.wait() >= 0 else 1
        finally:
            signal.signal(signal.SIGTERM, usual)
