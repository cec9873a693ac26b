"""The thresholds that `lightning calibrate` saves for a list of names."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from noc_lightning.core import FormatError, cache_folder
from noc_lightning.files import fields
from noc_lightning.files.atomic import check_writable, write_json
from noc_lightning.files.text import PathLike, read_json

VERSION = 1
_FORMAT = "noc-lightning thresholds"


def thresholds_path(names: PathLike) -> Path:
    """In a folder of examples, beside a names file, or, for names that were typed, in the cache folder."""
    names = os.path.expanduser(names)
    if os.path.isdir(names):
        return Path(names, "thresholds.json")
    if os.path.isfile(names):
        return Path(f"{os.fspath(names)}.thresholds.json")
    return cache_folder() / "thresholds" / f"{hashlib.sha256(os.fsencode(names)).hexdigest()[:32]}.json"


def read_thresholds(path: Path) -> tuple[str, dict[str, float]]:
    """The finder that they were measured with, and the thresholds by name."""
    content = read_json(path)
    if fields.optional(content, "format") != _FORMAT or not isinstance(fields.optional(content, "thresholds"), dict):
        raise FormatError(path, "was not written by `lightning calibrate`. Move it elsewhere.")
    if fields.number(fields.get(content, "version", path, "the file"), path, "its version") > VERSION:
        raise FormatError(path, "is from a later release. Upgrade noc-lightning, or calibrate again.")
    listed = fields.optional(content, "thresholds")
    thresholds = {name: fields.number(value, path, f"the threshold of {name}") for name, value in listed.items()}
    return str(fields.get(content, "finder", path, "the file")), thresholds


def check_replaceable(path: Path) -> None:
    check_writable(path)
    if path.exists():
        read_thresholds(path)


def write_thresholds(path: Path, finder: str, thresholds: Mapping[str, float]) -> None:
    write_json(path, {"format": _FORMAT, "version": VERSION, "finder": finder, "thresholds": dict(thresholds)})
