"""Example photos, known by their content."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from noc_lightning.core import InputError
from noc_lightning.files.text import reading
from noc_lightning.names.object_name import ObjectName
from noc_lightning.photos.loading import load_photo, pixel_digest


def example_key(example: Any) -> str:
    if not isinstance(example, str | os.PathLike):
        return pixel_digest(load_example(example))
    with reading(example):
        return hashlib.sha256(Path(example).read_bytes()).hexdigest()


def load_example(example: Any) -> Image.Image:
    if hasattr(example, "read"):  # an example is read more than once
        example.seek(0)
    return load_photo(example)


def each_photo_once(items: Sequence[ObjectName]) -> tuple[dict[str, Any], list[tuple[list[str], list[str]]]]:
    """The photos by their keys, and for each object the keys of its examples and of its counter-examples.

    A photo that would teach two things at once is refused.
    """
    photos: dict[str, Any] = {}
    owners: dict[str, str] = {}
    keys = [(list(map(example_key, item.examples)), list[str]()) for item in items]
    for item, (own, _) in zip(items, keys, strict=True):
        for key, example in zip(own, item.examples, strict=True):
            if owners.setdefault(key, item.name) != item.name:
                raise InputError(
                    f"{_told(example)} and {_told(photos[key])} are the same photo, under the names {item.name} and "
                    f"{owners[key]}. Keep it under one, or crop each copy to its object."
                )
            photos[key] = example
    for item, (_, counter) in zip(items, keys, strict=True):
        for example in item.counter_examples:
            if owners.get(key := example_key(example)) == item.name:
                raise InputError(f"{_told(example)} is both an example and a counter-example of {item.name}.")
            if key not in owners:  # another object's example competes already, as that object
                photos.setdefault(key, example)
                counter.append(key)
    return photos, keys


def _told(example: Any) -> str:
    return os.fspath(example) if isinstance(example, str | os.PathLike) else "an example"
