"""Time and memory on generated files of the full data's shape. It needs Linux, and 6 GB in the temporary folder."""

import argparse
import io
import json
import multiprocessing
import re
import tarfile
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from noc_lightning.data.formats.img2dataset import read_img2dataset
from noc_lightning.data.formats.label_tsv import IndexedLabels
from noc_lightning.data.open_images_folder import OpenImagesFolder
from noc_lightning.data.photo_digests import photo_digests
from noc_lightning.data.records import Record, Records
from noc_lightning.text.catalog import open_images_classes

BOXES = "train-annotations-bbox.csv"


def _mib(field: str, file: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path(file).read_text())[1]) / 1024


def _timed(work: Callable[..., object], *arguments: object) -> str:
    start = time.perf_counter()
    said = work(*arguments)
    return said or f"{time.perf_counter() - start:.1f} s, peak {_mib('VmHWM', '/proc/self/status'):,.0f} MiB"


def measure(title: str, work: Callable[..., object], *arguments: object) -> None:
    """In a fresh process, so that the peak is the work's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(f"{title}: {pool.submit(_timed, work, *arguments).result()}", flush=True)


def write_boxes(folder: Path, photos: int = 1_743_000, rows: int = 14_610_000) -> None:
    chance = np.random.default_rng(0)
    ids = pa.array([f"{number:016x}" for number in np.sort(chance.integers(2**63, size=photos)).tolist()])
    edges = pa.array([f"{number / 1000:.6f}" for number in range(1000)])
    flags = ["IsOccluded", "IsTruncated", "IsGroupOf", "IsDepiction", "IsInside"]
    columns = {
        "ImageID": ids.take(np.sort(chance.integers(photos, size=rows))),
        "Source": pa.repeat("xclick", rows),
        "LabelName": pa.array(list(open_images_classes())).take(chance.zipf(1.3, rows) % 600),
        "Confidence": pa.repeat("1", rows),
        **{name: edges.take(chance.integers(1000, size=rows)) for name in ("XMin", "XMax", "YMin", "YMax")},
        **dict.fromkeys(flags, pa.repeat("0", rows)),
    }
    csv.write_csv(pa.table(columns), folder / BOXES, csv.WriteOptions(quoting_style="none"))


def read_plainly(folder: Path) -> None:
    csv.read_csv(folder / BOXES)


def index(folder: Path) -> None:
    OpenImagesFolder(folder, folder / "store").records("train", None, need_photos=False)


def open_images(folder: Path) -> None:
    measure("Writing 14.6M box rows", write_boxes, folder)
    measure("pyarrow's plain read", read_plainly, folder)
    measure("Indexing", index, folder)
    measure("A later start", index, folder)


def write_labels(folder: Path, photos: int = 100_000) -> None:
    """Forty labels a photo."""
    chance, names = np.random.default_rng(0), list(open_images_classes().values())
    with (folder / "labels.tsv").open("w") as file:
        for key in range(photos):
            drawn = zip(chance.integers(len(names), size=40), chance.random((40, 5)).tolist(), strict=True)
            labels = [{"class": names[name], "rect": values[:4], "conf": values[4]} for name, values in drawn]
            file.write(f"{key}\t{json.dumps(labels)}\n")


def open_labels(folder: Path) -> None:
    IndexedLabels([folder / "labels.tsv"], {}, folder / "store").class_names  # noqa: B018


def write_shards(folder: Path, shards: int = 10) -> None:
    """10,000 photos a shard, each of 20 kB."""
    chance = np.random.default_rng(0)
    (folder / "shards").mkdir()
    for shard in range(shards):
        with tarfile.open(folder / f"shards/{shard:05}.tar", "w") as members:
            for key in range(10_000):
                for suffix, content in (("jpg", chance.bytes(20_000)), ("txt", b"a dog on a couch"), ("json", b"{}")):
                    member = tarfile.TarInfo(f"{shard:05}{key:04}.{suffix}")
                    member.size = len(content)
                    members.addfile(member, io.BytesIO(content))


def open_shards(folder: Path) -> None:
    photo_digests(folder / "store", read_img2dataset(folder / "shards", folder / "store"))


def starting(folder: Path) -> None:
    for title, write, start in (("A label TSV", write_labels, open_labels), ("Tar shards", write_shards, open_shards)):
        write(folder)
        measure(f"{title} of 100,000 photos, the first start", start, folder)
        measure("A later start", start, folder)


def _captions(photos: int) -> list[list[str]]:
    words = np.array([f"w{number}" for number in range(25_000)], object)
    drawn = words[np.random.default_rng(0).zipf(1.2, (photos, 5, 11)) % len(words)]
    return [[" ".join(caption) for caption in captions] for captions in drawn.tolist()]


def prepare_reward() -> None:
    from noc_lightning.metrics import CiderScorer

    CiderScorer(_captions(118_000))


def load_batches(folder: Path, photos: int) -> str:
    """Each photo is some bytes of one file. The store already has its entry, with four regions of width 2,048."""
    from noc_lightning import CaptionDataModule, Detections
    from noc_lightning.data import extraction, store
    from noc_lightning.data.vision import Features

    (folder / "photos").write_bytes(np.arange(photos, dtype=np.int64).tobytes())
    path = str(folder / "photos")
    records = Records.of(Record(n, path, texts, span=(8 * n, 8)) for n, texts in enumerate(_captions(photos)))

    class Generated(CaptionDataModule):
        def read(self, split: str) -> Records:
            return records

    data = Generated(folder, store=folder / f"store-{photos}", num_workers=1)
    work, found = extraction.region_work(data.vision, None), Detections(["dog"] * 4, np.ones(4), np.ones((4, 4)))
    entry = extraction.entry_of(Features(np.ones(2048, "f2"), np.ones((4, 2048), "f2"), found.boxes, found))
    table = store.Table(data.store, work.kind, work.settings)
    for keys in np.array_split(photo_digests(data.store, records), photos // 2000):
        table.write(keys.tolist(), [entry] * len(keys))
    multiprocessing.set_start_method("fork", force=True)  # as in an ordinary run
    loader, marks = data.train_dataloader(), []
    for _ in islice(loader, 600):
        marks.append(time.perf_counter())
    private = _mib("Private_Dirty", f"/proc/{multiprocessing.active_children()[0].pid}/smaps_rollup")
    return f"{1000 * np.median(np.diff(marks)):.1f} ms a batch of 32, {private:.1f} MiB of the worker's own"


def loading(folder: Path) -> None:
    for photos in (20_000, 200_000):
        measure(f"{photos:,} photos", load_batches, folder, photos)


def reward(folder: Path) -> None:
    measure("The CIDEr reward for 590,000 captions", prepare_reward)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (open_images, starting, loading, reward)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=checks)
    for name in parser.parse_args().only or checks:
        with tempfile.TemporaryDirectory() as scratch:
            checks[name](Path(scratch))
