"""Revise captions as people write them, on a real photo of each object. See docs/results.md.

In texts_val.csv and texts_test.csv, "[a dog|Rex]" marks a text's place for the name. A text with no mark must stay.
"""

import argparse
import csv
import re
from collections import Counter
from pathlib import Path

from labelled import DATA

from noc_lightning import Captioner

SETS = {"Rex": "things", "TrailMax 40L": "things", "Bravo Apple Juice": "products"}
PLACE = re.compile(r"\[(.*?)\|(.*?)\]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="holds own-objects/")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    options = parser.parse_args()
    captioner, data = Captioner.from_pretrained(), options.data / "own-objects"
    with Path(__file__).with_name(f"texts_{options.split}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))

    counts: Counter[str] = Counter()
    for name, folder in SETS.items():
        names = captioner.prepare(data / folder / "examples")
        truth = csv.DictReader((data / folder / "truth.csv").read_text(encoding="utf-8").splitlines())
        photos = (data / folder / row["file"] for row in truth if row["name"] == name and row["file"].startswith("val"))
        photo = next(photo for photo in photos if name in captioner(photo, names).objects)
        for marked in (row["text"] for row in rows if row["object"] == name):
            text, expected = PLACE.sub(r"\1", marked), PLACE.sub(r"\2", marked)
            result = captioner.revise(photo, text, names)
            if result.text == text:
                outcome = "rightly left" if text == expected else "missed"
            else:
                outcome = "placed" if result.text == expected else "changed otherwise"
            counts[outcome] += 1
            if result.text != expected:
                print(f"{outcome}: {result.text!r}", *result.trace.placements)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))


if __name__ == "__main__":
    main()
