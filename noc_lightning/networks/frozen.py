"""Frozen pretrained helpers: named in checkpoints, loaded on first use, never stored."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, Self

import safetensors.torch
import torch
from PIL import Image
from torch import Tensor, nn

from noc_lightning.core.parts import Part, Spec
from noc_lightning.files.memory import Memory
from noc_lightning.networks.attention import UnfusedAttention
from noc_lightning.networks.devices import Precision
from noc_lightning.networks.fingerprints import fingerprint
from noc_lightning.networks.linear import speed_up_linear_layers
from noc_lightning.photos.loading import pixel_digest


class Frozen(Part):
    """A part around a network that is never trained."""

    device = torch.device("cpu")
    memory: Memory | None = None
    """Where its results are kept between runs, if anywhere."""
    precision: Precision | None = None
    """By default half precision on a GPU, and single precision elsewhere."""

    def load(self) -> nn.Module:
        """Build the network. Parts that need none may leave this alone."""
        return nn.Identity()

    @cached_property
    def network(self) -> Any:
        # Loading may draw random numbers and try the network out. When it happens must change no result.
        exactly = torch.autocast("cpu", enabled=False)
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), exactly, self.untracked():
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

    def cache_key(self) -> Spec:
        """The fingerprint, and bf16 where a CPU rounds to it, so that asking for fp32 never gets such results."""
        return self.fingerprint() | ({"precision": "bf16"} if self.is_bf16_on_cpu else {})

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
        made_by = type(self).__name__, self.cache_key(), settings
        keys, known = [(made_by, pixel_digest(picture)) for picture in pictures], {}
        for row, key in enumerate(keys):
            with suppress(safetensors.SafetensorError):  # absent, or damaged and so made again
                known[row] = safetensors.torch.load(self.memory.get(key) or b"")
        if new := [row for row in range(len(pictures)) if row not in known]:
            for row, tensors in zip(new, compute([pictures[row] for row in new]), strict=True):
                known[row] = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
                self.memory.put(keys[row], safetensors.torch.save(known[row]))
        return [known[row] for row in range(len(pictures))]

    @property
    def is_bf16_on_cpu(self) -> bool:
        return self.device.type == "cpu" and self.precision == "bf16"

    @contextmanager
    def fast(self) -> Iterator[None]:
        """In its own `precision`, whatever the trainer's setting."""
        if self.is_bf16_on_cpu:
            with torch.autocast("cpu", torch.bfloat16), UnfusedAttention():
                yield
        else:
            on_gpu = self.device.type == "cuda"
            with torch.autocast("cuda" if on_gpu else "cpu", enabled=on_gpu and self.precision != "32"):
                yield
