"""The thresholds that `lightning calibrate` saves for a list of names.

A threshold holds only for what it was measured with: one finder, and the object's examples or the words that it is
looked for by. Version 2 keeps a digest of those under `measured_with`, and `other_finders`. Version 1 has neither.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from noc_lightning.core import FormatError, a_few, cache_folder, warn
from noc_lightning.files import fields
from noc_lightning.files.atomic import write_json
from noc_lightning.files.text import PathLike, read_json
from noc_lightning.names.example_photos import example_key
from noc_lightning.names.object_name import ObjectName

VERSION = 2
_FORMAT = "noc-lightning thresholds"
_NOT_OURS = "was not written by `lightning calibrate`. Move it elsewhere."
_LEAST_FOR_EXAMPLES = 0.7  # one with no digest that is lower was measured for a description


class Thresholds(NamedTuple):
    """One finder's. The two mappings are by name."""

    finder: str
    thresholds: dict[str, float]
    measured_with: dict[str, str]

    def holds_for(self, item: ObjectName) -> bool:
        if item.name in self.measured_with:
            return self.measured_with[item.name] == _digest(item)
        return not item.examples or self.thresholds[item.name] >= _LEAST_FOR_EXAMPLES


def thresholds_path(names: PathLike) -> Path:
    """In a folder of examples, beside a names file, or, for names that were typed, in the cache folder."""
    names = os.path.expanduser(names)
    if os.path.isdir(names):
        return Path(names, "thresholds.json")
    if os.path.isfile(names):
        return Path(f"{os.fspath(names)}.thresholds.json")
    return cache_folder() / "thresholds" / f"{hashlib.sha256(os.fsencode(names)).hexdigest()[:32]}.json"


def with_thresholds(items: Sequence[ObjectName], path: Path, finder: str) -> list[ObjectName]:
    """The objects, with those of the file's thresholds that still hold."""
    by_finder = read_thresholds(path)
    if (saved := by_finder.get(finder)) is None:
        warn(f"{path} is not used: its thresholds are for {a_few(by_finder)}, and the finder is {finder}.")
        return list(items)
    holds = {item.name: saved.holds_for(item) for item in items if item.name in saved.thresholds}
    if outdated := [name for name in holds if not holds[name]]:
        warn(
            f"{path}: the thresholds of {a_few(outdated, 6)} are not used, since they were measured with other "
            "examples or another description. Run `lightning calibrate` again."
        )
    return [replace(item, threshold=saved.thresholds[item.name]) if holds.get(item.name) else item for item in items]


def read_thresholds(path: Path) -> dict[str, Thresholds]:
    """By finder."""
    content = read_json(path)
    if fields.optional(content, "format") != _FORMAT:
        raise FormatError(path, _NOT_OURS)
    if fields.number(fields.get(content, "version", path, "the file"), path, "its version") > VERSION:
        raise FormatError(path, "is from a later release. Upgrade noc-lightning, or calibrate again.")
    by_finder = {}
    for entry in (content, *fields.listed(content.get("other_finders", []), path, "other_finders")):
        listed, digests = fields.optional(entry, "thresholds"), fields.optional(entry, "measured_with") or {}
        if not (isinstance(listed, dict) and isinstance(digests, dict)):
            raise FormatError(path, _NOT_OURS)
        thresholds = {name: fields.number(value, path, f"the threshold of {name}") for name, value in listed.items()}
        finder = str(fields.get(entry, "finder", path, "the file"))
        by_finder[finder] = Thresholds(finder, thresholds, digests)
    return by_finder


def write_thresholds(path: Path, finder: str, thresholds: Mapping[str, float], items: Sequence[ObjectName]) -> None:
    """The file's thresholds for other names and other finders stay."""
    by_finder = read_thresholds(path) if path.exists() else {}
    earlier = by_finder.pop(finder, Thresholds(finder, {}, {}))
    digests = {item.name: _digest(item) for item in items if item.name in thresholds}
    merged = Thresholds(finder, earlier.thresholds | dict(thresholds), earlier.measured_with | digests)
    others = [other._asdict() for other in by_finder.values()]
    write_json(path, {"format": _FORMAT, "version": VERSION, **merged._asdict(), "other_finders": others})


def _digest(item: ObjectName) -> str:
    """Counter-examples change no score."""
    source = sorted(map(example_key, item.examples)) or item.look_for.lower()
    return hashlib.sha256(ascii(source).encode()).hexdigest()[:16]
