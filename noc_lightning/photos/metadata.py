"""A photo's XMP, in a sidecar or in the photo itself, through Exiv2. It is given bytes, so it writes no file."""

import mmap
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Self
from xml.etree import ElementTree

from noc_lightning.core import FormatError, first_line
from noc_lightning.files.text import PathLike, as_text, read_text

NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
SUBJECTS = "Xmp.dc.subject"

_OUR_NAMESPACE = "urn:noc-lightning:xmp:1/"
_PACKET_START = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n'
_SYNTAX = ("{http://www.w3.org/1999/02/22-rdf-syntax-ns#}", "{adobe:ns:meta/}", "{http://www.w3.org/XML/")
_LOCK = threading.RLock()  # the toolkit's table of namespaces is global


class Xmp:
    """Properties by Exiv2's keys, such as `Xmp.dc.description`.

    Attributes:
        orientation: EXIF's, of a photo.
    """

    def __init__(self, packet: str = "", source: PathLike = "") -> None:
        self._source, self._packet, self.orientation = source, packet, 1
        body = re.sub(r"<\?(xml|xpacket)\b.*?\?>", "", packet).strip()
        # The data lives as long as its image does.
        self._image = _opened(f'{_PACKET_START}{body}<?xpacket end="w"?>'.encode()) if body else None
        self._data = self._image.xmpData() if self._image else _exiv2().XmpData()

    @classmethod
    def of_sidecar(cls, path: PathLike) -> Self:
        try:
            xmp = cls(read_text(path), path)
        except _exiv2().Exiv2Error as error:
            raise FormatError(path, f"is no XMP file ({first_line(error)}).") from error
        if xmp._data.empty():  # Exiv2 gives nothing for what it cannot parse
            xmp.check_whole()
        return xmp

    @classmethod
    def of_photo(cls, photo: PathLike | bytes) -> Self:
        """Its XMP, with what its EXIF and IPTC blocks add. Nothing if Exiv2 cannot read the file."""
        exiv2, xmp = _exiv2(), cls()
        with suppress(exiv2.Exiv2Error, OSError, ValueError), _mapped(photo) as content, _LOCK:
            image = _opened(content)
            embedded = exiv2.XmpParser.encode(image.xmpData())[1]
            xmp = cls(embedded)
            if "Exif.Image.Orientation" in image.exifData():
                xmp.orientation = image.exifData()["Exif.Image.Orientation"].toInt64()
            for datum in image.exifData():  # old cameras and editors wrote "©" in their system's own encoding
                if datum.typeId() == exiv2.TypeId.asciiString and not datum.toString().isascii():
                    datum.setValue(as_text(datum.toString()))
            # Exiv2 converts the older blocks as it writes a sidecar. By itself it would let them replace the XMP.
            converted = exiv2.ImageFactory.create(exiv2.ImageType.xmp)
            converted.setExifData(image.exifData())
            converted.setIptcData(image.iptcData())
            converted.writeMetadata()
            xmp.add_missing(cls(bytes(converted.data()).decode(errors="replace")))
        return xmp

    def add_missing(self, other: "Xmp") -> None:
        """The other's keywords, and its properties that this one lacks."""
        present = {_property_of(datum.key()) for datum in self._data}
        for datum in other._data:
            if _property_of(datum.key()) not in present:
                self._data.add(_exiv2().XmpKey(datum.key()), datum.value())
        self.set_list(SUBJECTS, list(dict.fromkeys([*self.list(SUBJECTS), *other.list(SUBJECTS)])))

    def text(self, key: str) -> str:
        """Of a text in several languages, the default one or else the first."""
        if key not in self._data:
            return ""
        value = self._data[key].value()
        if isinstance(value, _exiv2().LangAltValue):
            return dict(value).get("x-default", next(iter(value.values()), ""))
        return value.toString()

    def list(self, key: str) -> Sequence[str]:
        value = self._data[key].value() if key in self._data else None
        return list(value) if isinstance(value, _exiv2().XmpArrayValue) else list(filter(None, [self.text(key)]))

    def structs(self, key: str) -> Iterator[str]:
        """The keys of a list's members."""
        number = 1
        while f"{key}[{number}]" in self._data:
            yield f"{key}[{number}]"
            number += 1

    def set_text(self, key: str, text: str) -> None:
        self._set(key, _exiv2().XmpTextValue(text) if text else None)

    def set_wording(self, key: str, text: str) -> None:
        """In the default language. Translations stay, and a copy of the former text under its language goes."""
        value, former = self._data[key].value() if key in self._data else None, self.text(key)
        languages = dict(value) if isinstance(value, _exiv2().LangAltValue) else {}
        languages = {name: own for name, own in languages.items() if own not in (former, "")}
        languages |= {"x-default": NOT_IN_XML.sub("", text)} if text else {}
        self._set(key, _exiv2().LangAltValue(languages) if languages else None)

    def set_list(self, key: str, items: Sequence[str], is_ordered: bool = False) -> None:
        kind = _exiv2().TypeId.xmpSeq if is_ordered else _exiv2().TypeId.xmpBag
        if list(items) != self.list(key):
            self._set(key, _exiv2().XmpArrayValue(list(items), kind) if items else None)

    def check_whole(self) -> None:
        """Refuse a sidecar of which something would be lost in writing it anew. Call it before any change."""
        try:
            lost = _values_in(self._packet) - _values_in(self.packet())
        except ElementTree.ParseError as error:
            raise FormatError(self._source, f"is not well-formed XML ({error}).") from error
        if lost:
            raise FormatError(self._source, f"holds what is not valid XMP, such as {min(lost)[:40]!r}.")

    def packet(self) -> str:
        parser = _exiv2().XmpParser
        with _LOCK:
            flags = parser.XmpFormatFlags.useCompactFormat | parser.XmpFormatFlags.omitPacketWrapper
            failure, packet = parser.encode(self._data, flags)
        if failure:
            raise FormatError(self._source, "cannot be written as XMP.")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{packet}' if packet else ""

    def _set(self, key: str, value: Any) -> None:
        if value is not None:
            self._data[key] = value
        elif key in self._data:
            del self._data[key]


@cache
def _exiv2() -> Any:
    import exiv2

    exiv2.XmpParser.initialize()
    exiv2.XmpProperties.registerNs(_OUR_NAMESPACE, "noc")
    return exiv2


def _opened(content: Any) -> Any:
    with _LOCK:
        image = _exiv2().ImageFactory.open(content)
        image.readMetadata()
    return image


@contextmanager
def _mapped(photo: PathLike | bytes) -> Iterator[Any]:
    """Only the parts that hold metadata are then read."""
    if isinstance(photo, bytes):
        yield photo
    else:
        with open(photo, "rb") as file:
            yield mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _property_of(key: str) -> str:
    return re.split(r"[\[/]", key)[0]


def _values_in(packet: str) -> set[str]:
    values = set()
    for element in ElementTree.fromstring(packet.strip()).iter() if packet.strip() else ():
        values |= {element.text or "", *(text for name, text in element.items() if not name.startswith(_SYNTAX))}
    return {" ".join(value.split()) for value in values} - {""}
