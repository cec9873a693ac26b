"""Loading a photo as the picture that a person sees."""

import hashlib
import io
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from noc_lightning.core import InputError, PhotoError, first_line
from noc_lightning.photos.colours import as_srgb
from noc_lightning.photos.decoders import open_picture

PhotoLike = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | np.ndarray

# No model here looks at more than 1,333 pixels a side, and a batch of larger photos would fill the memory.
_LONGEST_SIDE = 2048
_UNSEEN_DIFFERENCE = 3  # of 255
_TURNS = {  # by EXIF's orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def is_one_photo(photos: object) -> bool:
    """As against a list of them."""
    is_named = isinstance(photos, str | os.PathLike | bytes | bytearray | memoryview | Image.Image)
    return is_named or hasattr(photos, "__array__") or hasattr(photos, "read")


def check_exists(photo: PhotoLike) -> None:
    if isinstance(photo, str | os.PathLike) and not os.path.exists(photo):
        raise PhotoError(photo, "no such photo.")


def load_photo(photo: PhotoLike, rotation: int = 0) -> Image.Image:
    """An upright 8-bit RGB picture, at most 2,048 pixels a side.

    Args:
        photo: A path, a file's bytes, an open file, a PIL image, or an array of (height, width[, 1, 3 or 4]).
        rotation: Degrees to turn it counterclockwise.
    """
    if isinstance(photo, Image.Image):
        try:
            photo.load()
            upright = _upright(photo)
            return _as_seen(photo.copy() if upright is photo else upright, rotation)
        except Exception as error:  # Pillow reads a file's pixels only now
            raise PhotoError("The given image", f"cannot be read ({first_line(error)}).") from error
    if isinstance(photo, bytes | bytearray | memoryview):
        return decode_photo(io.BytesIO(photo), "The given bytes", rotation)
    if hasattr(photo, "read"):
        name, content = getattr(photo, "name", "The given file"), None
        with suppress(UnicodeDecodeError):
            content = photo.read()
        if not isinstance(content, bytes):
            raise PhotoError(name, "is open as text. Open it with mode 'rb'.")
        return decode_photo(io.BytesIO(content), name, rotation)
    if isinstance(photo, str | os.PathLike):
        return decode_photo(Path(photo), photo, rotation)
    return _as_seen(_from_array(np.asarray(photo)), rotation)


def decode_photo(source: Path | io.BytesIO, name: object, rotation: int = 0) -> Image.Image:
    try:
        with source.open("rb") if isinstance(source, Path) else source as file, open_picture(file) as image:
            size = image.size
            image.draft(None, (size[0] * _LONGEST_SIDE // max(size) or 1, size[1] * _LONGEST_SIDE // max(size) or 1))
            is_drafted = image.size != size  # a large JPEG is decoded at a half, a quarter or an eighth
            image.load()
            image.info["full_size"] = size if is_drafted else image.size
            return _as_seen(_upright(image), rotation)
    except Image.DecompressionBombError as error:
        raise PhotoError(name, f"{error} Scale it down.") from error
    except MemoryError as error:
        raise PhotoError(name, "does not fit into this process's memory. Scale it down.") from error
    except FileNotFoundError as error:
        raise PhotoError(name, "no such photo.") from error
    except UnidentifiedImageError as error:
        raise PhotoError(name, "is empty, or no JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF or HEIC picture.") from error
    except Exception as error:  # decoders share no class of errors
        raise PhotoError(name, f"cannot be read as a picture ({first_line(error)}).") from error


def small_copy(image: Image.Image, side: int = 512) -> Image.Image:
    small = image.copy()
    small.thumbnail((side, side))
    return small


def as_jpeg(image: Image.Image, side: int) -> bytes:
    small_copy(image, side).save(content := io.BytesIO(), "JPEG", quality=85)
    return content.getvalue()


def is_blank(image: Image.Image) -> bool:
    """Whether it has just one colour."""
    return bool(np.ptp(image.getextrema(), axis=1).max() <= _UNSEEN_DIFFERENCE)


def pixel_digest(image: Image.Image) -> str:
    """It stays the same when a file's metadata changes."""
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()


def full_size(image: Image.Image) -> tuple[int, int]:
    """The upright width and height before `load_photo` scaled it down: the frame of boxes given in pixels."""
    return image.info.get("full_size", image.size)


def stretched(image: Image.Image, least_side: int) -> Image.Image:
    """For networks that cannot take a sliver."""
    size = max(image.width, least_side), max(image.height, least_side)
    return image if size == image.size else image.resize(size)


def _upright(image: Image.Image) -> Image.Image:
    """`ImageOps.exif_transpose` also writes the EXIF block anew, and fails on any odd value in it."""
    orientation = 1
    with suppress(Exception):  # the pixels are whole, whatever is wrong with that block
        orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    if orientation not in _TURNS:
        return image
    turned = image.transpose(_TURNS[orientation])
    turned.info["full_size"] = full_size(image)[:: -1 if orientation > 4 else 1]
    return turned


def _as_seen(image: Image.Image, rotation: int) -> Image.Image:
    """`image` is upright, and may be changed."""
    size, info = full_size(image), image.info
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        image = _to_eight_bits(np.asarray(image))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode not in (mode, "CMYK"):
        image = image.convert(mode)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    if image.mode == "RGBA":
        image = _on_a_background(image)
    image = as_srgb(image, info).rotate(rotation, expand=True)
    image.info = {"full_size": size[::-1] if rotation % 180 else size}
    return image


def _on_a_background(image: Image.Image) -> Image.Image:
    """White, unless most of what is drawn would vanish on white."""
    drawn = image.convert("L").histogram(image.getchannel("A"))
    is_white = image.getchannel("A").histogram()[0] > 0 and sum(drawn[235:]) > 0.6 * sum(drawn)
    return Image.alpha_composite(Image.new("RGBA", image.size, "#444" if is_white else "white"), image).convert("RGB")


def _to_eight_bits(values: np.ndarray) -> Image.Image:
    """Scale by the smallest usual range that holds the values: 0 to 1, or that of 8, 10, 12, 14 or 16 bits."""
    scaled = np.nan_to_num(values.astype(np.float32), copy=False)
    peak = float(scaled.max())
    tops = [1] * (values.dtype.kind in "fb") + [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
    scaled *= 255 / next((top for top in tops if peak <= top), peak)
    return Image.fromarray(scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8))


def _from_array(values: np.ndarray) -> Image.Image:
    if values.ndim == 3 and values.shape[2] not in (1, 3, 4) and values.shape[0] in (1, 3, 4):
        values = values.transpose(1, 2, 0)
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.dtype.kind not in "buif" or not values.size or not (values.ndim == 2 or values.shape[2:] in ((3,), (4,))):
        raise InputError(
            f"A photo is a path, bytes, a file, a PIL image or an array of pixels, not {values.dtype} {values.shape}."
        )
    return _to_eight_bits(values)
