"""Captions in files beside their photos: `.txt` for training sets, `.xmp` for photo libraries."""

import os
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from noc_lightning.core import MAX_CAPTION_CHARACTERS, FormatError
from noc_lightning.files.atomic import check_writable
from noc_lightning.files.outputs import is_among
from noc_lightning.files.text import read_text
from noc_lightning.outputs.rows import Held, Rows, text_digest, texts_of
from noc_lightning.outputs.xmp import XmpSidecar
from noc_lightning.photos.folders import place_of
from noc_lightning.photos.siblings import Siblings

Kind = Literal["txt", "xmp"]


class TextSidecar:
    """One caption, or one a line where a photo has several. `XmpSidecar` documents the methods."""

    def __init__(self, path: str, photo: str, seen: Sequence[str], is_of_release_2: bool) -> None:
        self.path, self._is_ours = path, is_of_release_2
        self._text = read_text(path).strip() if os.path.exists(path) else None
        if len(self._text or "") > MAX_CAPTION_CHARACTERS:
            raise FormatError(path, f"has more than {MAX_CAPTION_CHARACTERS:,} characters, so it is no caption.")

    def held(self, texts: Sequence[str]) -> Held | None:
        if self._text is None:
            return None
        is_known = self._text == "\n".join(texts).strip()
        found = list(texts) if is_known else self._text.split("\n") if len(texts) > 1 else [self._text]
        return Held(found, "captioner" if self._is_ours else "unknown")

    def content(self, rows: Rows, is_alt_text: bool) -> str | None:
        text = "\n".join(texts_of(rows))
        return None if self._text is not None and text_digest([text]) == text_digest([self._text]) else f"{text}\n"


SIDECARS: dict[str, type[TextSidecar | XmpSidecar]] = {".txt": TextSidecar, ".xmp": XmpSidecar}


class SidecarNames:
    """Where each photo's sidecars go. Making one refuses what could not or must not be written."""

    def __init__(self, kind: Kind, photos: Iterable[str], inputs: Mapping[str, Any], is_alt_text: bool) -> None:
        self.kind, self.is_alt_text, self.siblings = kind, is_alt_text, Siblings()
        self._paths = {place: self._names(place) for place in map(place_of, photos)}
        owners: dict[str, str] = {}
        for photo, paths in self._paths.items():
            for path in paths:
                if owners.setdefault(path, photo) != photo:
                    raise _shared(path, owners[path], photo)
        for path in {os.path.dirname(path): path for path in owners}.values():
            check_writable(path)
        drafts = inputs.get("--revise")
        if kind == "txt" and drafts and any(Path(drafts).resolve() in Path(path).parents for path in owners):
            raise FormatError(
                drafts, "holds the captions to revise, and the sidecars would replace them. Use --output."
            )
        for flag, sources in inputs.items():
            for source in sources if isinstance(sources, list) else [sources]:
                if str(source).lower().endswith(f".{kind}") and is_among(Path(source), owners):
                    raise FormatError(source, f"is the file of {flag}, and would be a photo's sidecar. Rename it.")

    def of(self, place: str) -> dict[str, str]:
        """By its path, the file that each sidecar describes: the photo, or its raw twin."""
        return self._paths[place]

    def check_owner(self, place: str, known: Container[str]) -> None:
        """Refuse a text file that is not `known` as this photo's, and that another of the same stem may own."""
        for other in self.siblings.namesakes(place):
            for path in self.of(place):
                if path not in known and os.path.exists(path):
                    raise _shared(path, other, place)

    def _names(self, photo: str) -> dict[str, str]:
        """Those that are there. Else `a.txt`, or `a.jpg.xmp`; for a raw twin `a.nef.xmp`, and Lightroom's `a.xmp`."""
        stem, siblings = os.path.splitext(photo)[0], self.siblings
        if self.kind == "txt":
            return dict.fromkeys(siblings.sidecars(photo, ".txt", is_short=True) or [f"{stem}.txt"], photo)
        short, namesakes = siblings.sidecars(photo, ".xmp", is_short=True), siblings.namesakes(photo)
        twins = siblings.raw_twins(photo)
        own = siblings.sidecars(photo, ".xmp", is_short=False) + ([] if twins or namesakes else short)
        paths = dict.fromkeys(own or [f"{photo}.xmp"], photo)
        for raw in twins if photo < min(namesakes, default=f"{photo}+") else ():
            there = siblings.sidecars(raw, ".xmp", is_short=False) + short
            paths |= dict.fromkeys(there or [f"{raw}.xmp", f"{stem}.xmp"], raw)
        return paths


def _shared(sidecar: str, first: str, second: str) -> FormatError:
    names = " and ".join(map(os.path.basename, (first, second)))
    return FormatError(sidecar, f"would be the sidecar of both {names}. Rename one.")
