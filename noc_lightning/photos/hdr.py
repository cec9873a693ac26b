"""High dynamic range pictures, as an ordinary screen shows them. The constants are from ITU-R BT.2100 and BT.2408."""

import numpy as np
from PIL import Image

PQ, HLG = 16, 18
"""The transfer functions, by their code points in H.273."""

_WHITE = 203  # cd/m², of a sheet of paper
_KNEE = 0.9  # of that white. Brighter light is squeezed into the rest of the range.
_TO_SRGB = {  # by the primaries' code point: BT.2020 and Display P3
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}


def tone_mapped(image: Image.Image, primaries: int, transfer: int) -> Image.Image:
    pixels, levels = np.asarray(image), np.linspace(0, 1, 256, dtype=np.float32)
    light = _pq_light(levels)[pixels] if transfer == PQ else _hlg_light(levels, pixels)
    linear = (light / _WHITE @ np.array(_TO_SRGB.get(primaries, np.eye(3)), np.float32).T).clip(min=0)
    linear = np.minimum(linear, _KNEE) + (1 - _KNEE) * np.tanh((linear - _KNEE).clip(min=0) / (1 - _KNEE))
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return Image.fromarray((255 * encoded).round().astype(np.uint8))


def _pq_light(levels: np.ndarray) -> np.ndarray:
    """In cd/m²."""
    power = levels ** (1 / 78.84375)
    return 10_000 * ((power - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_light(levels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """In cd/m², on a screen that reaches 1,000."""
    scene = np.where(levels <= 0.5, levels**2 / 3, (np.exp((levels - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    luminance = scene[pixels] @ np.array([0.2627, 0.6780, 0.0593], np.float32)
    return 1000 * luminance[..., None] ** 0.2 * scene[pixels]
