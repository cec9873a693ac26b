"""The file that a report's "Save corrections" gives. Its texts go to the record, and its photos to the examples."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from noc_lightning.core import FormatError, PhotoError, a_few, say, warn
from noc_lightning.files import fields
from noc_lightning.files.text import read_json
from noc_lightning.names.object_name import ObjectName
from noc_lightning.names.verdicts import folders_of, teach
from noc_lightning.outputs.edits import current_of, take_edit
from noc_lightning.outputs.record import Entry, Record
from noc_lightning.outputs.review import PhotosOfReport
from noc_lightning.outputs.rows import text_digest, texts_of
from noc_lightning.photos.loading import load_photo, pixel_digest, small_copy

VERSION = 1
_FORMAT = "noc-lightning corrections"


class Checked(NamedTuple):
    """What a reader said of one card.

    Attributes:
        photo: A digest of its content.
        number: Which of the photo's captions.
        time: In milliseconds. What is no later than the last that was taken is old.
        was: The caption that the card showed.
        caption: The reader's, if they accepted or edited it.
    """

    photo: str
    file: str
    number: int
    time: int
    was: str
    caption: str | None
    shows: list[str]
    shows_not: list[str]


def read_corrections(path: Path) -> list[Checked]:
    content = read_json(path)
    if fields.optional(content, "format") != _FORMAT:
        raise FormatError(path, "is not the file that a report's “Save corrections” gives.")
    if fields.number(fields.get(content, "version", path, "the file"), path, "its version") > VERSION:
        raise FormatError(path, "is from a later release. Upgrade noc-lightning.")
    return [_checked(card, path) for card in fields.listed(content.get("photos"), path, "'photos'")]


def bring_back(
    path: Path, cards: Sequence[Checked], record: Record, entries: Sequence[Entry], names: Sequence[ObjectName]
) -> bool:
    """Whether any examples were added. Bringing the same file back twice changes nothing."""
    photos, folders = PhotosOfReport(entries), folders_of(names)
    found = [(card, entry) for card in cards if (entry := _entry_of(card, photos, record))]
    new = [(card, entry) for card, entry in found if card.time > (record.note("taken", entry.id, card.number) or 0)]
    if unknown := {name for card, _ in new for name in (*card.shows, *card.shows_not)} - folders.keys():
        raise FormatError(
            path, f"tells of {a_few(sorted(unknown))}. Give --objects the folder that has their examples."
        )
    if missing := sorted({card.file for card in cards} - {card.file for card, _ in found}):
        warn(f"{path}: {len(missing):,} corrections are for other photos, and need a run on those: {a_few(missing)}")

    with record.turn():
        for card, entry in sorted(new, key=lambda pair: pair[0].time):
            if card.caption is not None:
                _take_caption(record, entry, card.number, card.was, card.caption, path)
            teach(
                entry.file,
                entry.content,
                [folders[name] for name in card.shows],
                [folders[name] for name in card.shows_not],
            )
            record.put_note("taken", entry.id, card.number, value=card.time)
        if new:
            record.put_note("last taken", value=[card.time for card, _ in found])
    texts, verdicts = (
        sum(card.caption is not None for card, _ in new),
        sum(len(card.shows + card.shows_not) for card, _ in new),
    )
    say(f"Took {texts:,} captions and {verdicts:,} examples or counter-examples from {path}")
    return verdicts > 0


def _entry_of(card: Checked, photos: PhotosOfReport, record: Record) -> Entry | None:
    """A library may have written into the photo's file since, and left its picture as it was."""
    if entry := photos.find(card.photo, card.file):
        return entry
    with suppress(PhotoError):
        entry = photos.by_label.get(card.file)
        if entry and pixel_digest(small_copy(load_photo(entry.file))) == record.pixels(card.photo):
            return entry
    return None


def _take_caption(record: Record, entry: Entry, number: int, was: str, caption: str, path: Path) -> None:
    """The photo's other captions stay as the card's neighbours showed them."""
    known = [one.texts for one in current_of(record.corrections(entry.id))] + list(
        map(texts_of, record.all_rows(entry))
    )
    texts = next((texts for texts in known if texts[number : number + 1] == [was]), [was])
    number, pixels = min(number, len(texts) - 1), record.pixels(entry.content)
    take_edit(
        record, entry, [*texts[:number], caption, *texts[number + 1 :]], str(path), text_digest(texts[:1]), pixels
    )


def _checked(card: Any, path: Path) -> Checked:
    photo, file, number, time, was = (fields.get(card, key, path, "a correction") for key in Checked._fields[:5])
    caption = None if card.get("caption") is None else fields.caption(card["caption"], path, file, as_typed=True)
    shows, shows_not = (list(map(str, fields.listed(card.get(key, []), path, key))) for key in Checked._fields[-2:])
    number, time = (abs(int(fields.number(value, path, f"a number of {file}"))) for value in (number, time))
    return Checked(str(photo), str(file), number, time, str(was), caption, shows, shows_not)
