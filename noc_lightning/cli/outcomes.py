"""How a command ends: bad input becomes one message and exit status 2, and other libraries' noise is left out."""

import errno
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from noc_lightning.core import InputError, InputWarning, printable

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


def with_tidy_outcome(run: Callable[[], int | None], stops_cleanly: bool = True) -> int:
    """The exit status."""
    try:
        with tidy_output(), _stopping_cleanly(stops_cleanly):
            status = run() or 0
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
def tidy_output() -> Iterator[None]:
    def is_news(record: logging.LogRecord) -> bool:
        return not any(text in record.getMessage() for text in ("Tip:", "TPU available"))

    logger = logging.getLogger("pytorch_lightning.utilities.rank_zero")
    logger.addFilter(is_news)
    logging.getLogger("exiv2").setLevel(logging.CRITICAL)  # it remarks on every maker's odd EXIF
    with warnings.catch_warnings():
        for pattern in _NOISE:
            warnings.filterwarnings("ignore", f"(?s){pattern}")
        warnings.simplefilter("default", InputWarning)
        warnings.showwarning = lambda message, *_, **__: print(printable(f"warning: {message}"), file=sys.stderr)
        try:
            yield
        finally:
            logger.removeFilter(is_news)
