"""Opening a picture's file by its content. What Pillow leaves out of `info` and a viewer heeds is added there."""

import io
import re
import struct
from contextlib import suppress
from typing import BinaryIO

from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError

from noc_lightning.core import MAX_PIXELS

_FORMATS = ("PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
_PNG_START = b"\x89PNG\r\n\x1a\n"
_MOST_PIXELS_FOR_PILLOW = 170_000_000  # just under its own limit, which is global and so not ours to raise
_LONGEST_TEXT_CHUNK = 1000  # bytes, which cannot inflate past Pillow's limit
_HEAD = 1 << 16  # bytes that hold an AVIF's properties


def open_picture(file: BinaryIO) -> Image.Image:
    """Too many pixels are refused from the header, with a `DecompressionBombError`."""
    head = file.read(_HEAD)
    file.seek(0)
    if head.startswith(b"\xff\xd8\xff"):
        jpeg = JpegImagePlugin.JpegImageFile(file)
        _check_size(jpeg.size, MAX_PIXELS)
        return jpeg
    if head.startswith(_PNG_START):
        return _open_png(file.read())
    if head[4:8] != b"ftyp":
        image = _open(file)
        image.info["is_cut_to_eight_bits"] = 16 in getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, ())
        image.info["is_cut_to_eight_bits"] &= image.mode in ("RGB", "RGBA")
        return image
    with suppress(UnidentifiedImageError):
        image = _open(file)
        if stated := re.search(rb"(?s)colrnclx(....)", head):
            image.info["cicp"] = struct.unpack(">HH", stated[1])
        return image
    return _open_heic(file)


def _open(file: BinaryIO) -> Image.Image:
    try:
        image = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise _too_many(_MOST_PIXELS_FOR_PILLOW) from error
    _check_size(image.size, _MOST_PIXELS_FOR_PILLOW)
    return image


def _open_png(content: bytes) -> Image.Image:
    """Without its long texts, such as an edit history. Pillow refuses a whole file for those."""
    kept, cicp, at = [_PNG_START], None, len(_PNG_START)
    while at + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, at)
        if kind not in (b"tEXt", b"zTXt", b"iTXt") or length <= _LONGEST_TEXT_CHUNK:
            kept.append(content[at : at + length + 12])
        if kind == b"cICP":
            cicp = tuple(content[at + 8 : at + 10])
        at += length + 12
    image = _open(io.BytesIO(b"".join(kept)))
    image.info |= {"cicp": cicp, "is_cut_to_eight_bits": content[24] == 16 and image.mode in ("RGB", "RGBA")}
    return image


def _open_heic(file: BinaryIO) -> Image.Image:
    import pillow_heif  # called directly: as a plugin, it would change Pillow for the whole program

    file.seek(0)
    if not pillow_heif.is_supported(file):
        raise UnidentifiedImageError
    picture = pillow_heif.open_heif(file)
    _check_size(picture.size, MAX_PIXELS)
    image = picture.to_pillow()
    if stated := image.info.get("nclx_profile"):
        image.info["cicp"] = stated["color_primaries"], stated["transfer_characteristics"]
    return image


def _check_size(size: tuple[int, int], most: int) -> None:
    if size[0] * size[1] > most:
        raise _too_many(most)


def _too_many(most: int) -> Exception:
    return Image.DecompressionBombError(f"has more than {most:,} pixels.")
