"""Drawing a scene."""

import random

from PIL import Image, ImageDraw

from noc_lightning.data.demo.world import KINDS, Thing

SIZE = (192, 128)
_DARK = (35, 35, 40)
Box = tuple[int, int, int, int]


def draw_scene(thing: Thing, count: int, chance: random.Random) -> tuple[Image.Image, list[Box]]:
    """One or two of a thing, and their boxes as left, top, width and height."""
    kind, (width, height) = KINDS[thing.kind], SIZE
    picture = Image.new("RGB", SIZE, kind.sky)
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, chance.randint(50, 62), width, height), kind.ground)
    boxes = []
    for place in range(count):
        side, lane = chance.randint(62, 80), width // count
        box = (place * lane + chance.randint(4, lane - side - 4), chance.randint(46, 58), side, side * 3 // 4)
        _draw_thing(pen, thing, box)
        boxes.append(box)
    return picture, boxes


def _draw_thing(pen: ImageDraw.ImageDraw, thing: Thing, box: Box) -> None:
    def at(left: float, top: float, right: float, bottom: float) -> tuple[float, ...]:
        return box[0] + left * box[2], box[1] + top * box[3], box[0] + right * box[2], box[1] + bottom * box[3]

    if thing.kind == "animal":
        pen.rounded_rectangle(at(0, 0.3, 0.8, 0.7), 8, thing.colour)
        pen.rectangle(at(0.66, 0.12, 0.8, 0.5), thing.colour)
        pen.ellipse(at(0.64, 0, 1, 0.28), thing.colour)
        for leg in (0.05, 0.2, 0.53, 0.68):
            pen.rectangle(at(leg, 0.6, leg + 0.07, 1), thing.colour)
        pen.ellipse(at(0.82, 0.08, 0.86, 0.13), _DARK)
    elif thing.kind == "vehicle":
        pen.rounded_rectangle(at(0, 0, 1, 0.82), 7, thing.colour)
        for window in (0.08, 0.38, 0.68):
            pen.rectangle(at(window, 0.12, window + 0.23, 0.38), (200, 235, 245))
        for wheel in (0.12, 0.66):
            pen.ellipse(at(wheel, 0.7, wheel + 0.22, 1), _DARK)
    else:
        pen.ellipse(at(0, 0, 1, 1), thing.colour)
        for left, top in ((0.25, 0.25), (0.6, 0.2), (0.42, 0.48), (0.2, 0.6), (0.66, 0.6)):
            pen.ellipse(at(left, top, left + 0.11, top + 0.14), (255, 235, 150))
    if min(thing.colour) > 240:  # white things are striped, so that they show
        for stripe in (0.12, 0.26, 0.4, 0.54):
            pen.rectangle(at(stripe, 0.3, stripe + 0.04, 0.6), _DARK)
