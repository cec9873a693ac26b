"""The parser of the commands that take no config."""

import argparse
from collections.abc import Iterable
from typing import Any, NoReturn

from noc_lightning.core import InputError, warn


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number above 0")
    return int(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to 1")
    return float(text)


_SHARED_FLAGS: dict[str, dict[str, Any]] = {
    "--finder": {"metavar": "MODEL", "help": "a CLIP-family model or OWLv2, to look for the objects (default: SigLIP)"},
    "--detector": {"metavar": "MODEL", "help": "proposes the boxes to look at (default: DETR, or a checkpoint's own)"},
    "--matcher": {"metavar": "MODEL", "help": "a DINOv2, to find a taught object in a photo (default: the small one)"},
    "--threshold": {"type": share, "help": "the least score of an object found by name; by default the finder's own"},
    "--device": {"help": "such as cpu or cuda:1; by default a GPU if there is one"},
    "--trust_classes": {"action": "store_true", "help": "import classes from other packages that the checkpoint names"},
    "--format": {"choices": ("text", "markdown", "latex", "csv"), "default": "text", "type": str.lower},
    "--resamples": {"type": positive, "default": 1000, "help": "for intervals and paired tests (default: 1000)"},
    "--seed": {"type": lambda text: abs(int(text)), "default": 0, "help": "of the resampling"},
}


class Parser(argparse.ArgumentParser):
    """Errors are one line. `--must-mention` and `--must_mention` are the same flag, as Lightning's use underscores."""

    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"lightning {command}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def add_shared(self, *flags: str) -> None:
        """Flags that mean the same in several commands."""
        for flag in flags:
            self.add_argument(flag, **_SHARED_FLAGS[flag])

    def spelled(self, arguments: list[str]) -> list[str]:
        flags = {flag.replace("_", "-"): flag for flag in self._option_string_actions}
        parts = [argument.partition("=") for argument in arguments]
        return [flags.get(name.replace("_", "-"), name) + sign + value for name, sign, value in parts]

    def warn_of_idle(self, options: argparse.Namespace, names: Iterable[str], reason: str) -> None:
        """For each of these options that was given although it has no effect."""
        for name in names:
            if getattr(options, name) != self.get_default(name):
                warn(f"--{name.replace('_', '-')} has no effect: {reason}.")
