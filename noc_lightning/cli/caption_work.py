"""The captioning that a run of `lightning caption` has to do. No model is loaded unless a photo needs it."""

import argparse
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from noc_lightning.captioning.batches import Job
from noc_lightning.cli.photo_files import name_skipped, say_what_was_taught
from noc_lightning.cli.recipes import MODEL, Flags
from noc_lightning.cli.team import Team
from noc_lightning.cli.worker import Done, Worker
from noc_lightning.core import InputError, a_few, progress, warn
from noc_lightning.files.digests import short_digest
from noc_lightning.names.requests import Requests
from noc_lightning.names.verdicts import verdicts_in
from noc_lightning.outputs.library import Library
from noc_lightning.outputs.record import Entry, Record
from noc_lightning.outputs.review import picture_key
from noc_lightning.photos.detections import GivenDetections
from noc_lightning.photos.siblings import Siblings
from noc_lightning.photos.tags import Tag, read_tags
from noc_lightning.text.catalog import COCO_CLASSES


class Work:
    """Making one reads what the user has said about each photo.

    Args:
        texts: By file, its captions to revise.
    """

    def __init__(
        self,
        options: argparse.Namespace,
        requests: Requests,
        flags: Flags,
        record: Record,
        entries: Sequence[Entry],
        texts: Mapping[str, list[str]],
        team: Team,
    ) -> None:
        self.options, self.requests, self.flags, self.record = options, requests, flags, record
        self.worker, self.team, self._siblings = Worker(options, requests, flags.of_drafts), team, Siblings()
        known = (
            self._read_detections(options.detections, [entry.file for entry in entries]) if options.detections else {}
        )
        (shows, shows_not), self.jobs = verdicts_in(requests.wanted), dict[Entry, Job]()
        for entry in entries:
            tags = self._tags_of(entry) + [Tag(name, "taught") for name in shows.get(entry.content, ())]
            own = known.get(entry.file), texts.get(entry.file, ()), tags, shows_not.get(entry.content, ())
            self.jobs[entry] = Job(entry.file, *own)

    def recipes(self) -> dict[Entry, str]:
        flags = short_digest(self.flags.digests)
        return {entry: flags + short_digest([self.given(entry), job.tags]) for entry, job in self.jobs.items()}

    def given(self, entry: Entry) -> str:
        """A digest of a photo's detections and its texts to revise."""
        job = self.jobs[entry]
        return short_digest((job.known and job.known.as_bytes(), job.texts or None))

    def taught(self) -> list[str]:
        """What each object that has examples is taken for."""
        return self.record.note("taught", self.flags.digests) or []

    def caption(self, library: Library, skipped: list[InputError]) -> Generator[Entry, None, None]:
        """Put each batch into the record, and yield its last entry. An unreadable photo is added to `skipped`."""
        left = {entry.file: entry for entry in library.entries if entry not in library.captions}
        while left and (error := self._error_of(first := next(iter(left.values())))):
            name_skipped([error])  # so that a broken file alone loads no model
            skipped.append(error)
            del left[first.file]
        if not left:
            return

        self.worker.has_new_photos = not all(self.record.pixels(entry.content) for entry in left.values())
        taught = self.team.prepare(self.worker, [self.jobs[entry] for entry in left.values()])
        say_what_was_taught(taught)
        with self.record.turn():
            self.record.put_note("taught", self.flags.digests, value=taught)

        # Captions on the terminal show the progress themselves, and a bar would cut into them.
        is_watched = not self.options.output and sys.stdout.isatty()
        with progress(len(left), unit="photo", shown=not is_watched) as bar, closing(self.team.batches()) as batches:
            for batch in batches:
                errors, done = (
                    [one for one in batch if isinstance(one, InputError)],
                    [one for one in batch if isinstance(one, Done)],
                )
                name_skipped(errors)
                skipped += errors
                with self.record.turn():
                    for file, captions, picture in done:
                        library.add(left[file], captions)
                        self.worker.memory.put(picture_key(left[file]), picture)
                bar.update(len(batch))
                if done:
                    yield left[done[-1].file]

    def _error_of(self, entry: Entry) -> InputError | None:
        try:
            self.jobs[entry].load()
        except InputError as error:
            return error
        return None

    def _tags_of(self, entry: Entry) -> list[Tag]:
        return read_tags(entry.place, self._siblings) if self.requests.reads_tags else []

    def _read_detections(self, path: Path, photos: list[str]) -> dict[str, GivenDetections]:
        """A `category_id` is one of the training data's, unless the file lists its own."""
        from noc_lightning.data import records
        from noc_lightning.data.formats.detections import DetectionsFile

        classes, stated_ids = self._classes() if self.options.ckpt_path else ([], None)
        is_guess = stated_ids is None and not set(classes) <= set(COCO_CLASSES.values())
        category_ids = dict(stated_ids or enumerate(classes, 1)) if stated_ids or is_guess else COCO_CLASSES
        given = DetectionsFile(path, category_ids)
        if is_guess and given.category_ids is category_ids and path.suffix.lower() == ".json":
            warn(
                f"This checkpoint is too old to know its category ids, so 1, 2, ... are taken for {a_few(classes)} "
                f"Unless that is right, list `categories` in {path}, or give each row a `name`."
            )
        given.check_covers(records.Records.of(records.Record(photo, photo) for photo in photos), "given")
        return {photo: given(records.Record(photo, photo)) for photo in photos}

    def _classes(self) -> tuple[list[str], list[tuple[int, str]] | None]:
        """A checkpoint's, and their ids. They are noted, so that a rerun need not load it."""
        key = "classes", self.flags.digests[MODEL]
        if self.record.note(*key) is None:
            drafter = self.worker.captioner.drafter
            ids = drafter.category_ids and list(drafter.category_ids.items())
            with self.record.turn():
                self.record.put_note(*key, value=[list(drafter.classes or ()), ids])
        return self.record.note(*key)
