"""An `--output` file, which a run adds to and a person may edit.

Each row's `made` is its mark:

    version    of this entry
    path       the photo, relative to the file's folder, so that a rerun may start anywhere
    photo      a digest of its content
    recipe     a digest of all else that the caption was made from, or "person"
    caption    a digest of the caption as we wrote it
"""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path

from filelock import FileLock

from noc_lightning.core import FormatError, say
from noc_lightning.files.atomic import naming_failures, replacing
from noc_lightning.files.digests import stamp_of
from noc_lightning.files.text import read_text
from noc_lightning.outputs.record import Entry
from noc_lightning.outputs.rows import PERSON, Held, Row, Rows, text_digest, texts_of
from noc_lightning.outputs.table_formats import FORMATS, VERSION, Csv, Json, JsonLines, Stored
from noc_lightning.photos.folders import place_of
from noc_lightning.photos.matching import match_rows

Key = tuple[str, str | None]
"""The rows of one photo have one place, and one content if they are marked."""


class Table:
    """Making one reads the file, and refuses it if it is not ours."""

    stamp: str | None
    _format: Json | Csv
    _groups: dict[Key, list[Stored]]
    _keys: dict[int, Key]
    _loses_earlier: bool

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in FORMATS:
            raise FormatError(path, "must end in .json or .jsonl or .csv.")
        self.path, self.output = path, os.path.realpath(path)
        self._folder = os.path.dirname(self.output)
        self._entries: Sequence[Entry] = ()
        self._read()

    def follow(self, entries: Sequence[Entry]) -> None:
        """Read the file again if someone has changed it, and find these photos' rows."""
        is_changed = stamp_of(self.path) != self.stamp
        if is_changed:
            self._read()
        if is_changed or entries is not self._entries:
            self._entries, self._keys = entries, self._matched(entries)

    def rows(self, entry: Entry) -> Rows:
        rows = [self._format.row_of(stored) for stored in self._stored(entry)]
        if rows and rows[-1].get("made", {}).get("version") == 1:  # killed while it redid a photo, 0.2 left both rows
            return [row for row in rows if row.get("made") == rows[-1]["made"]]
        return rows

    def held(self, entry: Entry) -> Held | None:
        if not (rows := self.rows(entry)):
            return None
        if not any(map(_is_marked, rows)):
            return Held(texts_of(rows), "earlier" if all("objects" in row for row in rows) else "unknown")
        marks = [row["made"] for row in rows if _is_marked(row)]
        return Held.of_marked(texts_of(rows), [mark["caption"] for mark in marks], marks[0]["recipe"] == PERSON)

    def put(self, entry: Entry, rows: Rows, recipe: str) -> None:
        """In the place of the photo's former rows, or else at the end. `save` writes them."""
        path, before, held = entry.place, self.rows(entry), self.held(entry)
        with suppress(ValueError):  # on another drive
            path = Path(os.path.relpath(path, self._folder)).as_posix()
        has_moved = not before or before[0].get("made", {}).get("path") != path
        updated = []
        for row, stored in zip_longest(rows, self._stored(entry)[: len(rows)], fillvalue=Stored()):
            made = {"version": VERSION, "path": path, "photo": entry.content, "recipe": row.get("by", recipe)}
            marked = row | {"made": made | {"caption": text_digest([row["caption"]])}}
            updated.append(
                self._format.updated(stored, {"file": entry.file if has_moved else before[0]["file"]} | marked)
            )
        if updated != self._stored(entry):
            self._loses_earlier |= bool(held and held.author == "earlier" and held.texts != texts_of(rows))
            self._groups[self._keys.setdefault(entry.id, (f"\0{entry.id}", None))], self._is_changed = updated, True

    def save(self) -> bool:
        """False if someone has changed the file since it was read. Nothing is written then."""
        if not self._is_changed:
            return True
        content = self._format.content(list(chain.from_iterable(self._groups.values())))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(Path(self._folder, f".{os.path.basename(self.output)}.lock")):
            former = self.path.read_bytes() if self.path.exists() else b""
            if stamp_of(self.path) != self.stamp:
                return False
            self._keep_a_copy()
            if isinstance(self._format, JsonLines) and content.startswith(former):  # a reader may follow it as it grows
                with naming_failures(self.path), self.path.open("ab", buffering=0) as file:
                    rest = content[len(former) :]
                    while rest:
                        rest = rest[file.write(rest) :]
                    os.fsync(file.fileno())
            elif content != former:
                with replacing(self.path) as draft:
                    draft.write_bytes(content)
            self.stamp, self._is_changed = stamp_of(self.path), False
        return True

    def _read(self) -> None:
        self.stamp, self._format = stamp_of(self.path), FORMATS[self.path.suffix.lower()](self.path)
        self._is_changed = self._loses_earlier = False
        self._groups, self._keys = {}, {}
        text = read_text(self.path) if self.stamp else ""
        for stored in self._format.read(text) if text.strip() else ():
            self._groups.setdefault(self._key_of(self._format.row_of(stored)), []).append(stored)

    def _key_of(self, row: Row) -> Key:
        if made := row.get("made"):
            if made["version"] > VERSION:
                raise FormatError(self.path, "is from a later release. Upgrade noc-lightning.")
            return os.path.normpath(os.path.join(self._folder, made["path"])), made["photo"]
        # Its path is relative to wherever its run started, which is most often here or beside the file.
        there = filter(os.path.lexists, [row["file"], os.path.join(self._folder, row["file"])])
        return next(map(place_of, there), row["file"]), None

    def _matched(self, entries: Sequence[Entry]) -> dict[int, Key]:
        # 1. By place and content.
        keys: dict[int, Key] = {
            one.id: (one.place, one.content) for one in entries if (one.place, one.content) in self._groups
        }
        places, taken = {entry.place for entry in entries}, set(keys.values())

        # 2. By content, if that has gone from its place.
        by_content, by_place = defaultdict[str | None, list[Key]](list), defaultdict[str, list[Key]](list)
        for key in (key for key in self._groups if key not in taken):
            by_place[key[0]].append(key)
            if key[0] in places or not os.path.lexists(key[0]):
                by_content[key[1]].append(key)
        for entry in entries:
            if entry.id not in keys and (moved := by_content[entry.content]):
                keys[entry.id] = min(moved, key=lambda key: os.path.basename(key[0]) != os.path.basename(entry.place))
                moved.remove(keys[entry.id])
                by_place[keys[entry.id][0]].remove(keys[entry.id])

        # 3. By place, where the photo has changed or the row has no mark.
        keys |= {one.id: by_place[one.place][-1] for one in entries if one.id not in keys and by_place[one.place]}

        # 4. A row with no mark whose photo has moved is taken only if it fits just one.
        left = {entry.file: entry.id for entry in entries if entry.id not in keys}
        lost = [place for place, _ in by_content[None] if place not in places]
        with suppress(FormatError):
            keys |= {left[file]: (row, None) for row, file in match_rows(lost, left if lost else (), self.path).items()}
        return keys

    def _stored(self, entry: Entry) -> list[Stored]:
        return self._groups[self._keys[entry.id]] if entry.id in self._keys else []

    def _keep_a_copy(self) -> None:
        """An earlier release's rows do not say whether a person has edited them."""
        if self._loses_earlier and not (copy := self.path.with_stem(f"{self.path.stem}.earlier")).exists():
            shutil.copyfile(self.path, copy)
            say(f"The former captions of {self.path} are kept in {copy}")


def _is_marked(row: Row) -> bool:
    return row.get("made", {}).get("version") == VERSION
