"""The class lists of COCO, Open Images and ImageNet, in the words that captions use."""

import re
from collections.abc import Callable, Collection, KeysView, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

HELD_OUT_COCO = ("bottle", "bus", "couch", "microwave", "pizza", "racket", "suitcase", "zebra")

# By category id, from 1. A dash is an id that COCO never used.
_COCO = """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant, -,
stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, -, backpack,
umbrella, -, -, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove,
skateboard, surfboard, tennis racket, bottle, -, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich,
orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, -, dining table, -, -, toilet,
-, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, -, book, clock, vase,
scissors, teddy bear, hair drier, toothbrush"""
COCO_CLASSES = {number: name.strip() for number, name in enumerate(_COCO.split(","), 1) if name.strip() != "-"}

_GENERAL = """person, man, woman, boy, girl, skull, mammal, plant, tree, building, clothing, footwear,
fashion accessory, personal care, bathroom accessory, plumbing fixture, door handle, land vehicle, auto part, wheel,
bicycle wheel, tire, seat belt, vehicle registration plate, sports equipment, hiking equipment"""
_GENERAL_CLASSES = frozenset(name.strip() for name in _GENERAL.split(","))

_BROAD = """animal, baked goods, bowling equipment, cabinetry, carnivore, container, dairy product, fast food,
furniture, home appliance, invertebrate, kitchen appliance, kitchen utensil, kitchenware, marine invertebrate,
marine mammal, medical equipment, musical instrument, office supplies, reptile, tableware, vehicle, watercraft,
weapon"""
_CATEGORIES = frozenset(name.strip() for name in _BROAD.split(","))


# What other lists call some of COCO's classes.
_OTHER_NAMES = {
    "airplane": ("aeroplane", "plane"),
    "cell phone": ("mobile phone", "phone"),
    "couch": ("sofa",),
    "cow": ("cattle",),
    "donut": ("doughnut",),
    "frisbee": ("flying disc",),
    "hair drier": ("hair dryer",),
    "keyboard": ("computer keyboard",),
    "microwave": ("microwave oven",),
    "motorcycle": ("motorbike",),
    "mouse": ("computer mouse",),
    "potted plant": ("houseplant",),
    "refrigerator": ("fridge",),
    "remote": ("remote control",),
    "skis": ("ski",),
    "tv": ("television",),
}


def names_of_class(name: str) -> tuple[str, ...]:
    """A detector's class by all its usual names. Its own comes last: elsewhere a "mouse" is the animal."""
    return (*_OTHER_NAMES.get(name, ()), name)


def is_general(name: str) -> bool:
    """Whether the nocaps baselines count this class as too general to force into a caption."""
    return name.lower() in _GENERAL_CLASSES or name.lower().startswith("human ")


def is_too_broad(name: str) -> bool:
    """Whether a built-in list's class is general, or a category that captions do not use, such as "carnivore"."""
    return is_general(name) or name.lower() in _CATEGORIES


def is_living(name: str) -> bool:
    """Whether a class of Open Images or COCO is an animal or a person."""
    classes = {name, *open_images_ancestors().get("cattle" if name == "cow" else name, ())}
    return not classes.isdisjoint(("animal", "person"))


def caption_name(label: str) -> str:
    """A class label as words: "Bat (Animal)" gives "bat"."""
    return " ".join(re.sub(r"\(.*?\)", " ", label).replace("_", " ").lower().split())


@cache
def _open_images_rows() -> list[list[str]]:
    lines = files(__name__).joinpath("open_images.tsv").read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def open_images_classes() -> dict[str, str]:
    """Names by MID. Joining on the MID gives one name in every version of the data."""
    return {row[0]: row[1] for row in _open_images_rows()}


@cache
def open_images_ancestors() -> dict[str, list[str]]:
    parents = {row[0]: " ".join(row[2:]).split() for row in _open_images_rows()}
    return ancestors_by_name(parents, open_images_classes())


@cache
def everyday_classes() -> KeysView[str]:
    """What a photo may really show, in a fixed order. A broad class would take the votes of the specific ones."""
    classes = [name for name in (*open_images_classes().values(), *COCO_CLASSES.values()) if not is_too_broad(name)]
    return dict.fromkeys([*classes, "person", "man", "woman", "boy", "girl", "building", "tree", "plant"]).keys()


def ancestors_by_name(parents: Mapping[str, Collection[str]], names: Mapping[str, str]) -> dict[str, list[str]]:
    """Every class's parents, their parents and so on, from the direct parents by MID."""
    ancestors: dict[str, set[str]] = {}
    for mid, name in names.items():
        found: set[str] = set()
        waiting = list(parents.get(mid, ()))
        while waiting:
            if (parent := waiting.pop()) not in found:
                found.add(parent)
                waiting.extend(parents.get(parent, ()))
        ancestors.setdefault(name, set()).update(names[parent] for parent in found if parent in names)
    return {name: sorted(found - {name}) for name, found in ancestors.items()}


@cache
def imagenet_labels() -> dict[str, str]:
    """The first name of each of the thousand synsets, with its capitals, by WordNet id."""
    from timm.data import ImageNetInfo

    info = ImageNetInfo()
    return {wnid: info.label_name_to_description(wnid).split(",")[0].strip() for wnid in info.label_names()}


@cache
def imagenet_classes() -> dict[str, str]:
    return {wnid: caption_name(label) for wnid, label in imagenet_labels().items()}


_LISTS: dict[str, Callable[[], Mapping[Any, str]]] = {
    "coco": lambda: COCO_CLASSES,
    "open-images": open_images_classes,
    "imagenet": imagenet_classes,
}


def built_in_list(name: str) -> list[str] | None:
    """The names in `coco`, `open-images` or `imagenet`; None for any other word."""
    return list(dict.fromkeys(_LISTS[name]().values())) if name in _LISTS else None
