"""Frozen pretrained helpers: named in checkpoints, loaded on first use, never stored."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import torch
from torch import nn

from noc_lightning.errors import DownloadError, InputError, first_line
from noc_lightning.parts import Part


@contextmanager
def fetching(name: object) -> Iterator[None]:
    """Load a model quietly, and turn a failure into one message."""
    try:
        with _quiet_transformers():
            yield
    except InputError:
        raise
    except Exception as error:  # the hubs' clients share no base class of errors
        raise DownloadError(
            f"Cannot load the model {name} ({first_line(error)}). Check the name and the network, give a local "
            "folder, or run `lightning extract` where there is network access and copy its caches."
        ) from error


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Its load reports list unused heads and token ids, which no user of this library can act on."""
    if "transformers" not in sys.modules:
        yield
        return
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


class Frozen(Part):
    """A part around a network that is never trained."""

    device = torch.device("cpu")

    def load(self) -> nn.Module:
        """Build the network. Parts that need none may leave this alone."""
        return nn.Identity()

    @cached_property
    def network(self) -> Any:
        # Loading may draw random numbers, and when it happens must not change a run.
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            torch.default_generator.manual_seed(0)
            return self.load().eval().requires_grad_(False).to(self.device)

    def to(self, device: torch.device | str) -> Self:
        if torch.device(device) != self.device:
            self.device = torch.device(device)
            if "network" in vars(self):
                with torch.inference_mode(False):
                    self.network.to(self.device)
        return self

    def fetch(self) -> None:
        """Download and load all that the part needs, so that it fails early and later runs work offline."""
        self.network  # noqa: B018

    def fast(self) -> torch.autocast:
        """Half precision on a GPU and full precision elsewhere, whatever the trainer's setting."""
        on_gpu = self.device.type == "cuda"
        return torch.autocast("cuda" if on_gpu else "cpu", enabled=on_gpu)


def load_processor(name: str) -> Any:
    """What turns pictures and text into a transformers model's inputs."""
    from transformers import AutoProcessor

    with fetching(name):
        return AutoProcessor.from_pretrained(name, trust_remote_code=False)
