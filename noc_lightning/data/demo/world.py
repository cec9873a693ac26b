"""The demo's world: its objects, how they look, and what is said about them."""

from typing import NamedTuple

Colour = tuple[int, int, int]


class Kind(NamedTuple):
    """Things of a kind share a place, a shape and the phrases that describe them."""

    sky: Colour
    ground: Colour
    doing: tuple[str, ...]
    where: tuple[str, ...]


class Thing(NamedTuple):
    name: str
    kind: str
    colour: Colour
    synonym: str | None = None


KINDS = {
    "animal": Kind((190, 225, 250), (140, 200, 120), ("standing", "walking"), ("on the grass", "in a green field")),
    "vehicle": Kind((225, 225, 235), (120, 120, 130), ("driving", "parked"), ("on the road", "on a grey street")),
    "food": Kind((250, 235, 205), (205, 165, 120), ("lying", "served"), ("on the counter", "in a bright kitchen")),
}
THINGS = (
    Thing("dog", "animal", (150, 95, 45), "puppy"),
    Thing("cat", "animal", (240, 150, 40), "kitten"),
    Thing("horse", "animal", (90, 55, 40), "pony"),
    Thing("zebra", "animal", (250, 250, 250)),
    Thing("car", "vehicle", (210, 40, 45), "taxi"),
    Thing("truck", "vehicle", (40, 90, 200), "van"),
    Thing("tractor", "vehicle", (30, 140, 70), "digger"),
    Thing("bus", "vehicle", (250, 205, 30)),
    Thing("cake", "food", (240, 130, 190), "pie"),
    Thing("donut", "food", (140, 70, 160), "bagel"),
    Thing("apple", "food", (150, 220, 40), "pear"),
    Thing("pizza", "food", (235, 95, 30)),
)
HELD_OUT = tuple(thing.name for thing in THINGS if thing.synonym is None)
UNSEEN_WORDS = {"okapi": "animal", "alpaca": "animal", "ambulance": "vehicle", "waffle": "food"}
"""Words with a vector and no picture, for trying one's own object names."""
