"""The names that a photo library has given to the faces and pets in a photo."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from noc_lightning.core import MAX_NAME_CHARACTERS
from noc_lightning.photos.detections import WHOLE_PHOTO
from noc_lightning.photos.metadata import Xmp
from noc_lightning.photos.siblings import Siblings

Box = tuple[float, ...]
Kind = Literal["face", "pet", "taught"]

_NO_NAMES = ("unknown", "unnamed", "ignored", "unconfirmed")


class Tag(NamedTuple):
    """`box` has corners as fractions of the upright photo. It is the whole photo where only the name is known."""

    name: str
    kind: Kind
    box: Box = WHOLE_PHOTO


def read_tags(photo: str | bytes, siblings: Siblings | None = None) -> list[Tag]:
    """A sidecar that names anyone is newer than the photo, so it takes the place of the photo's own names."""
    embedded, sidecars = Xmp.of_photo(photo), []
    if isinstance(photo, str):
        siblings = siblings or Siblings()
        for file in (photo, *siblings.raw_twins(photo)):
            sidecars += siblings.sidecars(file, ".xmp", is_short=False)
        sidecars += [] if siblings.namesakes(photo) else siblings.sidecars(photo, ".xmp", is_short=True)
    for xmp in (*map(Xmp.of_sidecar, sorted(sidecars, key=os.path.getmtime, reverse=True)), embedded):
        tags: dict[str, Tag] = {}
        for written, kind, box in _regions(xmp):
            name = " ".join(written.split())
            if any(map(str.isalnum, name)) and name.lower() not in _NO_NAMES and len(name) <= MAX_NAME_CHARACTERS:
                tags.setdefault(name.lower(), Tag(name, kind, _upright(box, embedded.orientation)))
        if tags:
            return list(tags.values())
    return []


def _regions(xmp: Xmp) -> Iterator[Tag]:
    """The Metadata Working Group's, then Microsoft's, then IPTC's list. Their boxes are those before rotation."""
    for region in xmp.structs("Xmp.mwg-rs.Regions/mwg-rs:RegionList"):
        if (kind := xmp.text(f"{region}/mwg-rs:Type").lower() or "face") in ("face", "pet"):
            area = [xmp.text(f"{region}/mwg-rs:Area/stArea:{field}") for field in "xywh"]
            yield Tag(xmp.text(f"{region}/mwg-rs:Name"), "pet" if kind == "pet" else "face", _corners(area, 0.5))
    for region in xmp.structs("Xmp.MP.RegionInfo/MPRI:Regions"):
        rectangle = xmp.text(f"{region}/MPReg:Rectangle").split(",")
        yield Tag(xmp.text(f"{region}/MPReg:PersonDisplayName"), "face", _corners(rectangle, 0))
    for name in xmp.list("Xmp.iptcExt.PersonInImage"):
        yield Tag(name, "face")


def _corners(numbers: Sequence[str], anchor: float) -> Box:
    """From x, y, width and height. `anchor` is 0.5 where x and y are the centre, and 0 where they are a corner."""
    with suppress(ValueError):
        x, y, width, height = map(float, numbers)
        if 0 < width <= 1 and 0 < height <= 1 and -width < x < 1 and -height < y < 1:
            left, top = x - anchor * width, y - anchor * height
            return tuple(np.clip([left, top, left + width, top + height], 0, 1).tolist())
    return WHOLE_PHOTO


def _upright(box: Box, orientation: int) -> Box:
    left, top, right, bottom = box
    if orientation in (5, 6, 7, 8):
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return tuple(round(edge, 4) for edge in (left, top, right, bottom))
