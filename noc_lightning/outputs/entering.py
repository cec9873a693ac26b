"""Which of the record's photos a file is. A photo is known by its content, so it may move or get a new name."""

import os
from collections.abc import Sequence
from contextlib import suppress

from noc_lightning.core import InputError, PhotoError, slow_work
from noc_lightning.outputs.record import Entry, Record
from noc_lightning.photos.folders import place_of


def enter(record: Record, files: Sequence[str], purpose: str) -> tuple[list[Entry], list[InputError]]:
    """The files' entries in their order, and the errors of those that cannot be read.

    Args:
        purpose: What kind of text is written. A correction holds only for its own kind.
    """
    photos, errors = [], list[InputError]()
    for file in slow_work(files, len(files), "Reading", "photo"):
        try:
            photos.append(Entry(0, file, place_of(file), record.content_of(file)))
        except OSError as error:
            errors.append(PhotoError(file, f"cannot be read ({error.strerror})."))

    with record.turn():
        # 1. Most are where they were.
        at_place = "SELECT id, content FROM photos WHERE place=? AND purpose=?"
        ids: dict[Entry, int] = {}
        for photo in photos:
            for number, content in record.query(at_place, os.fsencode(photo.place), purpose):
                ids |= {photo: number} if content == photo.content else {}
        new, taken = [photo for photo in photos if photo not in ids], set(ids.values())

        # 2. One has moved if its content has gone from where it was.
        for photo in new:
            if (number := _moved_from(record, photo, purpose, taken)) is not None:
                ids[photo] = number
                taken.add(number)
                record.query(
                    "UPDATE photos SET place=NULL WHERE place=? AND purpose=?", os.fsencode(photo.place), purpose
                )
                record.query("UPDATE photos SET place=? WHERE id=?", os.fsencode(photo.place), number)

        # 3. The others are new, or have been changed in their place.
        upsert = (
            "INSERT INTO photos VALUES (NULL, ?, ?, ?) ON CONFLICT DO UPDATE SET content=excluded.content RETURNING id"
        )
        for photo in (photo for photo in new if photo not in ids):
            ((ids[photo],),) = record.query(upsert, purpose, os.fsencode(photo.place), photo.content)

        entries = [photo._replace(id=ids[photo]) for photo in photos]
        for entry in entries:
            _inherit(record, entry, purpose)
    return entries, errors


def _moved_from(record: Record, photo: Entry, purpose: str, taken: set[int]) -> int | None:
    """Of several copies, the one that has kept its name."""
    name = os.fsencode(os.path.basename(photo.place))
    copies = record.query("SELECT id, place FROM photos WHERE content=? AND purpose=?", photo.content, purpose)
    for number, place in sorted(copies, key=lambda copy: os.path.basename(copy[1] or b"") != name):
        if number not in taken and not _holds(record, place, photo.content):
            return number
    return None


def _inherit(record: Record, entry: Entry, purpose: str) -> None:
    """A photo that was copied first and deleted later has moved too, and its corrections follow it."""
    owners = """SELECT DISTINCT photo, place FROM corrections JOIN photos ON photo=photos.id
        WHERE corrections.content=? AND is_current AND purpose=? AND photo!=?"""
    for number, place in record.query(owners, entry.content, purpose, entry.id):
        if not record.corrections(entry.id) and not _holds(record, place, entry.content):
            for correction in record.corrections(number):
                if correction.content == entry.content:
                    record.add_correction(entry, correction)


def _holds(record: Record, place: bytes | None, content: str) -> bool:
    with suppress(OSError):
        return place is not None and record.content_of(os.fsdecode(place)) == content
    return False
