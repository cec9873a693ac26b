"""Bringing the record and the outputs to agree: take the people's edits, and then write.

Edits are read from every output that the record knows for a photo, and written to those of this run.
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from noc_lightning.core import FormatError, InputError, warn
from noc_lightning.files.atomic import write_text
from noc_lightning.files.digests import short_digest, stamp_of
from noc_lightning.outputs.earlier import Receipts
from noc_lightning.outputs.edits import is_edit, take_edit
from noc_lightning.outputs.library import Library
from noc_lightning.outputs.record import Entry, Seen
from noc_lightning.outputs.rows import Held, Rows, text_digest, texts_of
from noc_lightning.outputs.sidecars import SIDECARS, SidecarNames, TextSidecar
from noc_lightning.outputs.table import Table
from noc_lightning.outputs.xmp import DESCRIPTION, XmpSidecar


class _Write(NamedTuple):
    """What an output will hold for a photo, and a sidecar's new content if it needs any."""

    entry: Entry
    seen: Seen
    content: str | None = None


class Agreement:
    """For one run.

    Attributes:
        edits: How many were taken from each output.
        faults: Of the sidecars that cannot be read and were left alone, by their paths.
        described: The sidecars whose description is their owner's.
    """

    def __init__(self, library: Library, table: Table | None, sidecars: SidecarNames | None) -> None:
        self.library, self.record, self.table, self.sidecars = library, library.record, table, sidecars
        self.edits, self.faults, self.described = Counter[str](), dict[str, InputError](), set[str]()
        self._other_tables, self._receipts = dict[str, Table | None](), Receipts()
        self._stamps: dict[str, str | None] = {}
        if sidecars and sidecars.kind == "txt":
            for entry in library.entries:
                sidecars.check_owner(entry.place, self.record.seen(entry))

    def reach(self, entries: Sequence[Entry]) -> None:
        """For some entries that are done. It begins again if someone saves an output meanwhile."""
        is_reached = not entries
        while not is_reached:
            with self.record.turn():
                # 1. Take the edits.
                if self.table:
                    self.table.follow(self.library.entries)
                for entry in entries:
                    self._take_edits(entry)

                # 2. Note what is about to be written, so that after a kill it is not taken for a person's text.
                in_table = [write for entry in entries for write in self._plan_table(entry)]
                in_sidecars = [write for entry in entries for write in self._plan_sidecars(entry)]
                self.record.commit()

                # 3. Write it.
                is_reached = self._write_table(in_table) and all(map(self._write_sidecar, in_sidecars))

    def _take_edits(self, entry: Entry) -> None:
        seen, found = self.record.seen(entry), list[tuple[Held, Seen]]()
        own = [*([self.table.output] if self.table else []), *(self.sidecars.of(entry.place) if self.sidecars else ())]
        for output in dict.fromkeys([*own, *seen]):
            before = seen.get(output) or _moved_along(output, entry, seen)
            self._stamps[output] = stamp = stamp_of(output)
            if stamp not in (None, before.stamp) and (held := self._read(entry, before, output in own)):
                found.append((held, before))
                self.record.put_seen(entry, Seen(output, before.place, [text_digest(held.texts)], stamp))
        if not found:
            return

        # Copies of an old correction come first, so that an edit can replace the one that it was made from.
        ours = self.library.ours(entry) + [text_digest(held.texts) for held, _ in found if held.author == "captioner"]
        for held, before in sorted(found, key=lambda pair: pair[0].author != "person"):
            if is_edit(held, before.digests, self.record.corrections(entry.id), ours):
                base = held.base if held.author == "edit" else "".join(before.digests[-1:]).partition("+")[0]
                take_edit(self.record, entry, held.texts, before.output, base, self.library.captions[entry].pixels)
                self.edits[before.output] += 1

    def _read(self, entry: Entry, before: Seen, is_own: bool) -> Held | None:
        if Path(before.output).suffix.lower() not in SIDECARS:
            table = self.table if is_own else self._other_table(before.output)
            return table.held(entry) if table else None
        if not is_own and before.place != entry.place and os.path.lexists(before.place):
            return None  # it is another photo's now
        try:
            held = self._sidecar(before, entry.place).held(texts_of(self.library.rows(entry, before.digests)))
        except FormatError as error:
            self.faults[before.output] = error
            return None
        if held and text_digest(held.texts) in self.record.seen_for_others(entry, before.output):
            return held._replace(author="captioner")
        return held

    def _plan_table(self, entry: Entry) -> Iterator[_Write]:
        if table := self.table:
            before = self.record.seen(entry).get(table.output, Seen(table.output, entry.place, []))
            rows = self.library.rows(entry, before.digests)
            if entry not in self.library.earlier or "by" in rows[0]:
                table.put(entry, rows, self.library.recipes[entry])
            if before.digests != [text_digest(texts_of(rows))]:
                yield _Write(entry, self._expect(entry, before, rows))

    def _plan_sidecars(self, entry: Entry) -> Iterator[_Write]:
        if self.sidecars is None:
            return
        for path, photo in self.sidecars.of(entry.place).items():
            before = self.record.seen(entry).get(path, Seen(path, entry.place, []))
            rows = self.library.rows(entry, before.digests)
            is_as_wanted = (before.place, before.stamp, before.shown) == (
                entry.place,
                self._stamps[path],
                short_digest(rows),
            )
            if is_as_wanted or path in self.faults:
                continue
            try:
                content = (sidecar := self._sidecar(before, photo)).content(rows, self.sidecars.is_alt_text)
            except FormatError as error:
                self.faults[path] = error
                continue
            if isinstance(sidecar, XmpSidecar) and sidecar.field != DESCRIPTION:
                self.described.add(path)
            yield _Write(entry, self._expect(entry, before, rows), content)

    def _expect(self, entry: Entry, before: Seen, rows: Rows) -> Seen:
        """Until the write is done, the output may hold its old text or the new one. Returns what it will hold then."""
        digest = text_digest(texts_of(rows))
        self.record.put_seen(entry, Seen(before.output, entry.place, [digest, *before.digests]))
        return Seen(before.output, entry.place, [digest], None, short_digest(rows))

    def _write_table(self, writes: Sequence[_Write]) -> bool:
        if table := self.table:
            former = table.stamp
            if not table.save():
                return False
            if table.stamp != former:
                self.record.restamp(table.output, former, table.stamp)
            for entry, seen, _ in writes:
                self.record.put_seen(entry, seen._replace(stamp=table.stamp))
        return True

    def _write_sidecar(self, write: _Write) -> bool:
        entry, seen, content = write
        if stamp_of(seen.output) != self._stamps[seen.output]:
            return False
        if content is not None:
            write_text(seen.output, content)
        self.record.put_seen(entry, seen._replace(stamp=stamp_of(seen.output)))
        self.record.forget_for_others(entry, seen.output)
        return True

    def _sidecar(self, before: Seen, photo: str) -> TextSidecar | XmpSidecar:
        path = before.output
        is_of_release_2 = os.path.isfile(path) and self._receipts.covers(path)
        return SIDECARS[Path(path).suffix.lower()](path, photo, before.digests, is_of_release_2)

    def _other_table(self, output: str) -> Table | None:
        try:
            if output not in self._other_tables:
                self._other_tables[output] = Table(Path(output))
            if table := self._other_tables[output]:
                table.follow(self.library.entries)
        except InputError as error:
            warn(f"An output of another run is not searched for corrections. {error}")
            self._other_tables[output] = None
        return self._other_tables[output]


def _moved_along(output: str, entry: Entry, seen: Mapping[str, Seen]) -> Seen:
    """For an output that is new to the record: what the sidecars of its kind held where the photo was before."""
    suffix = Path(output).suffix.lower()
    former = [one for one in seen.values() if one.place != entry.place and one.output.lower().endswith(suffix)]
    return Seen(output, entry.place, [digest for one in former for digest in one.digests] if suffix in SIDECARS else [])
