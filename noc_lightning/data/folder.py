"""Your own photos and captions."""

import os
import zlib
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import Any
from unicodedata import normalize

from noc_lightning.core import FormatError, InputError, a_few, say, warn
from noc_lightning.data.formats import flickr, imagefolder, kohya
from noc_lightning.data.formats.caption_tables import CaptionRow, read_caption_file
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import Record, Records, Split
from noc_lightning.names.truth import read_truth
from noc_lightning.photos.folders import find_photos
from noc_lightning.photos.matching import match_rows
from noc_lightning.text.word_rules import LeakCheck

_TABLE_ENDINGS = ("csv", "tsv", "jsonl", "json", "txt", "parquet")
_USUAL_NAMES = [
    *map(".".join, product(("captions", "metadata"), _TABLE_ENDINGS)),
    *kohya.FILE_NAMES,
    *flickr.FILE_NAMES,
]


class FolderDataModule(CaptionDataModule):
    """A folder of photos. Those without a caption are the `uncaptioned` split.

    Args:
        captions: A table, COCO's JSON, or Flickr's or kohya's file. By default `captions.*` or `metadata.*` in the
            folder; else the `metadata.*` of its subfolders; else a `.txt` or `.caption` beside each photo.
        val_share: Of the captioned photos that nothing else places: a `split` column does, and beside `metadata.*` a
            folder's name. A photo's name decides, so adding photos moves none.
        test_share: Likewise.
        held_out: Objects to keep out of the training captions, and to report F1 on.
        labels: A table with the columns `file` and `name`: what each photo truly shows. Self-training can teach these
            names from photos that have no caption.
    """

    def __init__(
        self,
        root: str | Path | None = None,
        captions: str | Path | None = None,
        val_share: float = 0.1,
        test_share: float = 0.1,
        held_out: list[str] | None = None,
        labels: str | Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(root, **kwargs)
        if root is None:
            raise InputError("FolderDataModule needs the folder of your photos: --data.root DIR.")
        if min(val_share, test_share) < 0 or val_share + test_share > 1:
            raise InputError("val_share and test_share must be 0 or more, and at most 1 together.")
        self.captions, self.val_share, self.test_share = captions, val_share, test_share
        self.novel_objects = [name.lower() for name in held_out or ()]
        self.labels = labels

    @property
    def classes(self) -> Mapping[Any, str]:
        return {**super().classes, **{name: name for name in sorted(set[str]().union(*self._labels.values()))}}

    @cached_property
    def _files(self) -> dict[str, Path]:
        return {photo.relative_to(self.root).as_posix(): photo for photo in find_photos(self.root)}

    @cached_property
    def _labels(self) -> dict[str, set[str]]:
        """By the photo's whole path: a table may lie above `root`, and name it."""
        photos = [str(photo) for photo in self._files.values()]
        return read_truth(self.locate(self.labels), photos) if self.labels else {}

    def read(self, split: Split) -> Records:
        records = self._splits[split]
        if split == "train" and self.novel_objects:
            leaks = LeakCheck(self.novel_objects)
            records = [record for record in records if not any(map(leaks, record.captions))]
            dropped = len(self._splits[split]) - len(records)
            say(f"Dropped {dropped:,} training photos for a held-out object in a caption.")
        return Records.of(records)

    def setup(self, stage: str) -> None:
        if self.root.is_dir() and self.given:
            self.given.match(chain.from_iterable(self._splits.values()))
        super().setup(stage)

    @cached_property
    def _splits(self) -> dict[str, list[Record]]:
        tables, rows = self._tables(), dict[str, CaptionRow]()
        for table in tables:
            self._read_table(table, rows)
        if tables and (
            unread := [name for name in self._files if name not in rows and kohya.sidecars_of(self.root / name)]
        ):
            warn(f"The text files beside {len(unread):,} photos are not read, since {tables[0]} is: {a_few(unread)}")
        by_folder = any(table.stem.lower() == "metadata" for table in tables)

        splits = defaultdict(list)
        for name in dict.fromkeys([*self._files, *rows]):
            photo = self.root / name
            row = rows.get(name) or CaptionRow(name, [] if tables else kohya.captions_beside(photo))
            stated = row.split or (imagefolder.split_of(name) if by_folder else None)
            is_uncaptioned = not row.captions and stated not in ("val", "test")
            split = "uncaptioned" if is_uncaptioned else stated or self._split_by_name(name)
            labels = sorted(self._labels[str(photo)]) if str(photo) in self._labels else None
            splits[split].append(Record(name if row.id is None else row.id, str(photo), row.captions, labels))
        counts = ", ".join(f"{len(splits[split]):,} {split}" for split in ("train", "val", "test", "uncaptioned"))
        say(f"{self.root}: {counts} photos.")
        return splits

    def _split_by_name(self, name: str) -> str:
        point = zlib.crc32(normalize("NFC", name).encode(errors="replace")) / 2**32
        return "val" if point < self.val_share else "test" if point < self.val_share + self.test_share else "train"

    def _tables(self) -> list[Path]:
        if self.captions:
            return [self.locate(self.captions)]
        present = {path.name.lower(): path for path in self.root.iterdir() if path.is_file()}
        usual = [present[name.lower()] for name in _USUAL_NAMES if name.lower() in present]
        usual += filter(flickr.is_results_table, present.values())
        below = imagefolder.tables_below(self.root, self._files.values())
        if usual and (others := [*usual[1:], *below]):
            warn(f"The captions are read from {usual[0]}, and not from {a_few(others)}. --data.captions chooses.")
        return usual[:1] or below

    def _read_table(self, table: Path, by_photo: dict[str, CaptionRow]) -> None:
        """A table in a subfolder is about the photos there."""
        rows, is_below = read_caption_file(table), not self.captions and table.parent != self.root
        folder = table.parent if is_below else self.root
        names = [name for name, photo in self._files.items() if not is_below or folder in photo.parents]
        photo_of, missing = match_rows((row.file for row in rows), names, table, self.root), []
        for row in rows:
            # A row may name a photo that is passed over otherwise, such as one in a folder called trash.
            is_there = ".." not in row.file and not os.path.isabs(row.file) and os.path.isfile(folder / row.file)
            name = (
                (folder / row.file).relative_to(self.root).as_posix() if is_there and row.file not in photo_of else None
            )
            if (name := photo_of.get(row.file, name)) is None:
                missing.append(row)
            elif by_photo.setdefault(name, row) is not row:
                by_photo[name].add(row, table)
        listed = a_few(row.file + (f" (line {row.line})" if row.line else "") for row in missing)
        if len(missing) > self.max_unreadable * len(rows) or any(row.split in ("val", "test") for row in missing):
            raise FormatError(table, f"names {len(missing):,} photos that are not under {folder}: {listed}")
        if missing:
            say(f"Skipped {len(missing):,} photos that {table.name} names and {folder} lacks: {listed}")
