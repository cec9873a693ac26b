"""The report of `lightning caption`, in which a person checks the captions."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from noc_lightning.captioning.card import Card, Verdict, thumbnail
from noc_lightning.core import PhotoError
from noc_lightning.files.memory import Memory
from noc_lightning.files.text import as_text
from noc_lightning.outputs.edits import current_of, is_edit, take_edit
from noc_lightning.outputs.library import Library
from noc_lightning.outputs.record import Entry
from noc_lightning.outputs.report import Shown, write_report
from noc_lightning.outputs.report_files import comment_of
from noc_lightning.outputs.rows import Held, Row
from noc_lightning.photos.loading import load_photo


class Review:
    """A report keeps its photos' corrections in a comment, so that they outlast the record. Making one reads those."""

    def __init__(self, path: Path, library: Library, memory: Memory) -> None:
        self.path, self.library, self.memory = path, library, memory
        self._kept = [kept for kept in comment_of(path).get("corrections", ()) if _is_well_formed(kept)]
        record, photos = library.record, PhotosOfReport(library.entries)
        self._labels = photos.labels
        with record.turn():
            for kept in self._kept:
                entry, held = photos.find(kept["photo"], kept["file"]), Held(kept["texts"], "person")
                if entry and is_edit(held, (), record.corrections(entry.id), ()):
                    take_edit(record, entry, held.texts, os.fspath(path), "", None)
        self._kept = [kept for kept in self._kept if not photos.find(kept["photo"], kept["file"])]

    def write(self, taught: Sequence[str], teachable: Sequence[str]) -> None:
        """The least confident first. A caption that was never checked counts as doubtful."""
        shown, kept, record = [], list(self._kept), self.library.record
        for entry in self.library.entries:
            about = {"photo": entry.content, "file": self._labels[entry]}
            kept += [about | {"texts": one.texts} for one in current_of(record.corrections(entry.id))]
            for number, row in enumerate(self.library.rows(entry) if entry in self.library.captions else ()):
                data = about | {"number": number, "was": row["caption"]}
                shown.append(Shown(self._card(entry, number, row), partial(self._picture, entry), entry.content, data))
        shown.sort(key=lambda one: one.card.confidence or 0)
        write_report(self.path, "Captions", shown, taught, teachable, kept, record.note("last taken") or ())

    def _card(self, entry: Entry, number: int, row: Row) -> Card:
        stored, names = self.library.captions[entry].cards[number : number + 1], [one["name"] for one in row["objects"]]
        if stored:
            card = Card.from_json(stored[0])
        else:
            doubts = row.get("unsure", ())
            verdicts = [Verdict(f"Perhaps {' or '.join(doubt['names'])}", doubt["score"], []) for doubt in doubts]
            candidates = [*names, *(name for doubt in doubts for name in doubt["names"])]
            card = Card(
                "", row["caption"], names, names, verdicts=verdicts, candidates=candidates, is_unsure=bool(doubts)
            )
        if "by" in row:
            wrote = f"You corrected it. The captioner wrote: {card.text}" if stored else "You wrote it."
            note = "You accepted it." if stored and card.text == row["caption"] else wrote
            card = replace(
                card, names=names, spellings=names, is_unsure=False, note=self.library.doubt_of(entry) or note
            )
        checked = {"confidence": row.get("confidence"), "doubtful": row.get("doubtful", ())}
        return replace(card, file=self._labels[entry], text=row["caption"], **checked)

    def _picture(self, entry: Entry) -> bytes | None:
        if (picture := self.memory.get(picture_key(entry))) is None:
            with suppress(PhotoError):
                self.memory.put(picture_key(entry), picture := thumbnail(load_photo(entry.file)))
        return picture


class PhotosOfReport:
    """The entry that a card stood for, although its photo may have moved since."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._by_content: dict[str, list[Entry]] = {}
        for entry in entries:
            self._by_content.setdefault(entry.content, []).append(entry)
        self.labels = _labels_of(entries)
        self.by_label = {label: entry for entry, label in self.labels.items()}

    def find(self, content: str, label: str) -> Entry | None:
        """Of several copies, the one whose path is most like the label."""
        copies = self._by_content.get(content, [])
        return max(copies, key=lambda entry: SequenceMatcher(None, self.labels[entry], label).ratio(), default=None)


def picture_key(entry: Entry) -> object:
    return "picture", entry.content


def _labels_of(entries: Sequence[Entry]) -> dict[Entry, str]:
    """Paths that tell nothing of the machine. An absolute one loses the folders that all such paths share."""
    paths = {entry: Path(entry.file) for entry in entries}
    outside = {entry: Path(entry.place) for entry, path in paths.items() if path.is_absolute() or ".." in path.parts}
    levels = zip(*(path.parent.parts for path in outside.values()), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    paths |= {entry: Path(*path.parts[max(shared, 1) :]) for entry, path in outside.items()}
    return {entry: as_text(path.as_posix()) for entry, path in paths.items()}


def _is_well_formed(kept: Any) -> bool:
    texts = kept.get("texts") if isinstance(kept, dict) else None
    return isinstance(texts, list) and all(
        isinstance(text, str) for text in (kept.get("photo"), kept.get("file"), *texts)
    )
