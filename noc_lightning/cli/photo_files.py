"""The photos that a command is given, and what it says of them."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from noc_lightning.core import FormatError, InputError, printable, say
from noc_lightning.photos.folders import find_photos, place_of

Done = TypeVar("Done")
_MOST_TOLD = 40


def list_photos(paths: list[Path]) -> list[str]:
    """Each photo once, however many of the paths lead to it."""
    photos, others = dict[str, str](), Counter[str]()
    for path in paths:
        if not path.exists():
            raise FormatError(path, "no such photo or folder.")
        for photo in find_photos(path, others) if path.is_dir() else [path]:
            photos.setdefault(place_of(photo), str(photo))
    if others:
        say(
            f"Passed over {', '.join(f'{count:,} {kind}' + 's' * (count > 1) for kind, count in others.most_common())}."
        )
    if not photos:
        raise InputError(f"There are no photos in {', '.join(map(str, paths))}.")
    return list(photos.values())


def say_what_was_taught(taught: Sequence[str]) -> None:
    if taught:
        more = [f"... and {len(taught) - _MOST_TOLD:,} more"] if taught[_MOST_TOLD:] else []
        say(
            "\n  ".join(["The examples are taken for these. names.csv can say otherwise.", *taught[:_MOST_TOLD], *more])
        )


def skipping_errors(batches: Iterable[list[Done | InputError]], skipped: list[InputError]) -> Iterator[list[Done]]:
    """A photo that cannot be read is named, and added to `skipped`."""
    for batch in batches:
        errors = [outcome for outcome in batch if isinstance(outcome, InputError)]
        name_skipped(errors)
        skipped += errors
        if done := [outcome for outcome in batch if not isinstance(outcome, InputError)]:
            yield done


def name_skipped(errors: Iterable[InputError]) -> None:
    for error in errors:
        tqdm.write(printable(f"skipped: {error}"), file=sys.stderr)
