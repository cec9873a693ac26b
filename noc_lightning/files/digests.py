"""Short names for values and files, by which a change is noticed."""

import hashlib
import os

from noc_lightning.files.text import PathLike


def short_digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]


def file_digest(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def stamp_of(path: PathLike) -> str | None:
    """It changes whenever the file does, and costs no reading. None if there is no file."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
