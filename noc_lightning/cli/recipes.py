"""All that a caption of `lightning caption` depends on, as digests. Files count by their content."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from noc_lightning.core import DEFAULT_FINDER, SMALL_MODEL
from noc_lightning.files.digests import short_digest
from noc_lightning.names.object_name import ObjectName
from noc_lightning.names.requests import Requests
from noc_lightning.outputs.record import Record

MODEL = "--model or --ckpt_path"
_FOR_DRAFTS = (MODEL, "--prompt", "--beam-size", "--precision", "--style")


class Flags:
    """A digest of each flag that shapes a caption and is not at its default.

    Attributes:
        of_drafts: Those on which a pretrained model's drafts depend.
    """

    def __init__(self, options: argparse.Namespace, requests: Requests, record: Record) -> None:
        self._record, self._requests = record, requests
        self._is_default = not (options.model or options.ckpt_path)
        model: object = [options.server, options.model] if options.server else "the default"
        if not (self._is_default or options.server):
            model = self._content(options.model or _found(options.ckpt_path))
        values = {
            MODEL: model,
            "--finder": options.finder not in (None, DEFAULT_FINDER) and self._content(options.finder),
            "--detector": options.detector and self._content(options.detector),
            "--matcher": options.matcher and self._content(options.matcher),
            "--threshold": options.threshold is not None and [options.threshold],
            "--prompt": options.prompt,
            "--style": options.style != "sentence" and options.style,
            "--beam-size": options.beam_size,
            "--precision": options.precision,
        }
        self.digests = _digests(values) | self._of_names(requests.wanted, requests.required)
        self.of_drafts = [self.digests.get(flag) for flag in _FOR_DRAFTS]

    def in_release_2(self) -> dict[str, str]:
        """That had another default model, and took an empty `individual` for "no"."""
        wanted, required = (
            [replace(item, individual=False) if item.has_empty_individual else item for item in items]
            for items in self._requests[:2]
        )
        return self.digests | self._of_names(wanted, required) | _digests({MODEL: self._is_default and SMALL_MODEL})

    def _of_names(self, wanted: Sequence[ObjectName], required: Sequence[ObjectName]) -> dict[str, str]:
        described = {"--objects": sorted(map(self._described, wanted))}
        return _digests(described | {"--must-mention": list(map(self._described, required))})

    def _described(self, item: ObjectName) -> str:
        photos = item.examples, item.counter_examples
        return repr((item, [sorted(map(self._record.content_of, own)) for own in photos]))

    def _content(self, name: str | Path) -> object:
        if os.path.isdir(name):
            files = (path for path in sorted(Path(name).iterdir()) if path.is_file() and path.suffix != ".md")
            return [(path.name, self._record.content_of(path)) for path in files if not path.name.startswith(".")]
        return self._record.content_of(name) if os.path.isfile(name) else name


def _digests(values: dict[str, object]) -> dict[str, str]:
    return {flag: short_digest(value) for flag, value in values.items() if value}


def _found(checkpoint: str) -> Path:
    from noc_lightning.training.exported import find_captioner

    return find_captioner(checkpoint)
