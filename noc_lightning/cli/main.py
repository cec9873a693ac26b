"""The `lightning` command: it picks the subcommand, and turns bad input into one message and exit status 2."""

import errno
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from importlib import import_module

from noc_lightning import __version__
from noc_lightning.cli.process import collecting_seldom, reuse_freed_memory
from noc_lightning.core import InputError, InputWarning, printable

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

_NO_FAULT_OF_THE_CALL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
# Other libraries' warnings that do not apply here, or that no user of this command can act on.
_NOISE = (
    ".*does not have many workers.*",
    ".*Checkpoint directory .* exists and is not empty.*",
    ".*is smaller than the logging interval.*",
    ".*Experiment logs directory .* exists and is not empty.*",
    ".*LeafSpec.*",
    '.*add the following callbacks: \\["ModelCheckpoint[^"]*timedelta[^"]*"\\].*',  # other --checkpoint_minutes
    ".*is not supported by the model summary.*",
    ".*recommended to use `Trainer\\(devices=1.*",
    ".*exceeds limit of .* pixels.*",
    ".*(Corrupt EXIF|Truncated File Read|Metadata Warning).*",
)


def main(arguments: Sequence[str] | None = None) -> int:
    command, *rest = list(sys.argv[1:] if arguments is None else arguments) or [""]
    if command == "--version":
        print(f"noc-lightning {__version__}")
        return 0
    if command in ("", "-h", "--help"):
        listing = "\n".join(f"  {name:<9} {summary}" for name, (_, summary) in _COMMANDS.items())
        print(_HELP.format(commands=listing), file=sys.stdout if command else sys.stderr)
        return 0 if command else 2
    try:
        if command not in _COMMANDS:
            guess = "".join(f" Did you mean {name}?" for name in get_close_matches(command, _COMMANDS, 1))
            raise InputError(f"{command!r} is no command.{guess} See `lightning --help`.")
        with collecting_seldom():
            module = import_module(f"noc_lightning.cli.{_COMMANDS[command][0]}")
        reuse_freed_memory()
        with _tidy_output(), _stopping_cleanly(_COMMANDS[command][0] != "training"):
            status = module.run(command, rest) or 0
            sys.stdout.flush()
            return status
    except InputError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        with suppress(OSError, ValueError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        return 1
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        print(printable(f"error: {cause}"), file=sys.stderr)
        return 2 if error.filename and error.errno not in _NO_FAULT_OF_THE_CALL else 1
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept.", file=sys.stderr)
        return 1


@contextmanager
def _stopping_cleanly(is_wanted: bool) -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does, so that drafts are removed. Lightning has a handler of its own."""
    if not is_wanted or threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


@contextmanager
def _tidy_output() -> Iterator[None]:
    def is_news(record: logging.LogRecord) -> bool:
        return not any(text in record.getMessage() for text in ("Tip:", "TPU available"))

    logger = logging.getLogger("pytorch_lightning.utilities.rank_zero")
    logger.addFilter(is_news)
    with warnings.catch_warnings():
        for pattern in _NOISE:
            warnings.filterwarnings("ignore", f"(?s){pattern}")
        warnings.simplefilter("default", InputWarning)
        warnings.showwarning = lambda message, *_, **__: print(printable(f"warning: {message}"), file=sys.stderr)
        try:
            yield
        finally:
            logger.removeFilter(is_news)
