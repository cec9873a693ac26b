"""Matching a table's rows to photos, for captions, detections, truth tables and results alike.

A row gives an end of its photo's path, or the file's stem, in any letter case and Unicode form. It may also give a path
on another machine, or the name that an upload got. It never goes to a photo of the same name in another folder.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

from noc_lightning.core import FormatError, a_few
from noc_lightning.files.fields import id_key
from noc_lightning.files.text import as_text

_ELSEWHERE = re.compile(r"[/\\~]|\w+:[/\\]|(\.\.[/\\])+")
_LABEL_STUDIO_UPLOAD = re.compile(r"[0-9a-f]{8}-(?P<name>.+)")
_ROBOFLOW_UPLOAD = re.compile(r"(?P<stem>.+)_(?P<ending>[a-z]{3,4})\.rf\.[0-9a-z]+(\.\w+)?")
_COCO_2014 = re.compile(r"^coco_[a-z]+\d{4}_(?=\d{12}\b)")

Folders = tuple[str, ...]


class _Place(NamedTuple):
    """A path, folded to one spelling."""

    folders: Folders
    name: str

    @classmethod
    def of(cls, path: str) -> "_Place":
        *folders, name = normalize("NFC", as_text(path)).lower().replace("\\", "/").split("/")
        return cls(tuple(folder for folder in folders if folder not in ("", ".", "..")), _COCO_2014.sub("", name))


def match_rows(rows: Iterable[str], photos: Iterable[str], source: object, root: Path = Path()) -> dict[str, str]:
    """The photo of each row that has one. A row that fits two photos is an error, and so are two rivals for one photo.

    Args:
        rows: All the paths that the table gives. Together they show which folders the other machine had.
        photos: Paths, absolute or under `root`.
        source: The table, for messages.
    """
    places = {row: _Place.of(row) for row in rows}
    index = _PhotoIndex(photos, root, {place.folders for place in places.values()})
    matched, claims = {}, defaultdict(list)
    for row, place in places.items():
        if found := index.find(row, place, source):
            photo, is_guess = found
            matched[row] = photo
            claims[photo].append((row, is_guess))
    for photo, rivals in claims.items():
        guesses = [row for row, is_guess in rivals if is_guess]
        if any(not is_guess and places[row].folders for row, is_guess in rivals):
            for row in guesses:  # another row gives this photo's real folder
                del matched[row]
        elif len({(places[row].folders, os.path.splitext(places[row].name)[0]) for row in guesses}) > 1:
            raise FormatError(source, f"{a_few(guesses)} could each be {photo}. Give the photos their folders back.")
    return matched


class _PhotoIndex:
    def __init__(self, photos: Iterable[str], root: Path, table_folders: Collection[Folders]) -> None:
        self._root = os.path.abspath(root)
        self._photos = dict.fromkeys(photos)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._folders: dict[str, Folders] = {}
        for photo in self._photos:
            name = _Place.of(os.path.basename(photo)).name
            for key in {name, id_key(os.path.splitext(name)[0])}:
                self._by_name[key].append(photo)
            if (folder := os.path.dirname(photo)) not in self._folders:
                self._folders[folder] = _Place.of(f"{os.path.abspath(os.path.join(self._root, folder))}/").folders
        self._common = _shared(*self._folders.values()) if self._folders else 0
        self._ours, self._theirs = _subfolders(self._folders.values()), _subfolders(table_folders)
        self._has_one_folder = len([folders for folders in table_folders if folders]) == 1

    def find(self, row: str, place: _Place, source: object) -> tuple[str, bool] | None:
        """The photo, and whether it is a guess: one whose folders or name differ from the row's."""
        if row in self._photos:
            return row, False
        for name, is_upload in _names(place.name):
            ranks = {}
            for photo in self._by_name.get(name) or self._by_name.get(id_key(name)) or ():
                folders = self._folders[os.path.dirname(photo)]
                shared = _shared(folders[::-1], place.folders[::-1])
                is_guess = shared < len(place.folders)
                if not is_guess or self._may_have_moved(row, place, photo, shared, is_upload):
                    is_whole = not is_guess and shared == len(folders) - self._common
                    is_spelled_so = os.path.basename(row.replace("\\", "/")) in (Path(photo).name, Path(photo).stem)
                    ranks[photo] = (shared, is_whole, is_spelled_so, is_guess or is_upload)
            best = max(ranks.values(), default=None)
            if len(found := [photo for photo, rank in ranks.items() if rank == best]) > 1:
                raise FormatError(source, f"{row} could be any of {a_few(found)}. Give more of its path.")
            if best:
                return found[0], best[-1]
        return None

    def _may_have_moved(self, row: str, place: _Place, photo: str, shared: int, is_upload: bool) -> bool:
        """Whether the folder at which the two paths part can be one folder under two names."""
        folders = self._folders[os.path.dirname(photo)]
        ours, theirs = folders[: len(folders) - shared], place.folders[: len(place.folders) - shared]
        if not ours:
            return True
        beside = self._ours[ours[:-1]]
        if theirs[-1] in beside or not beside.isdisjoint(self._theirs[theirs[:-1]]):
            return False  # one side has both folders, so they are two
        if not shared and os.path.exists(other := os.path.join(self._root, row)):
            return os.path.exists(here := os.path.join(self._root, photo)) and os.path.samefile(other, here)
        is_below_the_top = len(ours) > self._common
        if _ELSEWHERE.match(row) or is_upload:
            return not is_below_the_top or self._has_one_folder
        stated = len(_Place.of(photo).folders)
        return shared >= stated or (shared > 0 and not is_below_the_top)


def _names(name: str) -> list[tuple[str, bool]]:
    """The name itself, then what the photo may have been called before it was uploaded or put in a URL."""
    names = [(name, False), (unquote(name), False)]
    if upload := _LABEL_STUDIO_UPLOAD.fullmatch(name):
        names += [(upload["name"], True), (upload["name"].replace("_", " "), True)]
    if upload := _ROBOFLOW_UPLOAD.fullmatch(name):
        names.append((f"{upload['stem']}.{upload['ending']}", True))
    return list(dict.fromkeys(names))


def _shared(*paths: Folders) -> int:
    """How many first folders they have in common."""
    return len(list(takewhile(lambda folders: len(set(folders)) == 1, zip(*paths, strict=False))))


def _subfolders(paths: Iterable[Folders]) -> dict[Folders, set[str]]:
    children = defaultdict(set)
    for folders in paths:
        for depth, folder in enumerate(folders):
            children[folders[:depth]].add(folder)
    return children
