"""The parser of the commands that take no config."""

import argparse
from collections.abc import Iterable
from typing import NoReturn

from noc_lightning.core.errors import InputError
from noc_lightning.core.messages import warn


class Parser(argparse.ArgumentParser):
    """Errors are one line. `--must-mention` and `--must_mention` are the same flag, as Lightning's use underscores."""

    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"lightning {command}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def spelled(self, arguments: list[str]) -> list[str]:
        flags = {flag.replace("_", "-"): flag for flag in self._option_string_actions}
        parts = [argument.partition("=") for argument in arguments]
        return [flags.get(name.replace("_", "-"), name) + sign + value for name, sign, value in parts]

    def warn_of_idle(self, options: argparse.Namespace, names: Iterable[str], reason: str) -> None:
        """For each of these options that was given although it has no effect."""
        for name in names:
            if getattr(options, name) != self.get_default(name):
                warn(f"--{name.replace('_', '-')} has no effect: {reason}.")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number above 0")
    return int(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to 1")
    return float(text)


def add_finder_arguments(parser: Parser) -> None:
    parser.add_argument(
        "--finder", metavar="MODEL", help="a CLIP-family model or OWLv2, to look for the objects (default: SigLIP)"
    )
    parser.add_argument(
        "--detector",
        metavar="MODEL",
        help="a detector of transformers, for the boxes that are looked at (default: DETR, or a checkpoint's own)",
    )


def add_threshold_argument(parser: Parser) -> None:
    parser.add_argument(
        "--threshold", type=share, help="the least score of an object found by name; by default the finder's own"
    )
