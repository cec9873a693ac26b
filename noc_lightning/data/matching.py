"""Matching the rows of a table to photos."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from unicodedata import normalize

from noc_lightning.core.errors import FormatError
from noc_lightning.core.messages import a_few
from noc_lightning.data.records import id_key

_ABSOLUTE = re.compile(r"[/\\]|\w+:[/\\]")


class PhotoIndex:
    """Finds the photo that a row means. A row may give any end of its path, or its stem, in any letter case.

    A row never goes to a photo in another folder than the one that it gives, unless that is another machine's.
    """

    def __init__(self, photos: Iterable[str]) -> None:
        self._photos = dict.fromkeys(photos)
        self._by_name: dict[str, list[tuple[list[str], str]]] = defaultdict(list)
        for photo in self._photos:
            *folders, name = _parts(photo)
            for key in {name, id_key(os.path.splitext(name)[0])}:
                self._by_name[key].append((folders, photo))

    def find(self, written: str, source: object) -> str | None:
        """The photo that shares the longest end of its path with the row's, or None. Two such photos are an error."""
        if written in self._photos:
            return written
        *folders, name = _parts(written)
        ranks = {}
        for photo_folders, photo in self._by_name.get(name, ()):
            pairs = list(zip(reversed(folders), reversed(photo_folders), strict=False))
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            if shared or not pairs or _ABSOLUTE.match(written):
                ranks[photo] = (shared, folders == photo_folders)
        found = [photo for photo, rank in ranks.items() if rank == max(ranks.values())]
        if len(found) > 1:
            raise FormatError(source, f"{written} could be any of {a_few(found)}. Give more of its path.")
        return found[0] if found else None


def _parts(path: str) -> list[str]:
    *folders, name = normalize("NFC", path).lower().replace("\\", "/").split("/")
    return [*(folder for folder in folders if folder not in ("", ".")), id_key(name)]
