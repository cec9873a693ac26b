"""Everything that `lightning caption` writes, in the photos' order and as the captions come, and what it says of it."""

import argparse
import os
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from noc_lightning.checking.settings import CHECK
from noc_lightning.core import InputError, a_few, say, warn
from noc_lightning.files.memory import Memory
from noc_lightning.files.outputs import check_output
from noc_lightning.outputs.agreement import Agreement
from noc_lightning.outputs.library import Library
from noc_lightning.outputs.record import Entry
from noc_lightning.outputs.report_files import check_report
from noc_lightning.outputs.review import Review
from noc_lightning.outputs.rows import print_rows
from noc_lightning.outputs.sidecars import SidecarNames
from noc_lightning.outputs.table import Table

_MOST_TIME_WRITING = 0.05  # of the run's. A long table is therefore saved less often than the record is.
_AT_ONCE = 2000  # photos, so that another run never waits long for its turn


def check_outputs(
    options: argparse.Namespace, photos: Sequence[str], rows: int
) -> tuple[Table | None, SidecarNames | None]:
    """Refuse what could not or must not be written. `rows` is how many the run gives."""
    inputs = {"--detections": options.detections, "--revise": options.revise, "--objects": options.objects}
    inputs |= {"--ckpt_path": options.ckpt_path, "--corrections": options.corrections, "a photo": options.photos}
    if options.output:
        check_output(options.output, lambda path: True, inputs)
    table = Table(options.output) if options.output else None
    if options.report:
        check_report(options.report, rows, inputs)
    return table, SidecarNames(options.sidecar, photos, inputs, options.style == "alt") if options.sidecar else None


class CaptionOutputs:
    def __init__(
        self, library: Library, table: Table | None, sidecars: SidecarNames | None, report: Path | None
    ) -> None:
        self.library, self.agreement = library, Agreement(library, table, sidecars)
        self.review = Review(report, library, Memory()) if report else None
        self._waiting, self._ready, self._next_write = deque(library.entries), list[Entry](), 0.0

    def write_up_to(self, latest: Entry) -> None:
        """The photos before it that are not done have been skipped."""
        while (entry := self._waiting.popleft()) != latest:
            self._ready.append(entry)
        self._ready.append(latest)
        if not self.agreement.table or time.monotonic() >= self._next_write:
            start = time.monotonic()
            self._write()
            self._next_write = start + (time.monotonic() - start) / _MOST_TIME_WRITING

    def finish(self, taught: Sequence[str], teachable: Sequence[str]) -> None:
        """Also after an interruption, with whatever is done."""
        self._ready += self._waiting
        self._waiting.clear()
        self._write()
        if self.review:
            self.review.write(taught, teachable)

    def summarise(self) -> list[InputError]:
        """Returns the errors of the sidecars that were left alone."""
        agreement, library = self.agreement, self.library
        if agreement.edits:
            say(f"Took {agreement.edits.total():,} of your edits from {a_few(map(_shortest, agreement.edits))}")
        if agreement.described:
            kept = a_few(map(_shortest, sorted(agreement.described)))
            say(f"{len(agreement.described):,} sidecars keep their description. The caption is alt text in {kept}")
        done = [entry for entry in library.entries if entry in library.captions]
        for entry in done:
            if doubt := library.doubt_of(entry):
                warn(f"{entry.file}: {doubt}")
        confidences = [
            (entry, row["confidence"]) for entry in done for row in library.rows(entry) if "confidence" in row
        ]
        doubtful = [entry.file for entry, confidence in confidences if confidence < CHECK.worth_a_look]
        if doubtful:
            say(f"Captions that are worth a look: {len(doubtful):,} of {len(confidences):,}. {self._where(doubtful)}")
        elif confidences:
            say(f"Captions that are worth a look: none of {len(confidences):,}.")
        return list(agreement.faults.values())

    def _write(self) -> None:
        while self._ready:
            done = [entry for entry in self._ready[:_AT_ONCE] if entry in self.library.captions]
            self.agreement.reach(done)
            del self._ready[:_AT_ONCE]
            for entry in () if self.agreement.table else done:
                print_rows(entry.file, self.library.rows(entry))

    def _where(self, doubtful: Sequence[str]) -> str:
        if self.review:
            return f"They come first in {self.review.path}."
        if self.agreement.table:
            return f"They have a confidence under {CHECK.worth_a_look} in {self.agreement.table.path}."
        return f"They are those of {a_few(doubtful, 5)}\n--report OUT.html shows the words in doubt."


def _shortest(path: str) -> str:
    with suppress(ValueError):  # on another drive
        return min(path, os.path.relpath(path), key=len)
    return path
