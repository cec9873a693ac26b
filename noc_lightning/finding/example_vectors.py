"""An object's example photos, reduced to what finding needs of them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from noc_lightning.core import progress
from noc_lightning.finding.regions import Region, learn_filter, regions_of
from noc_lightning.finding.settings import REGIONS
from noc_lightning.finding.vector_cache import TensorCache
from noc_lightning.finding.views import crop_around
from noc_lightning.names.example_photos import each_photo_once, load_example
from noc_lightning.names.object_name import ObjectName
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.networks.patches import PatchEncoder, Patches


class Example(NamedTuple):
    """The object in one photo: its region, and the finder's vector of the crop around that."""

    region: Region
    view: Tensor


class Lesson(NamedTuple):
    """What one object's photos teach. `filter` finds its region in any photo."""

    filter: Tensor
    examples: list[Example]
    counter_examples: list[Example]


class ExampleVectors:
    """Photos are known by their content, so a folder may move, and only a new photo or a new crop is encoded."""

    def __init__(self, model: ImageTextModel, matcher: PatchEncoder) -> None:
        self.model, self.matcher = model, matcher
        self._patches = TensorCache("patches", matcher.cache_key())
        self._crops = TensorCache("crops", [model.cache_key(), repr(REGIONS.crop_margin)])
        self._lessons = TensorCache("examples", [model.cache_key(), matcher.cache_key(), repr(REGIONS)])

    def of(self, items: Sequence[ObjectName]) -> list[Lesson]:
        photos, keys = each_photo_once(items)
        for key in (key for key in photos if key not in self._patches):  # a bad one is named before the long work
            load_example(photos[key])
        lessons, new = [], sum(repr(of_item) not in self._lessons for of_item in keys)
        with progress(new, "Learning objects, once", shown=new > 1) as bar:
            for own, counter in keys:
                is_new = repr((own, counter)) not in self._lessons
                stored = self._lessons.get(repr((own, counter)), partial(self._learn, photos, own, counter))
                examples = [_example(stored, number) for number in range(len(own) + len(counter))]
                lessons.append(Lesson(stored["filter"], examples[: len(own)], examples[len(own) :]))
                bar.update(is_new)
        return lessons

    def _learn(self, photos: dict[str, Any], own: list[str], counter: list[str]) -> dict[str, Tensor]:
        patches = {key: self._patches_of(key, partial(load_example, photos[key])) for key in (*own, *counter)}
        learned = {"filter": learn_filter([patches[key] for key in own])}
        for number, key in enumerate((*own, *counter)):
            (region,) = regions_of(patches[key], learned["filter"])
            crop = self._crops.get(f"{key} {region.box.tolist()}", partial(self._encode_crop, photos[key], region))
            step = -(-len(region.vectors) // REGIONS.most_kept_patches)
            parts = torch.from_numpy(region.box), region.vectors[::step].half(), region.colours[::step], crop["view"]
            learned |= {f"{number} {name}": part for name, part in zip((*Region._fields, "view"), parts, strict=True)}
        return learned

    def _patches_of(self, key: str, load: Callable[[], Any]) -> Patches:
        def encode() -> dict[str, Tensor]:
            patches = self.matcher.encode(load())
            return patches._replace(vectors=patches.vectors.half())._asdict()

        return Patches(**{name: tensor.float() for name, tensor in self._patches.get(key, encode).items()})

    def _encode_crop(self, photo: Any, region: Region) -> dict[str, Tensor]:
        return {"view": self.model.embed_images([crop_around(load_example(photo), region.box)])[0]}


def _example(stored: dict[str, Tensor], number: int) -> Example:
    box, vectors, colours, view = (stored[f"{number} {name}"] for name in (*Region._fields, "view"))
    return Example(Region(box.numpy(), vectors.float(), colours), view)
