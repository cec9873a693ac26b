"""What the networks have made of each photo, kept in the cache folder, so that a change of names repeats none of it."""

import hashlib
import json
import os
import shutil
from collections import UserDict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from noc_lightning.core import cache_folder
from noc_lightning.files.atomic import replacing

VERSION = 1
MOST_BYTES = 8 << 30
_SMALL = 50_000  # bytes. Drafts, single vectors and small pictures save the most time for their size, and always stay.


class Memory:
    """One file for each key, which is any value that has a stable `repr`.

    Args:
        is_read: If not, all is computed again, and kept in the former value's place.
    """

    def __init__(self, is_read: bool = True) -> None:
        self.folder, self.is_read = cache_folder() / "photos" / f"v{VERSION}", is_read
        self.folder.mkdir(0o700, parents=True, exist_ok=True)  # it has small copies of private photos
        self._written: set[Path] = set()

    def get(self, key: object) -> bytes | None:
        file = self._file(key)
        with suppress(OSError):
            return file.read_bytes() if self.is_read or file in self._written else None
        return None

    def put(self, key: object, content: bytes) -> None:
        if len(content) > _SMALL:
            if len(content) > self._room:
                return
            self._room -= len(content)
        with replacing(file := self._file(key)) as draft:
            draft.write_bytes(content)
        if not self.is_read:
            self._written.add(file)

    def _file(self, key: object) -> Path:
        digest = hashlib.sha256(ascii(key).encode()).hexdigest()
        return self.folder / digest[:2] / digest[2:32]

    @cached_property
    def _room(self) -> int:
        """For this run's large values. The oldest make way for it, but a run never drops its own."""
        large = []
        for file in self.folder.glob("*/[!.]*"):
            with suppress(OSError):  # another run may be clearing up too
                if (status := file.stat()).st_size > _SMALL:
                    large.append((status.st_mtime, status.st_size, os.fspath(file)))
        used = sum(size for _, size, _ in large)
        most = min(MOST_BYTES, (used + shutil.disk_usage(self.folder).free) // 2)
        for _, size, path in sorted(large):
            if used <= 0.9 * most:
                break
            Path(path).unlink(missing_ok=True)
            used -= size
        return most - used


class Notes(UserDict[str, Any]):
    """A small mapping that is written to a `Memory` whenever it gains a value."""

    def __init__(self, memory: Memory, key: object) -> None:
        super().__init__()
        self._memory, self._key = memory, key
        with suppress(ValueError):  # absent, or damaged and so made again
            self.data = json.loads(memory.get(key) or "")

    def __setitem__(self, name: str, value: Any) -> None:
        self.add_all({name: value})

    def add_all(self, values: Mapping[str, Any]) -> None:
        """In one write."""
        if values:
            self.data.update(values)
            self._memory.put(self._key, json.dumps(self.data).encode())
