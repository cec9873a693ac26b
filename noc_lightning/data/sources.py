"""Records joined with their features, wherever those come from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from noc_lightning.data.extraction import Entry, Work, detections_of, features_of
from noc_lightning.data.formats.region_features import RegionFiles
from noc_lightning.data.records import Record, Records
from noc_lightning.data.store import Table
from noc_lightning.data.vision import Features
from noc_lightning.photos.detections import Detections

Entries = Callable[[int, Record], Entry]
"""The entry of a record, given its position among all."""


@dataclass(frozen=True)
class Stored:
    table: Table
    locations: np.ndarray
    read: Callable[[Entry], Entry]

    def __call__(self, position: int, record: Record) -> Entry:
        return self.read(self.table.read(self.locations[position]))


@dataclass(frozen=True)
class Live:
    """The frozen networks in the loop: the photo is read and encoded each time."""

    work: Work

    def __call__(self, position: int, record: Record) -> Entry:
        return self.work.read(self.work.run([record], [record.load()])[0])


@dataclass(frozen=True)
class Photos:
    """The records at `usable`, each with its features.

    Attributes:
        entries: `regions`, unless they come from `files`; or `tokens` and perhaps `detections`. The rest are vectors.
    """

    records: Records
    usable: np.ndarray
    entries: Mapping[str, Entries]
    files: RegionFiles | None

    def __len__(self) -> int:
        return len(self.usable)

    def __getitem__(self, index: int) -> tuple[Record, Features]:
        position = int(self.usable[index])
        record = self.records[position]
        read = {name: entries(position, record) for name, entries in self.entries.items()}
        if "tokens" in read:
            found = detections_of(read.pop("detections")) if "detections" in read else Detections()
            features = Features.of_tokens(read.pop("tokens")["tokens"], found)
        else:
            features = self.files(position, record) if self.files else features_of(read.pop("regions"))
        return record, replace(features, vectors={name: entry["vector"] for name, entry in read.items()})
