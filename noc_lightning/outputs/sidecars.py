"""Captions in files beside their photos: `.txt` for training sets, `.xmp` for photo libraries."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from noc_lightning.core import FormatError, cache_folder
from noc_lightning.files.atomic import check_writable, write_text
from noc_lightning.files.outputs import is_among

Kind = Literal["txt", "xmp"]

_NAMESPACES = {
    "xmlns:rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xmlns:dc": "http://purl.org/dc/elements/1.1/",
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Sidecars:
    """Writes a sidecar unless the photo has one that someone else wrote or changed.

    A text file cannot say who wrote it, so the cache folder keeps a digest of each sidecar that was written here.

    Attributes:
        kept: The sidecars that were left alone.
    """

    def __init__(self, kind: Kind, photos: Iterable[str], inputs: Mapping[str, Any]) -> None:
        self.kind = kind
        self.kept: list[Path] = []
        owners: dict[Path, str] = {}
        for photo in photos:
            path = self.path_of(photo)
            if owners.setdefault(path, photo) != photo:
                raise FormatError(path, f"would be the sidecar of both {owners[path]} and {photo}. Rename one.")
        for path in {path.parent: path for path in owners}.values():
            check_writable(path)
        drafts = inputs.get("--revise")
        if kind == "txt" and drafts and any(Path(drafts).resolve() in path.resolve().parents for path in owners):
            raise FormatError(
                drafts, "holds the captions to revise, and the sidecars would replace them. Use --output."
            )
        self._inputs = [source for source in inputs.values() if isinstance(source, str | os.PathLike)]

    def path_of(self, photo: str) -> Path:
        """`rex.txt`, as trainers expect, or `rex.jpg.xmp`, as digiKam, darktable and Immich do."""
        return Path(photo).with_suffix(".txt") if self.kind == "txt" else Path(f"{photo}.xmp")

    def write(self, photo: str, captions: Sequence[str], names: Sequence[str]) -> None:
        path = self.path_of(photo)
        # A second spelling of the sidecar's name would hide the user's from some programs.
        spellings = [path, *(Path(photo).with_suffix(f".{ending}") for ending in (self.kind, self.kind.upper()))]
        if foreign := [other for other in spellings if os.path.lexists(other) and not self._may_replace(other)]:
            self.kept.append(foreign[0])
            return
        write_text(path, "".join(f"{line}\n" for line in captions) if self.kind == "txt" else _xmp(captions[0], names))
        write_text(_receipt(path), _digest(path.read_bytes()))

    def _may_replace(self, path: Path) -> bool:
        return _is_ours(path) and not is_among(path, self._inputs)


def _is_ours(path: Path) -> bool:
    receipt = _receipt(path)
    return path.is_file() and receipt.is_file() and receipt.read_text() == _digest(path.read_bytes())


def _receipt(path: Path) -> Path:
    return cache_folder() / "sidecars" / _digest(os.fsencode(path.resolve()))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _xmp(caption: str, names: Sequence[str]) -> str:
    root = ElementTree.Element("x:xmpmeta", {"xmlns:x": "adobe:ns:meta/"})
    description = _nested(ElementTree.SubElement(root, "rdf:RDF", _NAMESPACES), "rdf:Description")
    description.set("rdf:about", "")
    text = _nested(description, "dc:description", "rdf:Alt", "rdf:li")
    text.set("xml:lang", "x-default")
    text.text = _NOT_IN_XML.sub("", caption)
    if names:
        subjects = _nested(description, "dc:subject", "rdf:Bag")
        for name in names:
            _nested(subjects, "rdf:li").text = _NOT_IN_XML.sub("", name)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _nested(parent: ElementTree.Element, *tags: str) -> ElementTree.Element:
    for tag in tags:
        parent = ElementTree.SubElement(parent, tag)
    return parent
