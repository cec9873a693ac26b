"""What `--objects` gains on nocaps photos, and how often absent objects change a caption. See docs/captioning.md."""

import argparse
from pathlib import Path

from noc_lightning import Captioner, NocapsDataModule
from noc_lightning.core.runtime import reusing_freed_memory
from noc_lightning.data.coco import coco_records
from noc_lightning.metrics import Cider

ABSENT = """accordion alpaca cello crocodile dolphin harp hedgehog jellyfish kangaroo koala lighthouse lobster ostrich
otter penguin saxophone scorpion snowmobile submarine walrus""".split()


def gain(captioner: Captioner, nocaps: Path, half: int) -> str:
    """The photos in the order of their ids go to the two halves in turn. Half 0 is for choosing settings."""
    records = sorted(NocapsDataModule(nocaps).records("val"), key=lambda record: record.id)[half::2]
    photos, references = [record.path for record in records], [record.captions for record in records]
    plain, named = (
        100 * Cider()([result.text for result in captioner(photos, objects)], references)
        for objects in ((), "open-images")
    )
    return f"CIDEr on half {half} ({len(photos)} photos): {plain:.1f} without names, {named:.1f} with open-images"


def false_alarms(captioner: Captioner, coco: Path) -> str:
    photos = [record.path for record in coco_records(coco, "val")]
    pairs = zip(captioner(photos), captioner(photos, ABSENT), strict=True)
    return f"Absent objects changed {sum(a.text != b.text for a, b in pairs)} of {len(photos)} captions"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--nocaps", type=Path, help="a folder in nocaps' layout")
    parser.add_argument("--half", type=int, choices=(0, 1), default=1)
    parser.add_argument("--coco", type=Path, help="a folder with annotations/captions_val.json")
    options = parser.parse_args()
    loaded = Captioner.load(options.checkpoint, explain=False)
    with reusing_freed_memory():
        if options.nocaps:
            print(gain(loaded, options.nocaps, options.half))
        if options.coco:
            print(false_alarms(loaded, options.coco))
