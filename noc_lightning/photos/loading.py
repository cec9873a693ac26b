"""Loading a photo as the picture that a person sees."""

import io
import os
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from noc_lightning.core import MAX_PIXELS, InputError, PhotoError, first_line
from noc_lightning.photos.colours import as_srgb

PhotoLike = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | np.ndarray

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
# No model here looks at more than 1,333 pixels a side, and a batch of larger photos would fill the memory.
_LONGEST_SIDE = 2048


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
            return _as_seen(ImageOps.exif_transpose(photo), rotation)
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
    too_large = PhotoError(name, f"has more than {MAX_PIXELS:,} pixels. Scale it down.")
    try:
        with source.open("rb") if isinstance(source, Path) else source as file, _open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            ImageOps.exif_transpose(image, in_place=True)
            return _as_seen(image, rotation)
    except PhotoError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except MemoryError as error:
        raise PhotoError(name, "does not fit into this process's memory. Scale it down.") from error
    except FileNotFoundError as error:
        raise PhotoError(name, "no such photo.") from error
    except UnidentifiedImageError as error:
        raise PhotoError(name, "is empty, or no JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF or HEIC picture.") from error
    except Exception as error:  # decoders share no class of errors
        raise PhotoError(name, f"cannot be read as a picture ({first_line(error)}).") from error


def _open(file: BinaryIO) -> Image.Image:
    start = file.read(12)
    file.seek(0)
    with suppress(UnidentifiedImageError) if start[4:8] == b"ftyp" else nullcontext():
        return Image.open(file, formats=_FORMATS)
    import pi_heif  # called directly: as a plugin, it would change Pillow for the whole program

    file.seek(0)
    if not pi_heif.is_supported(file):
        raise UnidentifiedImageError
    picture = pi_heif.open_heif(file)
    if picture.size[0] * picture.size[1] > MAX_PIXELS:
        raise Image.DecompressionBombError
    return picture.to_pillow()


def full_size(image: Image.Image) -> tuple[int, int]:
    """The upright width and height before `load_photo` scaled it down: the frame of boxes given in pixels."""
    return image.info.get("full_size", image.size)


def stretched(image: Image.Image, least_side: int) -> Image.Image:
    """For networks that cannot take a sliver."""
    size = max(image.width, least_side), max(image.height, least_side)
    return image if size == image.size else image.resize(size)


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
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    image = as_srgb(image.convert("RGB") if image.mode == "RGBA" else image, info).rotate(rotation, expand=True)
    image.info = {"full_size": size[::-1] if rotation % 180 else size}
    return image


def _to_eight_bits(values: np.ndarray) -> Image.Image:
    """Scale by the smallest usual range that holds the values: 0-1, 0-255 or 0-65,535."""
    sixteen_bits = values.dtype.kind == "u" and values.dtype.itemsize == 2
    fractions = values.dtype.kind in "fb"
    scaled = np.nan_to_num(values.astype(np.float32), copy=False)
    peak = float(scaled.max())
    top = max(peak, 65535) if sixteen_bits or peak > 255 else 1 if fractions and peak <= 1 else 255
    scaled *= 255 / top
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
