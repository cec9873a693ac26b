"""Everything that `lightning caption` writes: rows, sidecars and the report, and what of them a rerun keeps."""

import argparse
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from noc_lightning.checking.settings import CHECK
from noc_lightning.core import DEFAULT_FINDER, SMALL_MODEL, FormatError, a_few, warn
from noc_lightning.files.outputs import check_output
from noc_lightning.names.object_name import ObjectName
from noc_lightning.outputs.journal import (
    MODEL,
    THE_DEFAULT,
    Journal,
    alone_with,
    file_digest,
    read_journal,
    short_digest,
)
from noc_lightning.outputs.report_files import check_report
from noc_lightning.outputs.rows import IS_OURS, Rows, row_writer
from noc_lightning.outputs.sidecars import Sidecars

if TYPE_CHECKING:
    from noc_lightning.captioning.result import Result


class CaptionOutputs:
    """Making one checks every output, and writes nothing.

    Args:
        rows: How many the whole run gives.
    """

    def __init__(self, options: argparse.Namespace, photos: Sequence[str], rows: int) -> None:
        self.options, self.photos = options, photos
        self._checked, self._doubtful = 0, list[str]()
        self._taught: list[str] = []
        inputs = {"--detections": options.detections, "--revise": options.revise, "--objects": options.objects}
        inputs |= {"--ckpt_path": options.ckpt_path, "a photo": options.photos}
        suffix = options.output.suffix.lower() if options.output else None
        self.is_resumable = suffix == ".jsonl"
        if suffix not in (None, ".jsonl", *IS_OURS):
            raise FormatError(options.output, "must end in .json or .jsonl or .csv.")
        if suffix:
            check_output(options.output, IS_OURS.get(suffix, lambda path: True), inputs)
        if self.is_resumable and options.output.exists():
            read_journal(options.output)  # it names the line that is not ours
        if options.report:
            check_report(options.report, rows, inputs)
        self.sidecars = Sidecars(options.sidecar, photos, inputs) if options.sidecar else None

    @contextmanager
    def open(
        self, asked: Sequence[ObjectName], required: Sequence[ObjectName], given: Callable[[str], object]
    ) -> Iterator[tuple[list[str], Callable[[list["Result"]], None]]]:
        """The photos that are left to do, and a function that takes their results.

        Args:
            given: For a photo, what else than the flags its caption depends on.
        """
        from noc_lightning.captioning.result import Result
        from noc_lightning.outputs.report import ReportWriter

        options, done = self.options, dict[str, Rows]()

        def earlier() -> Iterator[Result]:
            for photo, rows in done.items():  # a row's own path may be relative to another folder
                yield from (Result.from_row(row | {"file": photo}) for row in rows)

        with ExitStack() as stack:
            if self.is_resumable:
                stack.enter_context(alone_with(options.output))
                is_default = not (options.model or options.ckpt_path)
                settings = _settings(options) | _name_settings(asked, required)
                as_once_read = _name_settings(*(list(map(_as_release_2_read, items)) for items in (asked, required)))
                in_version_1 = as_once_read | ({MODEL: short_digest(SMALL_MODEL)} if is_default else {})
                journal = Journal(options.output, settings, lambda photo: short_digest(given(photo)), in_version_1)
                done = journal.finished(self.photos, options.overwrite)
            report = options.report and ReportWriter(options.report, "Captions", self.is_resumable, self._taught)
            if report:
                stack.enter_context(report)
            write_rows = stack.enter_context(journal.writer() if self.is_resumable else row_writer(options.output))
            if report:
                report.carry_on(earlier())
            self._write_sidecars(earlier())
            self._count(earlier())

            def write(results: list[Result]) -> None:
                write_rows([result.row() for result in results])
                self._write_sidecars(results)
                self._count(results)
                for result in results if report else ():
                    report.add(result.card())

            yield [photo for photo in self.photos if photo not in done], write
        if kept := self.sidecars and self.sidecars.kept:
            warn(f"Kept {len(kept):,} sidecars that were written or changed elsewhere: {a_few(kept)}")

    def note_taught(self, taught: Sequence[str]) -> None:
        """What the objects are taken for. The report's pages say it."""
        self._taught += taught

    def summary(self) -> str | None:
        """How many captions are worth a look, and where to see them."""
        if not self._doubtful:
            return f"Captions that are worth a look: none of {self._checked:,}." if self._checked else None
        if self.options.report:
            where = f"They come first on each page of {self.options.report}."
        elif self.options.output:
            where = f"They have a confidence under {CHECK.worth_a_look} in {self.options.output}."
        else:
            where = f"They are those of {a_few(self._doubtful, 5)}\n--report OUT.html shows the words in doubt."
        return f"Captions that are worth a look: {len(self._doubtful):,} of {self._checked:,}. {where}"

    def _count(self, results: Iterable["Result"]) -> None:
        for result in results:
            self._checked += result.confidence is not None
            self._doubtful += [result.file or ""] if result.is_doubtful else []

    def _write_sidecars(self, results: Iterable["Result"]) -> None:
        if self.sidecars:
            for photo, group in groupby(results, lambda result: result.file or ""):
                own = list(group)
                self.sidecars.write(photo, [result.text for result in own], list(own[0].objects))


def _settings(options: argparse.Namespace) -> dict[str, str]:
    """A digest of each flag that shapes a caption and is not at its default, by what it holds and not by its path."""
    model = _content(options.model) if options.model else THE_DEFAULT
    if options.ckpt_path:
        from noc_lightning.training.exported import find_captioner

        model = _content(find_captioner(options.ckpt_path))
    finder = options.finder or DEFAULT_FINDER
    values = {
        MODEL: model,
        "--finder": finder != DEFAULT_FINDER and _content(finder),
        "--detector": options.detector and _content(options.detector),
        "--matcher": options.matcher and _content(options.matcher),
        "--threshold": options.threshold is not None and [options.threshold],
        "--prompt": options.prompt,
        "--beam-size": options.beam_size,
        "--precision": options.precision,
    }
    return {flag: short_digest(value) for flag, value in values.items() if value}


def _name_settings(asked: Sequence[ObjectName], required: Sequence[ObjectName]) -> dict[str, str]:
    values = {"--objects": sorted(map(_described, asked)), "--must-mention": list(map(_described, required))}
    return {flag: short_digest(value) for flag, value in values.items() if value}


def _as_release_2_read(item: ObjectName) -> ObjectName:
    return replace(item, individual=False) if item.has_empty_individual else item


def _described(item: ObjectName) -> str:
    return repr((item, [sorted(map(file_digest, photos)) for photos in (item.examples, item.counter_examples)]))


def _content(name: str | Path) -> object:
    if os.path.isdir(name):
        files = (path for path in sorted(Path(name).iterdir()) if path.is_file() and path.suffix != ".md")
        return [(path.name, file_digest(path)) for path in files if not path.name.startswith(".")]
    return file_digest(name) if os.path.isfile(name) else name
