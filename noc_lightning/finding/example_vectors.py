"""Example photos as vectors: each whole, and cropped to its subject."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from noc_lightning.core import InputError
from noc_lightning.files.text import reading
from noc_lightning.finding.proposer import Proposer
from noc_lightning.finding.settings import FINDING
from noc_lightning.finding.vector_cache import VectorCache
from noc_lightning.finding.views import Views, embed_views
from noc_lightning.names.object_name import ObjectName
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.photos.detections import WHOLE_PHOTO, area
from noc_lightning.photos.loading import load_photo


class ExampleVectors:
    """Examples are known by their content, so a folder may move, and only a new photo is encoded."""

    def __init__(self, model: ImageTextModel, proposer: Proposer) -> None:
        self.model, self.proposer = model, proposer
        settings = [model.fingerprint(), proposer.detector.fingerprint()]
        self._cache = VectorCache("examples", settings, 4 if model.device.type == "cpu" else 64)

    def of(self, items: Sequence[ObjectName]) -> tuple[list[list[Tensor]], list[Tensor]]:
        """Each object's examples, and the counter-examples of all. A photo is (1 or 2, width)."""
        keys = [list(map(_key, item.examples)) for item in items]
        counter_keys = [list(map(_key, item.counter_examples)) for item in items]
        vectors = self.by_key(_each_photo_once(items, keys, counter_keys))
        # Another object's example competes already, as that object.
        only_counter = sorted(set().union(*counter_keys) - set().union(*keys))
        return [[vectors[key] for key in of_item] for of_item in keys], [vectors[key] for key in only_counter]

    def by_key(self, photos: dict[str, Any]) -> dict[str, Tensor]:
        def encode(keys: list[str]) -> list[Tensor]:
            images = [_load(photos[key]) for key in keys]
            views = list(map(Views, images, self.proposer(images)))
            return embed_views(self.model, views, list(map(_whole_and_subject, views)))

        for key in self._cache.missing(list(photos)):  # an unreadable one is named before the long work
            _load(photos[key])
        return dict(zip(photos, self._cache.get(list(photos), encode), strict=True))


def _key(example: Any) -> str:
    if not isinstance(example, str | os.PathLike):
        return hashlib.sha256(_load(example).tobytes()).hexdigest()
    with reading(example):
        return hashlib.sha256(Path(example).read_bytes()).hexdigest()


def _load(example: Any) -> Image.Image:
    if hasattr(example, "read"):  # an example is read more than once
        example.seek(0)
    return load_photo(example)


def _each_photo_once(
    items: Sequence[ObjectName], keys: list[list[str]], counter_keys: list[list[str]]
) -> dict[str, Any]:
    """By key. A photo that would teach two things at once is refused."""
    photos: dict[str, Any] = {}
    owners: dict[str, str] = {}
    for item, of_item in zip(items, keys, strict=True):
        for key, example in zip(of_item, item.examples, strict=True):
            if owners.setdefault(key, item.name) != item.name:
                raise InputError(
                    f"{_told(example)} and {_told(photos[key])} are the same photo, under the names {item.name} and "
                    f"{owners[key]}. Keep it under one, or crop each copy to its object."
                )
            photos[key] = example
    for item, of_item in zip(items, counter_keys, strict=True):
        for key, example in zip(of_item, item.counter_examples, strict=True):
            if owners.get(key) == item.name:
                raise InputError(f"{_told(example)} is both an example and a counter-example of {item.name}.")
            photos.setdefault(key, example)
    return photos


def _told(example: Any) -> str:
    return os.fspath(example) if isinstance(example, str | os.PathLike) else "an example"


def _whole_and_subject(views: Views) -> np.ndarray:
    """The subject is the box that is largest and nearest to the centre, unless a box fills the photo anyway."""
    wanted = len(views.proposals), FINDING.least_box_score, FINDING.least_subject_area_in_example
    boxes = list(views.boxes(*wanted, distinct=True)[1:])
    if not boxes or views.proposals.areas.max() >= FINDING.nearly_whole_area:
        return np.array([WHOLE_PHOTO], np.float32)

    def prominence(box: np.ndarray) -> float:
        off_centre = float(np.linalg.norm((box[:2] + box[2:]) / 2 - 0.5))
        return area(box) * (1 - FINDING.off_centre_cost * off_centre)

    return np.array([WHOLE_PHOTO, max(boxes, key=prominence)], np.float32)
