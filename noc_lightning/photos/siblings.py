"""The files that belong to a photo by their names: its sidecars, and its raw twin."""

import os
from collections import defaultdict
from pathlib import Path

from noc_lightning.photos.folders import RAW_SUFFIXES, is_photo_name


class Siblings:
    """Each folder is listed once."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, list[str]]] = {}

    def namesakes(self, photo: str) -> list[str]:
        """The other photos with its stem."""
        return [path for path in self._with_stem_of(photo) if is_photo_name(os.path.basename(path)) and path != photo]

    def raw_twins(self, photo: str) -> list[str]:
        return [path for path in self._with_stem_of(photo) if Path(path).suffix.lower() in RAW_SUFFIXES]

    def sidecars(self, photo: str, suffix: str, is_short: bool) -> list[str]:
        """Those that exist, with their ending in any letter case: `a.xmp` if `is_short`, or else `a.jpg.xmp`."""
        paths = self._with_stem_of(photo if is_short else photo + suffix)
        return [path for path in paths if path.lower().endswith(suffix)]

    def _with_stem_of(self, path: str) -> list[str]:
        folder, name = os.path.split(path)
        if folder not in self._folders:
            by_stem = self._folders[folder] = defaultdict[str, list[str]](list)
            for other in sorted(os.listdir(folder or ".")):
                by_stem[os.path.splitext(other)[0]].append(os.path.join(folder, other))
        return self._folders[folder].get(os.path.splitext(name)[0], [])
