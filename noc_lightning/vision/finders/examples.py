"""Example photos as vectors: each whole, and cropped to its subject."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from noc_lightning.files.text import reading
from noc_lightning.vision.detections import WHOLE_PHOTO, Detections
from noc_lightning.vision.finders.views import NEARLY_WHOLE, Views, area, embed_views
from noc_lightning.vision.image_text import ImageTextModel
from noc_lightning.vision.photos import load_photo
from noc_lightning.vision.vector_cache import VectorCache

Detect = Callable[[list[Image.Image]], list[Detections]]


class ExampleVectors:
    """Examples are known by their content, so a folder may move, and only a new photo is encoded.

    Args:
        detector: The fingerprint of what `detect` runs.
    """

    def __init__(self, model: ImageTextModel, detect: Detect, detector: object) -> None:
        self.model, self.detect = model, detect
        self._cache = VectorCache("examples", [model.fingerprint(), detector], 4 if model.device.type == "cpu" else 64)
        self._digests: dict[tuple[str, int, int], str] = {}

    def key(self, example: Any) -> str:
        if not isinstance(example, str | os.PathLike):
            return hashlib.sha256(_load(example).tobytes()).hexdigest()
        with reading(example):
            status = os.stat(example)
            stamp = (os.fspath(example), status.st_size, status.st_mtime_ns)
            if stamp not in self._digests:
                self._digests[stamp] = hashlib.sha256(Path(example).read_bytes()).hexdigest()
        return self._digests[stamp]

    def vectors(self, examples: dict[str, Any]) -> dict[str, Tensor]:
        """For each example, by its `key`: (1 or 2, width)."""

        def encode(keys: list[str]) -> list[Tensor]:
            photos = [_load(examples[key]) for key in keys]
            views = list(map(Views, photos, self.detect(photos)))
            return embed_views(self.model, views, list(map(_whole_and_subject, views)))

        for key in self._cache.missing(list(examples)):  # an unreadable one is named before the long work
            _load(examples[key])
        return dict(zip(examples, self._cache.get(list(examples), encode), strict=True))


def _load(example: Any) -> Image.Image:
    if hasattr(example, "read"):  # an example is read more than once
        example.seek(0)
    return load_photo(example)


def _whole_and_subject(views: Views) -> np.ndarray:
    """The subject is the box that is largest and nearest to the centre, unless a box fills the photo anyway."""
    boxes: Sequence[np.ndarray] = list(views.boxes(len(views.proposals), 0.3, 0.05, distinct=True)[1:])
    if not boxes or views.proposals.areas.max() >= NEARLY_WHOLE:
        return np.array([WHOLE_PHOTO], np.float32)

    def prominence(box: np.ndarray) -> float:
        off_centre = float(np.linalg.norm((box[:2] + box[2:]) / 2 - 0.5))
        return area(box) * (1 - 1.4 * off_centre)  # nothing is left of it in a corner

    return np.array([WHOLE_PHOTO, max(boxes, key=prominence)], np.float32)
