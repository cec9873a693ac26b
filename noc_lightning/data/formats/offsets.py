"""Finding rows of huge TSV files by key, without reading the files whole."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from noc_lightning.core import FormatError, say, slow_work
from noc_lightning.data.indexes import WORTH_KEEPING, index_path, kept_array
from noc_lightning.data.records import Record, Records
from noc_lightning.data.store import KEY, STORE_VERSION, digest, file_stamp
from noc_lightning.files.fields import id_key
from noc_lightning.files.text import decode, reading

_ROW = np.dtype([("key", KEY), ("offset", "<u8")])
_KEY_BYTES = 512


def record_keys(record: Record) -> list[str]:
    """What other files may call this photo. Its own id comes first, since another photo's name may equal it."""
    name = os.path.basename(record.path)
    stem = re.sub(r"^COCO_[a-z]+\d{4}_", "", os.path.splitext(name)[0])
    return list(dict.fromkeys([id_key(record.id), name, os.path.splitext(name)[0], id_key(stem)]))


class KeyedRows:
    """The rows of some TSV files, by their first cell."""

    def __init__(self, paths: Sequence[Path], store: Path) -> None:
        self.paths, self.store = list(paths), store
        indexes = [_index(path, store) for path in paths]
        self.stamp = digest(*map(file_stamp, paths))
        rows = np.concatenate([np.zeros(0, _ROW), *indexes])
        order = np.argsort(rows["key"], kind="stable")
        self._keys, self._offsets = rows["key"][order], rows["offset"][order]
        self._files = np.repeat(np.arange(len(paths)), [len(index) for index in indexes])[order]
        if (twice := np.flatnonzero(self._keys[1:] == self._keys[:-1])).size:
            path, cells = self.row(int(twice[0]) + 1)
            raise FormatError(path, f"the key {decode(cells[0][:40], 'utf-8')} stands in two rows of the files given.")

    def __len__(self) -> int:
        return len(self._keys)

    def find(self, record: Record) -> int | None:
        for key in record_keys(record):
            wanted = digest(key.encode(errors="replace"))
            place = int(np.searchsorted(self._keys, wanted))
            if place < len(self._keys) and self._keys[place] == wanted:
                return place
        return None

    def missing(self, records: Records) -> np.ndarray:
        """The positions of the photos that have no row."""

        def look() -> np.ndarray:
            every = slow_work(records, len(records), f"Looking photos up in {self.paths[0].name}", "photo")
            return np.flatnonzero([self.find(record) is None for record in every])

        if len(records) < WORTH_KEEPING:
            return look()
        return kept_array(index_path(self.store, "missing", self.stamp, records.digest), look)

    def row(self, place: int) -> tuple[Path, list[bytes]]:
        path = self.paths[self._files[place]]
        with reading(path), path.open("rb") as file:
            file.seek(int(self._offsets[place]))
            return path, file.readline().strip().split(b"\t")


def _index(path: Path, store: Path) -> np.ndarray:
    """Keys and offsets, kept in the store, since the data's own folder may be read-only."""

    def make() -> np.ndarray:
        rows = _from_lineidx(path, path.stat().st_size)
        return np.fromiter(_by_scanning(path) if rows is None else rows, _ROW)

    with reading(path):
        return kept_array(store / f"v{STORE_VERSION}" / "offsets" / file_stamp(path).decode(), make)


def _key(line: bytes) -> bytes:
    return digest(id_key(decode(line.partition(b"\t")[0], "utf-8-sig")).encode())


def _by_scanning(path: Path) -> Iterator[tuple[bytes, int]]:
    offset = 0
    with path.open("rb") as file:
        for number, line in enumerate(slow_work(file, None, f"Indexing {path.name}", "row"), 1):
            if line.strip():
                if b"\t" not in line[:_KEY_BYTES] or b"\0" in line[:_KEY_BYTES]:
                    raise FormatError(path, "expected a key and a tab, in UTF-8.", number)
                yield _key(line[:_KEY_BYTES]), offset
            offset += len(line)


def _from_lineidx(path: Path, size: int) -> list[tuple[bytes, int]] | None:
    """None unless there is a `.lineidx` whose offsets all start a row, from the file's first to its last."""
    lineidx = path.with_suffix(".lineidx")
    if not lineidx.exists():
        return None
    cells = lineidx.read_bytes().split()
    offsets = [int(cell) for cell in cells if cell.isdigit() and len(cell) < 19]
    rows = []
    with path.open("rb") as file:
        for offset in slow_work(offsets, len(offsets), f"Indexing {path.name}", "row"):
            file.seek(max(min(offset, size) - 1, 0))
            if offset < size and (offset == 0 or file.read(1) == b"\n"):
                rows.append((_key(file.read(_KEY_BYTES)), offset))
        if offsets[:1] == [0] and len(rows) == len(cells) and offsets == sorted(set(offsets)):
            file.seek(offsets[-1])
            if len(file.readline()) + offsets[-1] == size:
                return rows
    say(f"{lineidx} does not fit {path.name}. Building a new index in the store.")
    return None
