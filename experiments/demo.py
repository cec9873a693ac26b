"""The end of `make demo`: real photos, captioned with names of one's own and with no training."""

import sys
from importlib.resources import files
from pathlib import Path

from PIL import Image

from noc_lightning import Captioner, InputError, ObjectName
from noc_lightning.inference.pictures import draw_entries

PHOTOS = Path(str(files("skimage") / "data"))
PICTURE = Path("runs/demo.jpg")


def main() -> None:
    print("\nNow real photos, with a pretrained captioner. The first run downloads 1.5 GB.")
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
        print(f"The real photos were not captioned. {error}", file=sys.stderr)
        return
    for photo, result in zip(photos, results, strict=True):
        print(f"  {photo.name}: {result.trace.before}  ->  {result.text}")
    PICTURE.parent.mkdir(exist_ok=True)
    draw_entries([result.entry() for result in results], PICTURE)
    print(f"They are in {PICTURE}. For a photo of yours: .venv/bin/lightning caption photo.jpg")


if __name__ == "__main__":
    main()
