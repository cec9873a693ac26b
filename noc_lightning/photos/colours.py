"""A picture's stored values as the sRGB colours that a viewer shows."""

import io
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageCms

from noc_lightning.photos.hdr import HLG, PQ, tone_mapped

_MODE_OF_SPACE = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
_SRGB_GAMMA = 1 / 2.2


def as_srgb(image: Image.Image, info: Mapping[Any, Any]) -> Image.Image:
    """An RGB or CMYK picture, by what its file's `info` says of its colours. A broken profile is ignored."""
    primaries, transfer = info.get("cicp") or (None, None)
    if transfer in (PQ, HLG):
        return tone_mapped(image, primaries or 0, transfer)
    if info.get("is_cut_to_eight_bits"):  # the file's 16 bits may hold only 10, 12 or 14
        peak = np.asarray(image).max()
        top = next(top for top in (3, 15, 63, 255) if peak <= top)
        image = image.point([min(round(255 * value / top), 255) for value in range(256)] * 3)
    profile, gamma = info.get("icc_profile"), info.get("gamma")
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        return transform.apply(image.convert(transform.input_mode))
    image = image.convert("RGB")
    if gamma and not profile and "srgb" not in info and abs(gamma - _SRGB_GAMMA) > 0.02:
        return image.point([round(255 * (value / 255) ** (_SRGB_GAMMA / gamma)) for value in range(256)] * 3)
    return image


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where it would change nothing, as for the sRGB profile that most photos carry."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        space = _MODE_OF_SPACE.get(source.profile.xcolor_space)
        if space is None or (space == "CMYK") != (mode == "CMYK"):
            return None
        # Without its cache of the last pixel, threads can share a transform.
        transform = ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), space, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (ImageCms.PyCMSError, OSError, ValueError):
        return None
    levels = np.arange(0, 256, 51, dtype=np.uint8)
    probe = Image.fromarray(np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)).convert(space)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if abs(change).max() > 1 else None


def to_lab(image: Image.Image) -> np.ndarray:
    """(height, width, 3) in CIELAB, where a distance is about the difference that people see."""
    lightness, *chroma = (np.asarray(band, np.float32) for band in image.convert("LAB").split())
    return np.stack([lightness / 2.55, *(band - 128 for band in chroma)], axis=2)
