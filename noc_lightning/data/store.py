"""The feature store: frozen vision work, done once and memory-mapped.

    STORE/v1/<kind>-<digest of the settings>/settings.json
                                             <writer>.data    entries in safetensors form, one after another
                                             <writer>.index   rows of key, offset and size

Every writer appends to files of its own, so runs and ranks share a store without locks. An index row is written
only after its entry is on disk, so whatever a crash leaves half-written is never referred to.
"""

import hashlib
import json
import mmap
import os
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from noc_lightning.core import FormatError
from noc_lightning.files.atomic import write_json

STORE_VERSION = 1
KEY = np.dtype("S32")
LOCATION = np.dtype([("segment", "<i4"), ("offset", "<u8"), ("size", "<u8")])
_ENTRY_ROW = np.dtype([("key", KEY), ("offset", "<u8"), ("size", "<u8")])


def digest(*contents: bytes) -> bytes:
    """32 hexadecimal digits."""
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:32].encode()


class Index:
    """Rows of a fixed size, each under a key, in one append-only file a writer."""

    def __init__(self, folder: Path, row: np.dtype) -> None:
        self.folder, self.row, self.writer = folder, row, uuid.uuid4().hex

    def append(self, suffix: str, content: bytes) -> int:
        """Returns the offset at which `content` now lies, safely on disk."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with open(self.folder / f"{self.writer}{suffix}", "ab") as file:
                offset = file.tell()
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            self.writer = uuid.uuid4().hex  # its files may now end in the middle of a row
            advice = "Free some space or choose another --data.store, and run again: finished work is kept."
            raise FormatError(self.folder, f"cannot be written ({error.strerror}). {advice}") from error
        return offset

    def read(self) -> dict[Path, np.ndarray]:
        contents = {path: path.read_bytes() for path in sorted(self.folder.glob("[!.]*.index"))}
        return {path: np.frombuffer(raw, self.row, len(raw) // self.row.itemsize) for path, raw in contents.items()}


def positions_among(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted key stands among `keys`, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys, kind="stable")
    found = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
    return np.where((keys[found] == wanted) & (wanted != b""), found, -1)


class Table:
    """Entries of named arrays, for one kind of work under one set of settings."""

    def __init__(self, store: Path, kind: str, settings: Mapping[str, Any]) -> None:
        self.settings = settings
        name = digest(json.dumps(settings, sort_keys=True).encode()).decode()[:16]
        self.folder = store / f"v{STORE_VERSION}" / f"{kind}-{name}"
        self._index = Index(self.folder, _ENTRY_ROW)
        self._segments: dict[Path, int] = {}
        self._maps: dict[int, mmap.mmap] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_maps": {}}

    def locate(self, keys: np.ndarray) -> np.ndarray:
        """A `LOCATION` for each key, of size 0 where there is no entry."""
        known, places = [np.zeros(0, KEY)], [np.zeros(0, LOCATION)]
        for path, rows in self._index.read().items():
            data = path.with_suffix(".data")
            whole = rows[rows["offset"] + rows["size"] <= (data.stat().st_size if data.exists() else 0)]
            place = np.zeros(len(whole), LOCATION)
            place["segment"] = self._segments.setdefault(data, len(self._segments))
            place["offset"], place["size"] = whole["offset"], whole["size"]
            known.append(whole["key"])
            places.append(place)
        self._maps = {}  # files may have grown since they were mapped
        nowhere = np.zeros(1, LOCATION)  # last, so that position -1 finds it
        return np.concatenate([*places, nowhere])[positions_among(np.concatenate(known), keys)]

    def read(self, location: np.void) -> dict[str, np.ndarray]:
        segment, offset, size = location.tolist()
        if segment not in self._maps:
            with open(list(self._segments)[segment], "rb") as file:
                self._maps[segment] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            return safetensors.numpy.load(self._maps[segment][offset : offset + size])
        except safetensors.SafetensorError as error:
            raise FormatError(self.folder, "is damaged. Delete this folder, and it is filled again.") from error

    def write(self, keys: Sequence[bytes], entries: Sequence[Mapping[str, np.ndarray]]) -> None:
        blobs = [
            safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in entry.items()})
            for entry in entries
        ]
        rows = np.zeros(len(blobs), _ENTRY_ROW)
        rows["key"], rows["size"] = keys, [len(blob) for blob in blobs]
        rows["offset"] = self._index.append(".data", b"".join(blobs)) + np.cumsum(rows["size"]) - rows["size"]
        self._index.append(".index", rows.tobytes())
        if not (self.folder / "settings.json").exists():
            write_json(self.folder / "settings.json", {"version": STORE_VERSION, "settings": self.settings})


def file_stamp(path: str | Path) -> bytes:
    """A digest that changes whenever the file may have."""
    return stamp_of(os.path.abspath(path), os.stat(path))


def stamp_of(path: str, status: os.stat_result, *also: object) -> bytes:
    return digest(ascii((path, *also, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
