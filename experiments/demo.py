"""`make demo`: real photos, captioned with names of one's own and with no training."""

import sys
from importlib.resources import files
from pathlib import Path
from textwrap import fill

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from noc_lightning import Captioner, InputError, ObjectName, Result

PHOTOS = Path(str(files("skimage") / "data"))
PICTURE = Path("runs/demo.jpg")
YELLOW = "#ffc233"


def draw(results: list[Result]) -> Figure:
    """The photos side by side, with the names' boxes and the captions before and after revision."""
    figure = Figure((3.6 * len(results), 3.1))
    figure.subplots_adjust(left=0, right=1, wspace=0.04)
    for axes, result in zip(figure.subplots(1, len(results)), results, strict=True):
        axes.set_axis_off()
        axes.imshow(result.photo, extent=(0, 1, 1, 0), aspect=result.photo.height / result.photo.width)
        for name, (left, top, right, bottom) in zip(result.found.names, result.found.boxes, strict=True):
            axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color=YELLOW, linewidth=2))
            axes.text(left, top - 0.025, name, size=9, bbox={"facecolor": YELLOW, "linewidth": 0, "pad": 1.5})
        axes.text(0, 1.05, fill(result.text, 36), size=11, weight="bold", va="top")
        notes = fill(f"before: {result.trace.before}", 48), f"confidence: {result.confidence:.2f}"
        axes.text(0, 1.24, "\n".join(notes), size=9.5, color="#5d6878", va="top")
    return figure


def main() -> None:
    print("Captioning three photos. The first run downloads 2 GB of models.")
    cat = Image.open(PHOTOS / "chelsea.png")
    objects = [
        # scikit-image has one photo of this cat, so a mirrored part of it must do as the example.
        ObjectName(
            "Chelsea", stands_for="cat", examples=[cat.crop((40, 0, 400, 280)).transpose(Image.FLIP_LEFT_RIGHT)]
        ),
        ObjectName("espresso", stands_for="coffee"),
        ObjectName("Falcon 9", description="a rocket on its launch pad", stands_for="rocket"),
        ObjectName("okapi"),  # in none of the photos
    ]
    try:
        photos = [PHOTOS / name for name in ("chelsea.png", "coffee.png", "rocket.jpg")]
        results = Captioner.from_pretrained()(photos, objects)
    except InputError as error:
        sys.exit(f"The real photos were not captioned. {error}")
    for photo, result in zip(photos, results, strict=True):
        print(f"  {photo.name}: {result.trace.before}  ->  {result.text}")
    PICTURE.parent.mkdir(exist_ok=True)
    draw(results).savefig(PICTURE, dpi=100, bbox_inches="tight")


if __name__ == "__main__":
    main()
