"""Telling photos by their content, so that features follow a photo that moves and leave one that changes."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from noc_lightning.core import PhotoError, slow_work
from noc_lightning.core.ranks import gather, my_share
from noc_lightning.data.records import Record, Records
from noc_lightning.data.store import KEY, STORE_VERSION, Index, digest, positions_among, stamp_of

_ROW = np.dtype([("key", KEY), ("digest", KEY)])
_AT_ONCE = 4096
_THREADS = 16  # on a network's file system, a read is mostly waiting


def photo_digests(store: Path, records: Records) -> np.ndarray:
    """A digest of each photo's content and rotation; empty for a file that cannot be read.

    A file is read again only when its path, size, or time of modification or of status change is new. Ranks share the
    work, and all must call this.
    """
    share = my_share(len(records))
    own = Records(records.table.slice(share.start, len(share)))
    index = Index(store / f"v{STORE_VERSION}" / "photos", _ROW)
    stamps = np.fromiter(slow_work(_stamps(own), len(own), "Checking photos", "photo"), KEY, len(own))
    rows = np.concatenate([*index.read().values(), np.zeros(1, _ROW)])
    digests = rows["digest"][positions_among(rows["key"], stamps)]

    unknown = np.flatnonzero((digests == b"") & (stamps != b""))
    reading = slow_work(_read(own, unknown), len(unknown), "Reading new photos", "photo")
    while fresh := dict(islice(reading, _AT_ONCE)):
        digests[list(fresh)] = list(fresh.values())
        index.append(".index", np.array([(stamps[at], new) for at, new in fresh.items() if new], _ROW).tobytes())
    return np.concatenate(gather(digests))


def _stamps(records: Records) -> Iterator[bytes]:
    @lru_cache(maxsize=1)  # the photos of an archive stand together
    def status(path: bytes) -> tuple[str, os.stat_result] | None:
        name = path.decode(errors="surrogatepass")
        try:
            return os.path.abspath(name), os.stat(name)
        except (OSError, ValueError):
            return None

    for chunk in records.table.select(["path", "span", "rotation"]).to_batches(_AT_ONCE):
        for path, span, rotation in zip(*chunk.to_pydict().values(), strict=True):
            yield stamp_of(*found, span, rotation) if (found := status(path)) else b""


def _read(records: Records, positions: Sequence[int] | np.ndarray) -> Iterator[tuple[int, bytes]]:
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(positions), _AT_ONCE):
            chunk = positions[start : start + _AT_ONCE]
            yield from zip(chunk, pool.map(_content_digest, Records(records.table.take(chunk))), strict=True)


def _content_digest(record: Record) -> bytes:
    try:
        return digest(record.read_bytes(), str(record.rotation).encode())
    except PhotoError:
        return b""
