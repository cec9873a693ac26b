"""Frozen pretrained helpers: named in checkpoints, loaded on first use, never stored."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from http.client import HTTPException
from typing import Any, Self
from urllib.error import URLError

import safetensors.torch
import torch
from PIL import Image
from torch import Tensor, nn

from noc_lightning.core import DownloadError, InputError, ModelError, first_line
from noc_lightning.core.parts import Part, Spec
from noc_lightning.files.memory import Memory
from noc_lightning.networks.fingerprints import fingerprint
from noc_lightning.networks.linear import speed_up_linear_layers
from noc_lightning.photos.loading import pixel_digest


@contextmanager
def fetching(name: object) -> Iterator[None]:
    """Load a model quietly, and turn a failure into one message."""
    try:
        with _quiet_transformers():
            yield
    except InputError:
        raise
    except Exception as error:  # the hubs' clients share no base class of errors
        if not _is_failed_download(error):
            raise ModelError(f"Cannot load the model {name} ({first_line(error)}).") from error
        raise DownloadError(
            f"Cannot download the model {name} ({first_line(error)}). Check the name and the network, give a local "
            "folder, or run this once where there is network access and copy the caches."
        ) from error


def _is_failed_download(error: BaseException | None) -> bool:
    """Libraries wrap a client's error in their own, so the whole chain of causes is searched."""
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    failures = (HfHubHTTPError, LocalEntryNotFoundError, URLError, HTTPException, ConnectionError, TimeoutError)
    while error is not None:
        if isinstance(error, failures) or type(error).__module__.startswith(("httpx", "httpcore")):
            return True
        error = error.__cause__ or error.__context__
    return False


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
    memory: Memory | None = None
    """Where its results are kept between runs, if anywhere."""

    def load(self) -> nn.Module:
        """Build the network. Parts that need none may leave this alone."""
        return nn.Identity()

    @cached_property
    def network(self) -> Any:
        # Loading may draw random numbers, and when it happens must not change a run.
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), self.untracked():
            torch.default_generator.manual_seed(0)
            return speed_up_linear_layers(self.load()).eval().requires_grad_(False).to(self.device)

    def to(self, device: torch.device | str) -> Self:
        if torch.device(device) != self.device:
            self.device = torch.device(device)
            if "network" in vars(self):
                with torch.inference_mode(False):
                    self.network.to(self.device)
        return self

    def fingerprint(self) -> Spec:
        """All that its results depend on, apart from their input."""
        return fingerprint(self)

    def fetch(self) -> None:
        """Download and load all that the part needs, so that it fails early and later runs work offline."""
        self.network  # noqa: B018

    def remembered(
        self,
        pictures: Sequence[Image.Image],
        compute: Callable[[list[Image.Image]], Sequence[dict[str, Tensor]]],
        settings: object = None,
    ) -> list[dict[str, Tensor]]:
        """`compute`'s tensors for each picture. It is given only those that are not in the memory."""
        if self.memory is None:
            return list(compute(list(pictures)))
        made_by = type(self).__name__, self.fingerprint(), settings
        keys, known = [(made_by, pixel_digest(picture)) for picture in pictures], {}
        for row, key in enumerate(keys):
            with suppress(safetensors.SafetensorError):  # absent, or damaged and so made again
                known[row] = safetensors.torch.load(self.memory.get(key) or b"")
        if new := [row for row in range(len(pictures)) if row not in known]:
            for row, tensors in zip(new, compute([pictures[row] for row in new]), strict=True):
                known[row] = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
                self.memory.put(keys[row], safetensors.torch.save(known[row]))
        return [known[row] for row in range(len(pictures))]

    def fast(self) -> torch.autocast:
        """Half precision on a GPU and full precision elsewhere, whatever the trainer's setting."""
        on_gpu = self.device.type == "cuda"
        return torch.autocast("cuda" if on_gpu else "cpu", enabled=on_gpu)


def from_hub(auto_class: str, name: str) -> Any:
    """What one of transformers' `Auto...` classes loads, in single precision, and with none of the model's own code."""
    import transformers

    precision = {"dtype": torch.float32} if auto_class.startswith("AutoModel") else {}
    with fetching(name):
        return cached_first(
            getattr(transformers, auto_class).from_pretrained, name, trust_remote_code=False, **precision
        )


def cached_first(load: Callable[..., Any], name: str, **arguments: Any) -> Any:
    """The hub is asked only for what its cache lacks. So a model stays as it was, and loads at once with no network.

    Args:
        load: A `from_pretrained`, or its like.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    if not os.path.exists(name):
        with suppress(Exception):  # what is missing shows in many ways
            return load(name, local_files_only=True, **arguments)
        with suppress(HfHubHTTPError, HFValidationError):  # one try, where a download would go on trying for minutes
            get_hf_file_metadata(hf_hub_url(name, "config.json"))
    return load(name, **arguments)
