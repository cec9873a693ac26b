"""The `lightning` command, which picks the subcommand."""

import sys
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from importlib import import_module

from noc_lightning import __version__
from noc_lightning.cli.outcomes import with_tidy_outcome
from noc_lightning.cli.process import collecting_seldom, reuse_freed_memory, tell_the_hub_nothing
from noc_lightning.core import InputError

# Each is imported only when it runs, since torch takes seconds to load.
_COMMANDS = {
    "caption": ("caption", "caption your own photos, with your own object names"),
    "calibrate": ("calibrate", "measure how well your names are found, and save a threshold for each"),
    "init": ("init", "write the example configs into a folder"),
    "fit": ("training", "train a captioner from a config"),
    "validate": ("training", "score a checkpoint on the validation photos"),
    "test": ("training", "score a checkpoint on the test photos"),
    "predict": ("training", "caption a data set, as for a nocaps submission"),
    "extract": ("training", "fetch a config's models and fill its feature store ahead of training"),
    "recipe": ("recipe", "train all stages of a recipe for one seed, and test the last"),
    "ladder": ("ladder", "add P2C's parts one by one, and say what each changes"),
    "compare": ("compare", "compare tested runs: means over seeds, and intervals"),
    "export": ("export", "write a trained captioner as a folder to share"),
    "score": ("score", "score results files against references"),
    "analyze": ("analyze", "run one of the papers' analyses"),
}
_HELP = """\
usage: lightning COMMAND [options]

Captions that name objects which no training caption mentions.

commands:
{commands}

A first caption, with no training:
  lightning caption photo.jpg --objects "basset hound,beagle"

A first training, on generated data:
  lightning init experiments
  lightning fit --config experiments/crn/demo.yaml
  lightning test --config experiments/crn/demo.yaml

`lightning COMMAND --help` lists a command's options; `lightning --version` gives the version."""


def main(arguments: Sequence[str] | None = None) -> int:
    command, *rest = list(sys.argv[1:] if arguments is None else arguments) or [""]
    if command == "--version":
        print(f"noc-lightning {__version__}")
        return 0
    if command in ("", "-h", "--help"):
        listing = "\n".join(f"  {name:<9} {summary}" for name, (_, summary) in _COMMANDS.items())
        print(_HELP.format(commands=listing), file=sys.stdout if command else sys.stderr)
        return 0 if command else 2
    return with_tidy_outcome(partial(_run, command, rest), _COMMANDS.get(command, ("", ""))[0] != "training")


def _run(command: str, arguments: list[str]) -> int | None:
    if command not in _COMMANDS:
        guess = "".join(f" Did you mean {name}?" for name in get_close_matches(command, _COMMANDS, 1))
        raise InputError(f"{command!r} is no command.{guess} See `lightning --help`.")
    tell_the_hub_nothing()
    with collecting_seldom():
        module = import_module(f"noc_lightning.cli.{_COMMANDS[command][0]}")
    reuse_freed_memory()
    return module.run(command, arguments)
