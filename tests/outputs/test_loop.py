"""Runs, kills, edits, moves and new examples, in any order, lose no person's text and no finished caption."""

import os
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from noc_lightning.outputs.record import Record, record_path
from tests.outputs.library import add_photo, caption, edit, file_of, flag_for, install_scribe, machine_text, text_in

TABLES, SIDECARS, NUMBERS = ["csv", "json", "jsonl"], ["txt", "xmp"], [1, 2, 3]
photos, outputs = st.sampled_from(NUMBERS), st.sampled_from(TABLES + SIDECARS)
runs = {"some": st.sets(photos, min_size=1), "table": st.sampled_from(TABLES), "sidecar": st.sampled_from(SIDECARS)}


class Killed(BaseException):
    pass


class Loop(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.patch = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
        self.patch.chdir(self.folder.name)
        self.patch.setattr(os, "fsync", lambda _: None)
        for module in ("outputs.record", "files.memory"):
            self.patch.setattr(f"noc_lightning.{module}.cache_folder", lambda: Path(self.folder.name, "cache"))
        self.scribe, self.serial, self.examples = install_scribe(self.patch), count(), 0
        self.paths = {number: add_photo(f"photos/{number}.png", number) for number in NUMBERS}
        self.add_an_example()
        self.written = {number: set() for number in NUMBERS}  # what people wrote, and have not replaced
        self.finished, self.may_be_stale = set(), set()

    def teardown(self):
        try:
            for table, sidecar in zip(TABLES, SIDECARS * 2, strict=False):
                self.run(set(NUMBERS), table, sidecar, overwrite=False)
            for number, texts in self.written.items():
                assert texts <= {text_in(output, self.paths[number]) for output in TABLES + SIDECARS}
        finally:
            self.patch.undo()
            self.folder.cleanup()

    def call(self, some, table, sidecar, *flags):
        files = [self.paths[number] for number in sorted(some)]
        return caption(*files, "--objects=things", flag_for(table), flag_for(sidecar), *flags)

    @initialize()
    def begin(self):
        self.run(set(NUMBERS), "csv", "txt", overwrite=False)
        self.run(set(NUMBERS), "jsonl", "xmp", overwrite=False)

    @rule(**runs, overwrite=st.booleans())
    def run(self, some, table, sidecar, overwrite):
        others = {number: text_in(table, self.paths[number]) for number in set(NUMBERS) - some}
        self.scribe.drafted.clear()
        outcome = self.call(some, table, sidecar, *["--overwrite"] * overwrite)
        assert outcome.status == 0, outcome.err
        assert overwrite or self.finished.isdisjoint(self.scribe.drafted)
        assert others == {number: text_in(table, self.paths[number]) for number in others}
        self.finished |= some
        for number in some:
            for output in (table, sidecar):
                text, written = text_in(output, self.paths[number]), self.written[number]
                if number in self.may_be_stale:
                    assert text.startswith((f"Photo {number} ", f"Mine {number} "))
                else:
                    assert text in (written or {machine_text(number, self.examples)})

    @rule(**runs, steps=st.integers(0, 150))
    def kill_a_run(self, some, table, sidecar, steps):
        """Nothing reaches the disk from then on."""
        taken = count()

        def mortal(function):
            def call(*arguments):
                if next(taken) >= steps:
                    raise Killed
                return function(*arguments)

            return call

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            patch.setattr(os, "replace", mortal(os.replace))
            patch.setattr(Record, "query", mortal(Record.query))
            self.call(some, table, sidecar)

    @rule(number=photos, output=outputs)
    def edit_a_caption(self, number, output):
        if (old := text_in(output, self.paths[number])) is not None:
            edit(output, self.paths[number], new := f"Mine {number} <{next(self.serial)}>, é")
            # An edit of one rival may settle them all, if a run has seen them.
            settled = self.written[number] if old in self.written[number] else set()
            self.may_be_stale |= {number} if len(settled) > 1 else set()
            self.written[number] = self.written[number] - settled | {new}

    @rule(number=photos, with_sidecars=st.booleans())
    def move_a_photo(self, number, with_sidecars):
        old, new = self.paths[number], Path(f"folder {next(self.serial)}", f"{number}.png")
        new.parent.mkdir()
        self.paths[number] = old.rename(new)
        for output in SIDECARS if with_sidecars else ():
            with suppress(FileNotFoundError):
                file_of(output, old).rename(file_of(output, new))

    @rule()
    def add_an_example(self):
        self.examples += 1
        add_photo(f"things/Rex/{self.examples}.png", 100 + self.examples)
        self.finished = set()

    @rule()
    def lose_the_record(self):
        """The outputs then have every text. A text file cannot say whether it is an old caption of ours."""
        for table, sidecar in zip(TABLES, SIDECARS * 2, strict=False):
            self.run(set(NUMBERS), table, sidecar, overwrite=False)
        record_path().unlink()
        self.run(set(NUMBERS), "csv", "txt", overwrite=True)
        for table, sidecar in (("json", "xmp"), ("jsonl", "xmp")):
            self.run(set(NUMBERS), table, sidecar, overwrite=False)


TestLoop = Loop.TestCase
TestLoop.settings = settings(max_examples=int(os.environ.get("NOC_LOOPS", 20)), stateful_step_count=15)
