"""Where a training command's settings come from. Later wins:

1. In a resumed `fit`, the settings that the run was saved with.
2. The `--config` files. In a resumed `fit`, only what has changed in them since, outside `model`.
3. The checkpoint's model settings.
4. Flags.
"""

import argparse
from functools import reduce
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentParser, Namespace

from noc_lightning.cli.class_changes import with_fresh_parts
from noc_lightning.cli.config_errors import ParserError, as_argument, explained
from noc_lightning.cli.config_files import Config, changes_since, merged, read_configs
from noc_lightning.cli.run_folder import SETTINGS_ENTRY, saved_config
from noc_lightning.core import CheckpointError, InputError, a_few, say, warn
from noc_lightning.core.specs import find_class, foreign_classes, is_public, named_classes, without_inherited_defaults
from noc_lightning.training.checkpoint import ENTRY, check_trust, read_checkpoint
from noc_lightning.training.exported import find_captioner, is_exported, read_captioner

_READ_ONCE = {"init_from", "word_vectors"}


class Settings:
    """One command line.

    Attributes:
        files: The `--config` files.
        from_files: What they state, as one config. A resumed run keeps it, to see what changes in them.
        checkpoint: After `parse`, the content of the checkpoint, if there is one.
    """

    def __init__(self, command: str, arguments: list[str]) -> None:
        early = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        early.add_argument("-c", "--config", action="append", default=[])
        late = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        late.add_argument("--ckpt_path")
        late.add_argument("--trainer.default_root_dir", dest="root")
        try:
            known, self.flags = early.parse_known_args(arguments)
            self._flagged = late.parse_known_args(self.flags)[0]
        except argparse.ArgumentError as error:
            raise InputError(str(error)) from error
        self.command, self.files, self._configs = command, known.config, read_configs(known.config)
        self.from_files: Config = reduce(merged, self._configs, {})
        self.checkpoint: dict[str, Any] | None = None

    def parse(self, parser: ArgumentParser) -> Namespace:
        def parse_arguments(arguments: list[str]) -> Namespace:
            return parser.parse_args(with_fresh_parts(arguments))

        def parsed(configs: list[Config], *more: str) -> Namespace:
            try:
                return parse_arguments([*map(as_argument, configs), *self.flags, *more])
            except ParserError as error:
                files = {id(config): file for file, config in zip(self.files, self._configs, strict=True)}
                sources = [(files.get(id(config)), config) for config in configs]
                cause = explained(error, parse_arguments, sources, self.flags)
                raise InputError(f"{cause} See `{parser.prog} --help`.") from error

        # A checkpoint names the model and the data, which are otherwise required.
        is_whole = self._flagged.ckpt_path is None or {"model", "data"} <= self.from_files.keys()
        stated = parsed(self._configs) if is_whole else None
        if (path := self._checkpoint_path(stated)) is None:
            assert stated is not None
            return stated
        self.checkpoint = read_checkpoint(path) if self.command == "fit" else read_captioner(path)
        saved = self.checkpoint[ENTRY]
        trusted = list(named_classes([stated.as_dict() if stated else {}, self.from_files]))
        before, after = self._before_the_files(path, stated, trusted), {"model": self._saved_model(saved["module"])}
        if "--trust_classes" not in self.flags:
            check_trust(path, [before.get("data"), after], trusted)
        if saved["format"] == 1:
            after = without_inherited_defaults(after)
            before |= without_inherited_defaults({"data": before["data"]}) if "data" in before else {}
        if stated and find_class(stated.model.class_path) is not find_class(saved["module"]["class_path"]):
            raise CheckpointError(
                path, f"holds a {saved['module']['class_path']}, but the config is for {stated.model.class_path}."
            )
        configs, run = self._configs, self.checkpoint.get(SETTINGS_ENTRY)
        if stated is None and "model" in self.from_files:  # the files may give its arguments without its class
            before |= after
            stated = parsed([before, *configs])
        if run and self.command == "fit":
            configs = [changes_since(run["from_files"], self.from_files)]
            configs[0].pop("model", None)
            self.from_files = self.from_files or run["from_files"]
        config = parsed([before, *configs, after], f"--ckpt_path={path}")
        if stated:
            self._say_what_is_overruled(stated, config)
        return config

    def _before_the_files(self, path: str, stated: Namespace | None, trusted: list[str]) -> Config:
        assert self.checkpoint is not None
        is_in_a_run = Path(path).parent.name == "checkpoints"
        run = Path(path).parent.parent if is_in_a_run else Path(path).parent
        settings: Config = {}
        if self.command == "fit":
            kept = self.checkpoint.get(SETTINGS_ENTRY, {}).get("settings")
            settings = dict(kept or (saved_config(run) if is_in_a_run else {}))
            settings.pop("model", None)
            if not settings and not self.files:
                warn(f"{path} has no trainer settings, so the trainer's defaults apply. Give the run's --config.")
        if stated is None:
            # A checkpoint alone starts no download.
            data = settings.get("data") or self.checkpoint[ENTRY]["data"]
            settings["data"] = {**data, "init_args": {**data.get("init_args", {}), "download": False, "mirror": None}}
        trainer = dict(settings.get("trainer", {}))
        for key in () if "--trust_classes" in self.flags else list(trainer):
            if foreign := [n for n in foreign_classes(trainer[key], trusted) if not n.startswith("pytorch_lightning.")]:
                warn(f"The run's trainer.{key} is left out, as it names {a_few(foreign)}. --trust_classes allows it.")
                del trainer[key]
        if stated is None or (is_in_a_run and settings):
            trainer["default_root_dir"] = str(run)
        elif settings:
            trainer["default_root_dir"] = stated.trainer.default_root_dir
        return settings | {"trainer": trainer}

    def _saved_model(self, spec: dict[str, Any]) -> dict[str, Any]:
        if self.command not in ("test", "predict") or not is_public(spec["class_path"]):
            return spec
        module_class: Any = find_class(spec["class_path"])
        return {**spec, "init_args": module_class.without_foreign_training_parts(spec["init_args"])}

    def _checkpoint_path(self, stated: Namespace | None) -> str | None:
        """A run's folder stands for its last checkpoint in `fit`, and for its best one elsewhere."""
        path, root = (stated.ckpt_path, stated.trainer.default_root_dir) if stated else vars(self._flagged).values()
        path = path or (None if self.command in ("fit", "extract") else "best")
        if path in ("best", "last"):
            found = Path(root or self.from_files.get("trainer", {}).get("default_root_dir") or "", "checkpoints")
            if not (found := found / f"{path}.ckpt").exists():
                raise CheckpointError(found, "no such file. Run `lightning fit` first, or give --ckpt_path.")
            return str(found)
        if path is None or self.command != "fit":
            return path and str(find_captioner(path))
        if Path(path).is_dir() and is_exported(Path(path)):
            raise CheckpointError(path, "is an exported captioner, which cannot be resumed. Use it as model.init_from.")
        return str(Path(path, "checkpoints", "last.ckpt")) if Path(path).is_dir() else path

    def _say_what_is_overruled(self, stated: Namespace, config: Namespace) -> None:
        asked, used = (dict(namespace.model.init_args.items()) for namespace in (stated, config))
        if overruled := sorted(key for key in asked if asked[key] != used.get(key) and key not in _READ_ONCE):
            keys = a_few(overruled, 6)
            say(f"The checkpoint's settings stand in place of the config's for {keys}. Flags override both.")
