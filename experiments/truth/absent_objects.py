"""CHAIR on the COCO sample, with no names. It takes most of an hour, and a rerun carries on. See docs/results.md."""

import argparse
from pathlib import Path

import torch
from labelled import DATA

from noc_lightning import Captioner
from noc_lightning.cli.process import reuse_freed_memory
from noc_lightning.core import SMALL_MODEL, progress
from noc_lightning.data.coco import coco_records
from noc_lightning.files.atomic import write_json
from noc_lightning.files.text import read_json
from noc_lightning.metrics import Chair, Cider
from noc_lightning.metrics.base import Corpus, Sample
from noc_lightning.photos.photo import Photo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, metavar="OUT.json", help="for the captions, as COCO results")
    parser.add_argument("--small", action="store_true", help="SmolVLM-256M's drafts, untuned and unchecked")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--data", type=Path, default=DATA, help="holds coco-sample/")
    options = parser.parse_args()
    reuse_freed_memory()
    records = list(coco_records(options.data / "coco-sample", options.split))
    rows = read_json(options.output) if options.output.exists() else []

    captioner = Captioner.from_pretrained(SMALL_MODEL if options.small else None)
    with progress(len(records) - len(rows), unit="photo") as bar:
        while batch := records[len(rows) : len(rows) + captioner.batch_size]:
            photos = [record.load() for record in batch]
            written = captioner.drafter.draft(list(map(Photo, photos)), []) if options.small else captioner(photos)
            rows += [{"image_id": one.id, "caption": own.text} for one, own in zip(batch, written, strict=True)]
            write_json(options.output, rows)
            bar.update(len(batch))

    pairs = list(zip(records, (row["caption"] for row in rows), strict=True))
    corpus = Corpus([Sample(record.id, text, record.captions, labels=record.labels) for record, text in pairs])
    scores = Chair().scores(corpus) | Cider().scores(corpus)
    words = sum(len(text.split()) for _, text in pairs) / len(pairs)
    print(*(f"{name} {100 * score:.1f}," for name, score in scores.items()), f"{words:.1f} words")


if __name__ == "__main__":
    with torch.no_grad():
        main()
