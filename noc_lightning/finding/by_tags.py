"""Findings from the names that a photo has already. No face is recognised here."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from noc_lightning.core import MAX_CONSTRAINTS
from noc_lightning.finding.findings import Finding
from noc_lightning.finding.name_vectors import NameVectors
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.finding.views import crop_around
from noc_lightning.names.object_name import ObjectName, name_key
from noc_lightning.photos.detections import area, shared_area
from noc_lightning.photos.photo import Photo
from noc_lightning.photos.tags import Tag

_PETS = "dog cat horse rabbit bird hamster turtle lizard fish goat".split()
_AROUND_A_FACE = np.array([-0.5, -0.3, 0.5, 2.0])  # in its widths and heights: the hair and the chest tell who it is


def with_tags(
    findings: Sequence[Finding], photo: Photo, names: PreparedNames, vectors: Callable[[], NameVectors | None]
) -> list[Finding]:
    """What the user has said outranks what was found: Mochi is not where Rex is tagged."""
    denied = set(map(name_key, photo.not_shown))
    found = {name_key(finding.name): finding for finding in findings if name_key(finding.name) not in denied}
    tagged = []
    for tag in sorted(photo.tags, key=lambda tag: -area(np.array(tag.box)))[:MAX_CONSTRAINTS]:
        box, seen = np.array(tag.box, np.float32), found.pop(name_key(tag.name), None)
        item = names.by_name.get(name_key(tag.name))
        if item is None or not item.stands_for:
            item = ObjectName(tag.name, stands_for=_kind_of(tag, photo, vectors), individual=True)
        if seen and (seen.is_sure or area(box) == 1):
            tagged.append(replace(seen, object=item, score=1.0, threshold=0.0, tied=(), runners_up=(), is_tagged=True))
            continue
        if item.stands_for == "person":
            box = (box + _AROUND_A_FACE * np.tile(box[2:] - box[:2], 2)).clip(0, 1).astype(np.float32)
        tagged.append(Finding(item, 1.0, box, is_tagged=True))
    return tagged + [one for one in found.values() if not any(_is_in_place_of(one, other) for other in tagged)]


def _kind_of(tag: Tag, photo: Photo, name_vectors: Callable[[], NameVectors | None]) -> str:
    """Most libraries know only faces, so people tag their pets as those."""
    box = np.array(tag.box)
    if (tag.kind == "face" and area(box) == 1) or (vectors := name_vectors()) is None:
        return "animal" if tag.kind == "pet" else "person"
    view = vectors.model.embed_images([crop_around(photo.image, box)])[0].cpu()
    kinds = _PETS if tag.kind == "pet" else ["person", "man", "woman", "child", "baby", "person's face", "dog", "cat"]
    (kind,) = vectors.nearest(view, kinds, 1)
    return kind if kind in _PETS else "person"


def _is_in_place_of(found: Finding, tagged: Finding) -> bool:
    is_same_kind = found.object.stands_alone and found.object.common_noun == tagged.object.common_noun
    smaller = min(area(found.box), area(tagged.box))
    return is_same_kind and area(tagged.box) < 1 and shared_area(found.box, tagged.box) > smaller / 2
