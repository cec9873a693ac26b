"""Writing files so that a reader sees the old content or the new, never half of it."""

import glob
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError
from noc_lightning.files.text import PathLike


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a path to write a file or folder at, and move it to `path` once it is whole.

    The draft lies beside its target, since a move between file systems is a copy and can be cut short.
    """
    target = Path(os.path.realpath(path))  # a link stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{_draft_start(target)}{uuid.uuid4().hex[:12]}")
    try:
        with naming_failures(path, draft):
            yield draft
            if draft.is_file():
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
                with suppress(OSError):  # there may be no earlier file, and some file systems keep no modes
                    shutil.copymode(target, draft)
            os.replace(draft, target)
    finally:
        _remove(draft)


@contextmanager
def naming_failures(path: PathLike, draft: Path | None = None) -> Iterator[None]:
    """A full disk's error names no file. Give it this one's name, also in place of its draft's."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename not in (None, draft and str(draft)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


def remove_drafts(target: Path) -> None:
    """Clear what a killed writer left beside a file that no one else writes."""
    for draft in target.parent.glob(f"{glob.escape(_draft_start(target))}*"):
        _remove(draft)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def write_json(path: PathLike, content: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(content, indent=indent) + "\n")


def check_writable(path: PathLike) -> None:
    """Refuse an output file now that could not be written after the work."""
    target = Path(path).absolute()
    folder = next(parent for parent in target.parents if parent.exists())
    if target.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise FormatError(path, "cannot be written. Give a file name in a folder that you may write to.")


def _draft_start(target: Path) -> str:
    return f".{target.name[:50]}.draft-"  # a name has at most 255 bytes


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
