"""The stages of a training: each is one `fit`, which starts from the one before and is not done twice."""

import argparse
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from noc_lightning.core import FormatError, InputError, a_few, say
from noc_lightning.files.atomic import write_json
from noc_lightning.files.text import read_json

_RECORD, _VERSION = "recipe.json", 1
# These change no result, so a rerun may give others.
_FREE = ("trainer.enable_", "trainer.log", "data.init_args.num_workers", "checkpoint_minutes", "logger", "config")


class StageFailed(Exception):
    """Its own process has said why."""

    def __init__(self, status: int) -> None:
        self.status = status


@dataclass(frozen=True, eq=False)
class Stage:
    """Its folder keeps a record of the settings that it began with, and of whether it has finished.

    Attributes:
        followers: The stages that start from its weights.
    """

    folder: Path
    arguments: list[str]
    settings: dict[str, Any]
    followers: list["Stage"] = field(default_factory=list)

    @classmethod
    def plan(cls, config: Path, folder: Path, seed: int, flags: list[str], before: "Stage | None") -> "Stage":
        """Its settings are parsed now, so that a mistake in the last stage does not wait for the first to end."""
        from noc_lightning.cli.training import flat_settings

        arguments = [f"--config={config}", *flags, f"--seed_everything={seed}", f"--trainer.default_root_dir={folder}"]
        if before:
            if not (start := flat_settings(arguments[:1]).get("model.init_args.init_from")):
                raise FormatError(config, "has no model.init_from, so it cannot follow another stage.")
            arguments.append(f"--model.init_from={before.folder / 'checkpoints' / PurePath(start).name}")
        settings = {key: value for key, value in flat_settings(arguments).items() if not key.startswith(_FREE)}
        stage = cls(folder, arguments, settings)
        if before:
            before.followers.append(stage)
        return stage

    def check_unchanged(self) -> None:
        """Its followers' settings too."""
        before = (self._record() or {}).get("settings", {})
        if changed := [key for key, value in before.items() if self.settings.get(key) != value]:
            raise InputError(
                f"{self.folder} was trained with another {a_few(changed)}. Choose --output DIR, or --overwrite."
            )
        for follower in self.followers:
            follower.check_unchanged()

    def train(self, overwrite: bool) -> None:
        """Or carry on where it was stopped."""
        record = None if overwrite else self._record()
        if record and record["finished"]:
            say(f"{self.folder} is finished already.")
            return
        say(f"Training {self.folder}")
        how, has_checkpoints = ["--overwrite"] if overwrite else [], any(self.folder.glob("checkpoints/*.ckpt"))
        if record and (self.folder / "checkpoints" / "last.ckpt").exists():
            how = ["--ckpt_path=last"]
        elif has_checkpoints and not overwrite:
            raise InputError(f"{self.folder} holds another run's checkpoints. Choose --output DIR, or --overwrite.")
        self._forget_followers()
        if overwrite and has_checkpoints:  # a rerun must not resume the old run
            (self.folder / _RECORD).unlink(missing_ok=True)
        else:
            self._note(finished=False)
        self.run("fit", *how)
        self._note(finished=True)

    def run(self, command: str, *flags: str) -> None:
        if status := _lightning(command, *self.arguments, *flags):
            raise StageFailed(status)

    def _forget_followers(self) -> None:
        """They will start from new weights."""
        for follower in self.followers:
            (follower.folder / _RECORD).unlink(missing_ok=True)
            follower._forget_followers()

    def _record(self) -> dict[str, Any] | None:
        if not (self.folder / _RECORD).exists():
            return None
        record = read_json(self.folder / _RECORD)
        if not (isinstance(record, dict) and record.get("version") == _VERSION and "settings" in record):
            raise FormatError(self.folder / _RECORD, "was not written by this `lightning recipe`. Choose --output DIR.")
        return record

    def _note(self, finished: bool) -> None:
        write_json(self.folder / _RECORD, {"version": _VERSION, "finished": finished, "settings": self.settings})


def add_stage_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("configs", nargs="+", type=Path, metavar="FOLDER_OR_CONFIG", help="a folder of 1_*.yaml, 2_*.yaml, or files")
    add("--output", "--trainer.default_root_dir", type=Path, metavar="DIR", help="stages go to DIR/seed-N/STAGE")
    add("--overwrite", action="store_true", help="train every stage afresh")


def stage_configs(paths: list[Path]) -> list[Path]:
    """A folder stands for its numbered configs."""
    configs = []
    for path in paths:
        numbered = sorted(path.glob("[0-9]_*.yaml")) if path.is_dir() else [path]
        if not numbered:
            raise FormatError(path, "holds no stages, which are called 1_NAME.yaml, 2_NAME.yaml and so on.")
        configs += numbered
    if len({config.stem for config in configs}) < len(configs):
        raise InputError("Two stages have the same file name, and would share a folder.")
    return configs


def usual_output(first: Path) -> Path:
    """The folder for all stages, by the first one's config."""
    from noc_lightning.cli.training import flat_settings

    usual = Path(flat_settings([f"--config={first}"]).get("trainer.default_root_dir") or "runs")
    return usual.parent if usual.name == first.stem else usual


def plan_in_turn(configs: list[Path], folder: Path, seed: int, flags: list[str]) -> list[Stage]:
    """Each starts from the one before."""
    stages: list[Stage] = []
    for config in configs:
        stages.append(Stage.plan(config, folder / config.stem, seed, flags, stages[-1] if stages else None))
    return stages


def _lightning(*arguments: str) -> int:
    """In a process of its own, since DDP starts its other ranks by repeating the command line."""
    with subprocess.Popen([sys.executable, "-m", "noc_lightning", *arguments]) as process:
        usual = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        try:
            return process.wait() if process.wait() >= 0 else 1
        finally:
            signal.signal(signal.SIGTERM, usual)
