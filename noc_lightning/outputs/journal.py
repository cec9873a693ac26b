"""A `.jsonl` output, which grows as captions come, and which a rerun carries on.

Beside its caption, each row says under `made` what it was made from:

    version     of this entry
    path        the photo, relative to this file's folder, so that a rerun may start anywhere
    stamp       the photo's size and time, which spare reading it again
    photo       a digest of its content
    given       a digest of its detections and its texts to revise
    settings    a digest of each flag that shapes a caption

Rows of release 0.1 have no such entry, and count as done. Those of version 1 have no confidence.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from noc_lightning.core import FormatError, a_few, say
from noc_lightning.files.atomic import naming_failures, write_text
from noc_lightning.files.outputs import is_row_with
from noc_lightning.files.text import decode, parse_json, reading
from noc_lightning.outputs.rows import FURTHER_KEYS, ROW_KEYS, Rows
from noc_lightning.photos.matching import match_rows

VERSION = 2
_ROW_START = b'{"file": '

MODEL, THE_DEFAULT = "--model or --ckpt_path", "the default"
"""The key of the captioner among the settings, and what stands for it if none is named."""


def short_digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def place_of(photo: str | Path) -> str:
    """One path for a photo, by whichever folders it was reached. A link to a photo is a photo of its own."""
    return os.path.join(os.path.realpath(os.path.dirname(photo)), os.path.basename(photo))


def read_journal(path: Path) -> Rows:
    """Its rows, less a last one that was cut short."""
    rows = []
    with reading(path), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                row = parse_json(decode(line, "utf-8-sig"), path, number) if line.strip() else None
            except FormatError:
                if line.endswith(b"\n") or not _ROW_START.startswith(line[: len(_ROW_START)]):
                    raise
                break
            if row is None:
                continue
            if not (is_row_with(row, ROW_KEYS, FURTHER_KEYS) and _is_well_formed(row)):
                raise FormatError(path, "holds rows that `lightning caption` did not write. Write to another.", number)
            if row.get("made", {}).get("version", VERSION) > VERSION:
                raise FormatError(path, "is from a later release. Upgrade noc-lightning.", number)
            rows.append(row)
    return rows


def _is_well_formed(row: dict[str, Any]) -> bool:
    kinds = {"version": int, "path": str, "stamp": str, "photo": str, "given": str, "settings": dict}
    made = row.get("made")
    is_described = isinstance(made, dict) and all(isinstance(made.get(key), kind) for key, kind in kinds.items())
    has_origin = is_described or "made" not in row
    has_texts = isinstance(row["file"], str) and isinstance(row["caption"], str) and isinstance(row["objects"], list)
    has_objects = has_texts and all(is_row_with(found, ("name", "score")) for found in row["objects"])
    unsure = row.get("unsure", [])
    has_doubts = isinstance(unsure, list) and all(is_row_with(doubt, ("names", "score")) for doubt in unsure)
    doubtful = row.get("doubtful", [])
    has_words = isinstance(doubtful, list) and all(isinstance(words, str) for words in doubtful)
    return has_origin and has_objects and has_doubts and has_words and isinstance(row.get("confidence", 0), int | float)


class Journal:
    """For one run, which has the file to itself.

    Args:
        settings: A digest for each flag.
        given: For a photo, a digest of what else its caption depends on.
        in_version_1: The digests by which rows of version 1 note the same flags, where those differ.
    """

    def __init__(
        self, path: Path, settings: Mapping[str, str], given: Callable[[str], str], in_version_1: Mapping[str, str]
    ) -> None:
        self.path, self.settings, self.given, self.in_version_1 = path, dict(settings), given, in_version_1
        self._folder = os.path.dirname(os.path.realpath(path))
        self._rows = read_journal(path) if path.exists() else []
        self._stale: dict[str, list[int]] = {}
        self._replaced: set[int] = set()

    def finished(self, photos: Sequence[str], overwrite: bool) -> dict[str, Rows]:
        """The rows of the photos that are done. Rows from other settings are an error, unless `overwrite`."""
        done = {}
        for photo, numbers in self._rows_of(photos).items():
            latest = self._rows[numbers[-1]].get("made")
            # A run that was killed while it redid a photo has left both the old rows and the new.
            self._replaced.update(number for number in numbers if self._rows[number].get("made") != latest)
            if overwrite or (latest and not self._is_current(photo, latest)):
                self._stale[photo] = numbers
            else:
                done[photo] = [self._rows[number] for number in numbers if number not in self._replaced]
        if done or self._stale:
            redone = f", {len(self._stale):,} of them to be done again" if self._stale else ""
            say(f"{self.path} has {len(done):,} of these photos already; {len(photos) - len(done):,} are left{redone}.")
        if old := sum("made" not in rows[0] for rows in done.values()):
            say(f"{old:,} of those are from release 0.1, which noted no settings. --overwrite does them again.")
        elif unchecked := sum("confidence" not in rows[0] for rows in done.values()):
            say(f"{unchecked:,} of those are from release 0.2, and have no confidence. --overwrite does them again.")
        return done

    @contextmanager
    def writer(self) -> Iterator[Callable[[Rows], object]]:
        """An old row goes only once its new one is on disk."""
        with naming_failures(self.path), self.path.open("ab+", buffering=0) as file:
            _end_last_line(file)
            try:
                yield lambda rows: self._append(file, rows)
            finally:
                file.close()
                if self._replaced:
                    kept = (row for number, row in enumerate(self._rows) if number not in self._replaced)
                    write_text(self.path, "".join(f"{json.dumps(row)}\n" for row in kept))

    def _append(self, file: Any, rows: Rows) -> None:
        made = {photo: self._made(photo) for photo in {row["file"] for row in rows}}
        rows = [row | {"made": made[row["file"]]} for row in rows]
        content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
        while content:
            content = content[file.write(content) :]
        os.fsync(file.fileno())
        if self._stale or self._replaced:  # else the file is never written anew, and the rows need not be kept
            self._rows += rows
            self._replaced.update(number for photo in made for number in self._stale.get(photo, ()))

    def _made(self, photo: str) -> dict[str, Any]:
        path = place_of(photo)
        with suppress(ValueError):  # on another drive
            path = os.path.relpath(path, self._folder)
        about = {"path": Path(path).as_posix(), "stamp": _stamp(photo), "photo": file_digest(photo)}
        return {"version": VERSION, **about, "given": self.given(photo), "settings": self.settings}

    def _is_current(self, photo: str, made: Mapping[str, Any]) -> bool:
        before = made["settings"]
        if made["version"] == 1:
            before = before | {
                flag: self.settings[flag] for flag, old in self.in_version_1.items() if before.get(flag) == old
            }
        if changed := [flag for flag in self.settings | before if self.settings.get(flag) != before.get(flag)]:
            raise FormatError(
                self.path,
                f"its caption of {photo} was made with another {a_few(changed, 8)}. "
                "Give --overwrite to caption these photos again, or write to another file.",
            )
        with suppress(OSError):  # it is named when it is loaded
            is_same = made["stamp"] == _stamp(photo) or made["photo"] == file_digest(photo)
            return is_same and made["given"] == self.given(photo)
        return False

    def _rows_of(self, photos: Sequence[str]) -> dict[str, list[int]]:
        by_place, numbers, lost = {place_of(photo): photo for photo in photos}, dict[str, list[int]](), {}
        for number, row in enumerate(self._rows):
            # An old row's path is relative to wherever its run started, which is most often here or beside the file.
            places = [os.path.join(self._folder, row["made"]["path"])] if "made" in row else []
            places += [row["file"], os.path.join(self._folder, row["file"])]
            if (place := next(filter(os.path.lexists, places), None)) is None:
                lost[number] = row["file"]
            elif photo := by_place.get(place_of(place)):
                numbers.setdefault(photo, []).append(number)
        # The photos have moved, or an old run started elsewhere. A row is taken only if it fits just one photo.
        with suppress(FormatError):
            photo_of = match_rows(lost.values(), [photo for photo in photos if photo not in numbers], self.path)
            for number in (number for number, file in lost.items() if file in photo_of):
                photo, made = photo_of[lost[number]], self._rows[number].get("made")
                if made is None or (os.path.isfile(photo) and made["photo"] == file_digest(photo)):
                    numbers.setdefault(photo, []).append(number)
        return numbers


@contextmanager
def alone_with(path: Path) -> Iterator[None]:
    """Runs that share a file take turns, so the second sees what the first has done."""
    path.parent.mkdir(parents=True, exist_ok=True)
    real = Path(os.path.realpath(path))
    lock = FileLock(real.with_name(f".{real.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another run that writes to {path}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _stamp(photo: str) -> str:
    status = os.stat(photo)
    return short_digest((status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _end_last_line(file: Any) -> None:
    """A last row that a kill cut short is removed, and a whole one gets its line end."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - (1 << 20), 0))
    if last := file.read().rpartition(b"\n")[2]:
        try:
            json.loads(last)
            file.write(b"\n")
        except ValueError:
            file.truncate(size - len(last))
