"""The scores of a "caption" that only lists what the detector is sure of. See docs/results.md."""

import argparse
import os
from pathlib import Path

from noc_lightning import HeldOutCOCODataModule
from noc_lightning.metrics import Cider, NovelObjectF1

SURE = 0.9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    shared = os.environ.get("NOC_SHARED", Path(__file__).resolve().parents[3] / "shared")
    parser.add_argument("--data", type=Path, default=shared, help="holds coco-sample/")
    data = HeldOutCOCODataModule(parser.parse_args().data / "coco-sample", detections="detections.json")
    records = data.records("test")
    data.given.check_covers(records, "test")
    lists = [" ".join(data.given(record).detections.best(None, SURE).distinct().names) for record in records]
    references = [record.captions for record in records]
    print(f"F1 {100 * NovelObjectF1()(lists, references)['F1']:.1f}, CIDEr {100 * Cider()(lists, references):.1f}")


if __name__ == "__main__":
    main()
