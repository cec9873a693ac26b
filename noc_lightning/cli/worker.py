"""One process's captioner, made from the flags of `lightning caption` when it is first needed."""

import argparse
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from noc_lightning import __version__
from noc_lightning.captioning.batches import Job
from noc_lightning.captioning.card import thumbnail
from noc_lightning.cli.process import collecting_seldom, keep_few_kernels
from noc_lightning.core import DEFAULT_MODEL, InputError, say
from noc_lightning.files.memory import Memory
from noc_lightning.names.requests import Requests
from noc_lightning.outputs.record import Captions
from noc_lightning.photos.loading import pixel_digest

if TYPE_CHECKING:
    from noc_lightning.captioner import Captioner
    from noc_lightning.captioning.result import Result
    from noc_lightning.drafting.drafter import Drafter
    from noc_lightning.finding.prepared import PreparedNames


class Done(NamedTuple):
    """One photo's captions, and the photo as a small JPEG."""

    file: str
    captions: Captions
    picture: bytes


Batch = list[Done | InputError]


@dataclass
class Worker:
    """What one process needs to caption its share.

    Attributes:
        of_drafts: All that a local model's drafts depend on.
        has_new_photos: The drafter will be needed, so it is loaded before the names are encoded.
    """

    options: argparse.Namespace
    requests: Requests
    of_drafts: object
    has_new_photos: bool = True

    @cached_property
    def memory(self) -> Memory:
        return Memory(is_read=not self.options.overwrite)

    @cached_property
    def captioner(self) -> "Captioner":
        with collecting_seldom():
            from noc_lightning.captioner import Captioner
            from noc_lightning.drafting.kept import KeptDrafts
            from noc_lightning.drafting.pretrained import PretrainedDrafter

            keep_few_kernels()
            settings = self._given("finder", "detector", "matcher", "threshold", "batch_size", "device", "style")
            settings |= self._given("precision")
            if path := self.options.ckpt_path:
                loading = self._given("beam_size", "trust_classes")
                captioner = Captioner.load(path, explain=bool(self.options.report), **loading, **settings)
            else:
                captioner = Captioner(self._drafter(), **settings)
        captioner.object_finder.keep_in(self.memory)
        if isinstance(captioner.drafter, PretrainedDrafter):
            captioner.drafter = KeptDrafts(captioner.drafter, self.memory, [__version__, self.of_drafts])
        return captioner

    @cached_property
    def names(self) -> "PreparedNames":
        captioner, (wanted, required, _) = self.captioner, self.requests
        with collecting_seldom():
            if self.has_new_photos:
                captioner.drafter.fetch()
            return captioner.object_finder.prepare(wanted, required, will_look=not self.options.detections)

    def batches(self, jobs: Sequence[Job]) -> Generator[Batch, None, None]:
        with closing(self.captioner.stream(jobs, self.names, return_errors=True, show_progress=False)) as batches:
            for outcomes in batches:
                errors = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
                results = (outcome for outcome in outcomes if not isinstance(outcome, InputError))
                yield [*errors, *(_done(list(own)) for _, own in groupby(results, lambda result: result.file))]

    def _drafter(self) -> "Drafter":
        options = self.options
        if options.server:
            from noc_lightning.drafting.server import ServerDrafter
            from noc_lightning.drafting.server_client import ServerClient

            client = ServerClient(options.server, options.model, options.requests)
            return ServerDrafter(client, options.prompt, options.style, self.memory)
        from noc_lightning.drafting.local import pretrained_drafter

        say(f"Loading {options.model or DEFAULT_MODEL}")
        return pretrained_drafter(
            options.model, **self._given("prompt", "style", "device", "beam_size", "precision", "trust_remote_code")
        )

    def _given(self, *flags: str) -> dict[str, Any]:
        return {flag: value for flag in flags if (value := getattr(self.options, flag)) is not None}


def _done(results: list["Result"]) -> Done:
    file, photo = results[0].file, results[0].photo
    assert file is not None and photo is not None
    rows = [{key: value for key, value in result.row().items() if key != "file"} for result in results]
    return Done(
        file, Captions(rows, [vars(result.card()) for result in results], pixel_digest(photo)), thumbnail(photo)
    )
