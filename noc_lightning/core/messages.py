"""Notes and warnings for the person who runs the library, said once however many ranks there are."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


class InputWarning(UserWarning):
    """The input was usable, but the result may not be what the user meant."""


def is_first_rank() -> bool:
    rank = next((os.environ[key] for key in ("RANK", "LOCAL_RANK", "SLURM_PROCID") if key in os.environ), "0")
    return rank == "0"


def printable(message: object) -> str:
    """A file's name may hold bytes that are no text."""
    return str(message).encode(errors="backslashreplace").decode()


def say(message: str) -> None:
    if is_first_rank():
        print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    if is_first_rank():
        warnings.warn(message, InputWarning, stacklevel=2)


def progress(total: int, description: str = "", unit: str = "it", shown: bool = True) -> tqdm:
    return tqdm(total=total, desc=description, unit=unit, mininterval=1, disable=not (shown and is_first_rank()))


def slow_work(items: Iterable[Item], total: int | None, description: str, unit: str) -> Iterator[Item]:
    """With a progress bar once it has taken two seconds. One rank often does such work for all, so any shows it."""
    return iter(tqdm(items, description, total, unit=unit, unit_scale=True, delay=2, mininterval=1))


def a_few(items: Iterable[object], most: int = 3) -> str:
    """ "a, b, c, ..." for a message that must stay short."""
    shown = [str(item) for item in islice(items, most + 1)]
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])
