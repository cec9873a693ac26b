"""Records joined with their features, wherever those come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from noc_lightning.data.extraction import Entry, Work, detections_of, features_of
from noc_lightning.data.records import Record, Records
from noc_lightning.data.store import Table
from noc_lightning.data.vision import Features
from noc_lightning.photos.detections import Detections


class Entries(Protocol):
    def __call__(self, position: int, record: Record) -> Entry: ...


@dataclass(frozen=True)
class Stored:
    table: Table
    locations: np.ndarray

    def __call__(self, position: int, record: Record) -> Entry:
        return self.table.read(self.locations[position])


@dataclass(frozen=True)
class Live:
    """The frozen networks in the loop: the photo is read and encoded each time."""

    work: Work

    def __call__(self, position: int, record: Record) -> Entry:
        return self.work.run([record], [record.load()])[0]


@dataclass(frozen=True)
class FromEntries:
    entries: Entries

    def __call__(self, position: int, record: Record) -> Features:
        return features_of(self.entries(position, record))


@dataclass(frozen=True)
class FromTokens:
    """An image tower's vectors, with the detections if they are wanted."""

    tokens: Entries
    detections: Entries | None

    def __call__(self, position: int, record: Record) -> Features:
        tokens = self.tokens(position, record)["tokens"]
        found = detections_of(self.detections(position, record)) if self.detections else Detections()
        return Features.of_tokens(tokens, found)


@dataclass(frozen=True)
class Photos:
    """The records at `usable`, each with its features."""

    records: Records
    usable: Sequence[int] | np.ndarray
    features: Callable[[int, Record], Features]
    vectors: Mapping[str, Entries] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.usable)

    def __getitem__(self, index: int) -> tuple[Record, Features]:
        position = int(self.usable[index])
        record = self.records[position]
        vectors = {name: entries(position, record)["vector"] for name, entries in self.vectors.items()}
        return record, replace(self.features(position, record), vectors=vectors)
