"""The one record of what is done and what a person has written. It is an SQLite file in the cache folder.

    files        a file's content, by its stamp, which spares reading it again
    photos       each photo's place and content. It keeps its id when it moves.
    captions     what the captioner made of some content, for each recipe: the model, the names and the flags
    corrections  every text that a person has written for a photo
    seen         what each output held for a photo when we last read or wrote it
    notes        small things that spare loading a model

Paths are stored as bytes, and lists as JSON.
"""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from noc_lightning.core import FormatError, cache_folder, warn
from noc_lightning.files.digests import file_digest, stamp_of
from noc_lightning.files.text import PathLike
from noc_lightning.outputs.rows import Rows

VERSION = 1
_TABLES = """
    CREATE TABLE IF NOT EXISTS files (place PRIMARY KEY, stamp, content);
    CREATE TABLE IF NOT EXISTS photos (id INTEGER PRIMARY KEY, purpose, place, content, UNIQUE (place, purpose));
    CREATE INDEX IF NOT EXISTS photos_by_content ON photos (content);
    CREATE TABLE IF NOT EXISTS captions (content, recipe, rows, cards, pixels, PRIMARY KEY (content, recipe));
    CREATE TABLE IF NOT EXISTS corrections (
        id INTEGER PRIMARY KEY, photo, texts, output, base, content, pixels, is_current
    );
    CREATE INDEX IF NOT EXISTS corrections_by_photo ON corrections (photo);
    CREATE INDEX IF NOT EXISTS corrections_by_content ON corrections (content);
    CREATE TABLE IF NOT EXISTS seen (photo, output, place, digests, stamp, shown, PRIMARY KEY (output, photo));
    CREATE INDEX IF NOT EXISTS seen_by_photo ON seen (photo);
    CREATE TABLE IF NOT EXISTS notes (key PRIMARY KEY, value);
"""


class Entry(NamedTuple):
    """A photo of this run. `file` is its path as it was given, and `place` its real one."""

    id: int
    file: str
    place: str
    content: str


class Captions(NamedTuple):
    """The captioner's, for one photo. There are several only where several texts were revised.

    Attributes:
        cards: For each row, what a report shows beside it. There are none for rows that were read from a table.
        pixels: A digest of the photo's `small_copy`, which stays when only its metadata changes.
    """

    rows: Rows
    cards: Sequence[dict[str, Any]] = ()
    pixels: str | None = None


class Correction(NamedTuple):
    """A person's text.

    Attributes:
        output: Where it was written.
        base: A digest of the caption that it replaced there.
        content: Of the photo at that time. So is `pixels`.
        is_current: No later one has replaced it.
    """

    texts: list[str]
    output: str
    base: str
    content: str
    pixels: str | None
    is_current: bool = True
    id: int | None = None


class Seen(NamedTuple):
    """What one output held for one photo.

    Attributes:
        place: The photo's, at that time.
        digests: Of the text. While a new text is being written, that one counts too.
        stamp: The output's.
        shown: A digest of all that we last put there.
    """

    output: str
    place: str
    digests: list[str]
    stamp: str | None = None
    shown: str | None = None


def record_path() -> Path:
    return cache_folder() / "record.sqlite"


class Record:
    """Any number of runs may share it. Changes are made inside `turn`."""

    def __init__(self) -> None:
        self.path = record_path()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.path.with_suffix(".lock"))
        self._hashed: dict[bytes, tuple[str | None, str]] = {}
        with self._lock:
            try:
                self._open()
            except sqlite3.OperationalError as error:
                raise OSError(f"{self.path}: {error}") from error
            except sqlite3.DatabaseError:
                self.close()
                warn(f"{self.path} is damaged, and is begun anew. Corrections are read back from the outputs.")
                self.path.replace(self.path.with_suffix(".damaged"))
                self._open()

    def _open(self) -> None:
        os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))  # captions of private photos are private too
        self._database = sqlite3.connect(self.path, timeout=600)
        ((version,),) = self.query("PRAGMA user_version")
        if version > VERSION:
            raise FormatError(self.path, "is from a later release. Upgrade noc-lightning.")
        if version < VERSION:
            self._database.executescript(f"BEGIN; {_TABLES} PRAGMA user_version = {VERSION}; COMMIT;")
        elif self.query("PRAGMA quick_check(1)") != [("ok",)]:
            raise sqlite3.DatabaseError

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """No other run changes the record or its outputs meanwhile. What is not committed by a failure is undone."""
        try:
            with self._lock, self._database:
                for place, (stamp, content) in self._hashed.items():
                    self.query("REPLACE INTO files VALUES (?, ?, ?)", place, stamp, content)
                self._hashed.clear()
                yield
        except sqlite3.OperationalError as error:  # such as a full disk
            raise OSError(f"{self.path}: {error}") from error

    def commit(self) -> None:
        self._database.commit()

    def query(self, statement: str, *values: object) -> list[Any]:
        return self._database.execute(statement, values).fetchall()

    def content_of(self, file: PathLike) -> str:
        """A digest of a file, which is read only if it is new or has changed."""
        place, stamp = os.fsencode(os.path.abspath(file)), stamp_of(file)
        for known, content in [
            self._hashed.get(place, (None, "")),
            *self.query("SELECT stamp, content FROM files WHERE place=?", place),
        ]:
            if stamp and known == stamp:
                return content
        self._hashed[place] = stamp, file_digest(file)
        return self._hashed[place][1]

    def captions(self, entry: Entry, recipe: str) -> Captions | None:
        found = self.query(
            "SELECT rows, cards, pixels FROM captions WHERE content=? AND recipe=?", entry.content, recipe
        )
        return next((Captions(json.loads(rows), json.loads(cards), pixels) for rows, cards, pixels in found), None)

    def all_rows(self, entry: Entry) -> list[Rows]:
        """With any recipe."""
        return [json.loads(rows) for (rows,) in self.query("SELECT rows FROM captions WHERE content=?", entry.content)]

    def pixels(self, content: str) -> str | None:
        return self.query("SELECT max(pixels) FROM captions WHERE content=?", content)[0][0]

    def put_captions(self, entry: Entry, recipe: str, captions: Captions) -> None:
        values = entry.content, recipe, json.dumps(captions.rows), json.dumps(captions.cards), captions.pixels
        self.query("REPLACE INTO captions VALUES (?, ?, ?, ?, ?)", *values)

    def corrections(self, photo: int) -> list[Correction]:
        """The oldest first."""
        columns = "texts, output, base, content, pixels, is_current, id"
        found = self.query(f"SELECT {columns} FROM corrections WHERE photo=? ORDER BY id", photo)
        return [Correction(json.loads(texts), os.fsdecode(output), *rest) for texts, output, *rest in found]

    def add_correction(self, entry: Entry, new: Correction, replaced: Sequence[Correction] = ()) -> None:
        for old in replaced:
            self.query("UPDATE corrections SET is_current=0 WHERE id=?", old.id)
        values = entry.id, json.dumps(new.texts), os.fsencode(new.output), *new[2:-1]
        self.query("INSERT INTO corrections VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *values)

    def seen(self, entry: Entry) -> dict[str, Seen]:
        """By output."""
        found = self.query("SELECT output, place, digests, stamp, shown FROM seen WHERE photo=?", entry.id)
        seen = (
            Seen(os.fsdecode(path), os.fsdecode(place), json.loads(texts), *rest) for path, place, texts, *rest in found
        )
        return {one.output: one for one in seen}

    def seen_for_others(self, entry: Entry, sidecar: str) -> list[str]:
        """Digests of what a sidecar held for photos that have since left its name to this one."""
        others = "SELECT digests FROM seen JOIN photos ON photo=id WHERE output=? AND photos.place IS NOT ?"
        found = self.query(others, os.fsencode(sidecar), os.fsencode(entry.place))
        return [digest for (digests,) in found for digest in json.loads(digests)]

    def put_seen(self, entry: Entry, seen: Seen) -> None:
        values = entry.id, os.fsencode(seen.output), os.fsencode(seen.place), json.dumps(seen.digests), *seen[3:]
        self.query("REPLACE INTO seen VALUES (?, ?, ?, ?, ?, ?)", *values)

    def forget_for_others(self, entry: Entry, sidecar: str) -> None:
        self.query("DELETE FROM seen WHERE output=? AND photo!=?", os.fsencode(sidecar), entry.id)

    def restamp(self, table: str, old: str | None, new: str | None) -> None:
        """After we have written it: what was as we had seen it still is."""
        self.query("UPDATE seen SET stamp=? WHERE output=? AND stamp=?", new, os.fsencode(table), old)

    def note(self, *key: object) -> Any:
        return next(
            (json.loads(value) for (value,) in self.query("SELECT value FROM notes WHERE key=?", ascii(key))), None
        )

    def put_note(self, *key: object, value: Any) -> None:
        self.query("REPLACE INTO notes VALUES (?, ?)", ascii(key), json.dumps(value))
