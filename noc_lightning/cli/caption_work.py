"""The captioning that a run of `lightning caption` has to do. No model is loaded unless a photo needs it."""

import argparse
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noc_lightning import __version__
from noc_lightning.captioning.batches import Job
from noc_lightning.captioning.card import thumbnail
from noc_lightning.cli.photo_files import name_skipped, say_what_was_taught, skipping_errors
from noc_lightning.cli.process import collecting_seldom, keep_few_kernels
from noc_lightning.cli.recipes import MODEL, Flags
from noc_lightning.core import DEFAULT_MODEL, InputError, a_few, say, warn
from noc_lightning.files.digests import short_digest
from noc_lightning.files.memory import Memory
from noc_lightning.names.requests import Requests
from noc_lightning.names.verdicts import verdicts_in
from noc_lightning.outputs.library import Library
from noc_lightning.outputs.record import Captions, Entry, Record
from noc_lightning.outputs.review import picture_key
from noc_lightning.photos.detections import GivenDetections
from noc_lightning.photos.loading import pixel_digest
from noc_lightning.photos.siblings import Siblings
from noc_lightning.photos.tags import Tag, read_tags
from noc_lightning.text.catalog import COCO_CLASSES

if TYPE_CHECKING:
    from noc_lightning.captioner import Captioner
    from noc_lightning.captioning.result import Result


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
    ) -> None:
        self.options, self.requests, self.flags, self.record = options, requests, flags, record
        self.memory, self._siblings = Memory(is_read=not options.overwrite), Siblings()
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

        captioner, jobs = self.captioner, [self.jobs[entry] for entry in left.values()]
        with collecting_seldom():
            if not all(map(self.record.pixels, left.values())):
                captioner.drafter.fetch()
            names = captioner.object_finder.prepare(*self.requests[:2], will_look=not self.options.detections)
        say_what_was_taught(names)
        with self.record.turn():
            self.record.put_note("taught", self.flags.digests, value=names.taught)

        # Captions on the terminal show the progress themselves, and a bar would cut into them.
        is_watched = not self.options.output and sys.stdout.isatty()
        with closing(captioner.stream(jobs, names, return_errors=True, show_progress=not is_watched)) as batches:
            for results in skipping_errors(batches, skipped):
                with self.record.turn():
                    for file, own in groupby(results, lambda result: result.file or ""):
                        library.add(left[file], self._captions(left[file], list(own)))
                yield left[results[-1].file or ""]

    @cached_property
    def captioner(self) -> "Captioner":
        with collecting_seldom():
            from noc_lightning.captioner import Captioner
            from noc_lightning.drafting.kept import KeptDrafts
            from noc_lightning.drafting.pretrained import PretrainedDrafter, pretrained_drafter

            keep_few_kernels()
            options = self.options
            looking = _given(options, "finder", "detector", "matcher", "threshold", "batch_size")
            drafting = _given(options, "beam_size", "device", "precision")
            if options.ckpt_path:
                loading = {"explain": bool(options.report), "trust_classes": options.trust_classes}
                captioner = Captioner.load(options.ckpt_path, **loading, **looking, **drafting)
            else:
                say(f"Loading {options.model or DEFAULT_MODEL}")
                drafter = pretrained_drafter(
                    options.model, trust_remote_code=options.trust_remote_code, prompt=options.prompt, **drafting
                )
                captioner = Captioner(drafter, **looking)
        captioner.object_finder.keep_in(self.memory)
        if isinstance(captioner.drafter, PretrainedDrafter):
            captioner.drafter = KeptDrafts(captioner.drafter, self.memory, [__version__, *self.flags.of_drafts])
        return captioner

    def _captions(self, entry: Entry, results: list["Result"]) -> Captions:
        assert results[0].photo is not None
        self.memory.put(picture_key(entry), thumbnail(results[0].photo))
        rows = [{key: value for key, value in result.row().items() if key != "file"} for result in results]
        return Captions(rows, [vars(result.card()) for result in results], pixel_digest(results[0].photo)[:16])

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
            drafter = self.captioner.drafter
            ids = drafter.category_ids and list(drafter.category_ids.items())
            with self.record.turn():
                self.record.put_note(*key, value=[list(drafter.classes or ()), ids])
        return self.record.note(*key)


def _given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}
