"""The default captioner's figures with and without names, and with taught objects. See docs/results.md."""

import argparse
import csv
import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image

from noc_lightning import Captioner, NocapsDataModule, ObjectName, Record, Result
from noc_lightning.cli.process import reuse_freed_memory
from noc_lightning.data.coco import coco_records
from noc_lightning.finding.example_vectors import Example, ExampleVectors, Lesson
from noc_lightning.finding.regions import Region
from noc_lightning.metrics import Cider, NovelObjectF1
from noc_lightning.metrics.base import Corpus, Sample
from noc_lightning.names.mentions import Mentions
from noc_lightning.names.reading import read_names
from noc_lightning.photos.detections import WHOLE_PHOTO
from noc_lightning.photos.loading import load_photo
from noc_lightning.photos.photo import Photo
from noc_lightning.text.catalog import HELD_OUT_COCO

ABSENT = """accordion alpaca cello crocodile dolphin harp hedgehog jellyfish kangaroo koala lighthouse lobster ostrich
otter penguin saxophone scorpion snowmobile submarine walrus""".split()


@dataclass
class Run:
    captioner: Captioner
    data: Path
    split: str
    every: int
    captions: Path | None

    def caption(self, photos: Sequence[str], objects: object) -> list[Result]:
        results = self.captioner(photos, objects)
        if self.captions:
            rows = [result.row() | {"draft": result.trace.before, "trace": repr(result.trace)} for result in results]
            self.captions.parent.mkdir(parents=True, exist_ok=True)
            self.captions.write_text(json.dumps(rows, indent=1))
        return results

    def found(self, photos: Sequence[Image.Image | str], items: Sequence[ObjectName]) -> list[set[str]]:
        """The names that the finder is sure of. No other name can reach a caption, unless the draft has it."""
        finder, names = self.captioner.object_finder, self.captioner.prepare(items)
        found = (finder.find([Photo(load_photo(photo))], names)[0] for photo in photos)
        return [{finding.name for finding in own.findings if finding.is_sure} for own in found]

    def nocaps(self) -> list[Record]:
        """In the order of their ids, the photos go to the val half and the test half in turn."""
        records = sorted(NocapsDataModule(self.data / "nocaps-sample").records("val"), key=lambda record: record.id)
        return (records if self.split == "all" else records[self.split == "test" :: 2])[:: self.every]

    def coco(self) -> list[Record]:
        return list(coco_records(self.data / "coco-sample", self.split))[:: self.every]

    def truth(self, name: str, split: str | None = None) -> dict[str, str]:
        folder = self.data / "own-objects" / name
        rows = csv.DictReader((folder / "truth.csv").read_text(encoding="utf-8").splitlines())
        rows_of_split = (row for row in rows if row["file"].startswith(split or self.split))
        return {str(folder / row["file"]): row["name"] for row in rows_of_split}

    def examples(self, name: str) -> list[ObjectName]:
        return read_names(self.data / "own-objects" / name / "examples")


def _share(flags: Sequence[object]) -> str:
    return f"{100 * sum(map(bool, flags)) / len(flags):.1f}%"


def _cider(texts: Sequence[str], records: Sequence[Record]) -> str:
    return f"{100 * Cider()(list(texts), [record.captions for record in records]):.1f}"


def nocaps(run: Run) -> str:
    records = run.nocaps()
    photos = [record.path for record in records]
    named = run.caption(photos, "open-images")
    is_drafted = run.captioner.drafter.classes is None  # CRN and P2C write another sentence when they are given names
    plain = [result.trace.before for result in named] if is_drafted else list(map(str, run.captioner(photos)))
    return f"CIDEr {_cider(plain, records)} with no names, {_cider(map(str, named), records)} with open-images"


def nocaps_plain(run: Run) -> str:
    """With no names. Of all the photos, each half is scored alone too."""
    records = run.nocaps()
    texts = [result.text for result in run.caption([record.path for record in records], ())]
    halves = [f"; {half} half {_cider(texts[at::2], records[at::2])}" for at, half in enumerate(("val", "test"))]
    return f"CIDEr {_cider(texts, records)}" + "".join(halves if run.split == "all" else [])


def coco(run: Run) -> str:
    records = run.coco()
    results, told = run.caption([record.path for record in records], "open-images"), []
    for title, texts in (("drafts", [r.trace.before for r in results]), ("open-images", [r.text for r in results])):
        corpus = Corpus([Sample(r.id, text, r.captions) for r, text in zip(records, texts, strict=True)])
        scores = NovelObjectF1(HELD_OUT_COCO).scores(corpus)
        by_object = ", ".join(f"{name} {100 * scores[f'F1_{name}']:.0f}" for name in HELD_OUT_COCO)
        told.append(
            f"{title}: F1 {100 * scores['F1']:.1f} (pooled {100 * scores['F1_pooled']:.1f}; {by_object}), "
            f"CIDEr {_cider(texts, records)}"
        )
    return "; ".join(told)


def absent(run: Run) -> str:
    """On COCO's photos, which show none of these. A caption can change only where a name is found."""
    found = run.found([record.path for record in run.coco()], read_names(ABSENT))
    return f"{_share(found)} of {len(found)} photos got one of twenty absent names"


def right_and_wrong(name: str, objects: Callable[[Path], object]) -> Callable[[Run], str]:
    """A wrong name is another of the set's, whether the finder or the captioner came up with it."""

    def measure(run: Run) -> str:
        truth = dict(list(run.truth(name).items())[:: run.every])
        results = run.caption(list(truth), objects(run.data / "own-objects" / name))
        everything = Mentions({*run.truth(name, "val").values(), *run.truth(name, "test").values()})
        right, wrong = [], []
        for result, true in zip(results, truth.values(), strict=True):
            named = {found.lower() for found in everything.named_in(result.text)}
            right.append(true.lower() in named)
            wrong.append(named - {true.lower()})
        words = sum(len(result.text.split()) for result in results) / len(results)
        return f"right {_share(right)}, wrong {_share(wrong)}, {words:.1f} words ({len(results)} photos)"

    return measure


def left_out(name: str) -> Callable[[Run], str]:
    def measure(run: Run) -> str:
        items, truth, found = run.examples(name), run.truth(name), []
        for absent_item in items:
            photos = [photo for photo, true in truth.items() if true == absent_item.name]
            found += run.found(photos, [item for item in items if item is not absent_item])
        return f"{_share(found)} of {len(found)} photos got a name although their own object was not taught"

    return measure


def everyday(run: Run) -> str:
    found = run.found([record.path for record in run.nocaps()], run.examples("things"))
    return f"{_share(found)} of {len(found)} nocaps photos got the name of one of the things"


def curve(run: Run) -> str:
    told = []
    for name, count in (("things", 1), ("things", 2), ("products", 1), ("products", 2), ("products", 4)):
        truth, items = run.truth(name), [replace(item, examples=item.examples[:count]) for item in run.examples(name)]
        pairs = list(zip(run.found(list(truth), items), truth.values(), strict=True))
        right, wrong = [true in found for found, true in pairs], [found - {true} for found, true in pairs]
        told.append(f"{name} with {count}: found {_share(right)}, wrong {_share(wrong)}")
    return "; ".join(told)


def pairs(run: Run) -> str:
    """The first photo of each thing, pasted beside that of the next."""
    photos = list({name: photo for photo, name in reversed(run.truth("things").items())}.items())
    pasted, names = [], []
    for (first, left), (second, right) in zip(photos[::2], photos[1::2], strict=False):
        both = Image.new("RGB", (704, 352))
        for number, photo in enumerate((left, right)):
            both.paste(load_photo(photo).resize((352, 352)), (352 * number, 0))
        pasted.append(both)
        names.append({first, second})
    results = run.caption(pasted, run.examples("things"))
    taught = {item.name for item in run.examples("things")}
    named = [taught & set(result.objects) for result in results]
    both_named, wrong = list(map(set.issubset, names, named)), list(map(set.difference, named, names))
    return f"both named {_share(both_named)}, a wrong name {_share(wrong)} ({len(names)} pairs)"


def many_objects(run: Run) -> str:
    """The processor time of one call on one photo. Random vectors stand in for the examples', which are made once."""
    photo, seconds = next(iter(run.truth("things"))), {}
    for count in (10, 1000):
        items = [ObjectName(f"Thing {number}", examples=[photo] * 5) for number in range(count)]
        with patch.object(ExampleVectors, "of", lambda _, items: [_random_lesson() for _ in items]):
            names = run.captioner.prepare(items)
        run.captioner(photo, names)
        start = time.process_time()
        for _ in range(2):
            run.captioner(photo, names)
        seconds[count] = (time.process_time() - start) / 2
    few, many = seconds[10], seconds[1000]
    return f"{few:.2f} s with 10 objects, {many:.2f} s with 1,000: {many / few:.2f} times"


def _random_lesson() -> Lesson:
    def unit(*shape: int) -> torch.Tensor:
        return torch.nn.functional.normalize(torch.randn(shape), dim=-1)

    regions = (Region(np.array(WHOLE_PHOTO), unit(128, 384), unit(128, 3)) for _ in range(5))
    return Lesson(unit(384), [Example(region, unit(768)) for region in regions], [])


def _without_kinds(folder: Path) -> list[ObjectName]:
    return [ObjectName(item.name, examples=item.examples) for item in read_names(folder / "examples")]


FIGURES = {
    "nocaps": nocaps,
    "nocaps_plain": nocaps_plain,
    "coco": coco,
    "breeds": right_and_wrong("breeds", lambda folder: folder / "names.csv"),
    "bare_breeds": right_and_wrong("breeds", lambda folder: [item.name for item in read_names(folder / "names.csv")]),
    "breeds_unasked": right_and_wrong("breeds", lambda _: ()),
    "imagenet": right_and_wrong("imagenet", lambda _: "imagenet"),
    "absent": absent,
    "things": right_and_wrong("things", lambda folder: folder / "examples"),
    "things_without_kinds": right_and_wrong("things", _without_kinds),
    "keepsakes": right_and_wrong("keepsakes", lambda folder: folder / "examples"),
    "products": right_and_wrong("products", lambda folder: folder / "examples"),
    "things_left_out": left_out("things"),
    "products_left_out": left_out("products"),
    "everyday": everyday,
    "curve": curve,
    "pairs": pairs,
    "many_objects": many_objects,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=FIGURES, metavar="NAME", help=", ".join(FIGURES))
    parser.add_argument("--split", choices=("val", "test", "all"), default="test", help="all: for nocaps")
    parser.add_argument("--every", type=int, default=1, help="take only every nth photo")
    parser.add_argument("--ckpt_path", help="a trained captioner in place of the default one")
    parser.add_argument("--beam_size", type=int, help="by default the captioner's own")
    parser.add_argument("--precision", choices=("32", "16", "bf16"))
    parser.add_argument("--captions", type=Path, metavar="DIR", help="keep the captions, to read them")
    shared = os.environ.get("NOC_SHARED", Path(__file__).resolve().parents[3] / "shared")
    parser.add_argument("--data", type=Path, default=shared, help="holds coco-sample/, nocaps-sample/, own-objects/")
    options = parser.parse_args()
    load = partial(Captioner.load, options.ckpt_path) if options.ckpt_path else Captioner.from_pretrained
    search = {"beam_size": options.beam_size} if options.beam_size else {}
    captioner = load(precision=options.precision, **search)
    reuse_freed_memory()
    for name in options.only or FIGURES:
        kept = options.captions and options.captions / f"{name}-{options.split}.json"
        run = Run(captioner, options.data, options.split, options.every, kept)
        print(f"{name}: {FIGURES[name](run)}", flush=True)


if __name__ == "__main__":
    main()
