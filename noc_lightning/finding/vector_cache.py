"""Vectors of names and of example photos, each computed once and kept in the user's cache folder."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from noc_lightning.core import cache_folder, progress
from noc_lightning.files.atomic import replacing

VERSION = 1


class VectorCache:
    """One small file for each key, so that adding a name encodes only that.

    Args:
        kind: What the keys are, as a folder's name and for the progress bar.
        settings: All that a vector depends on apart from its key.
        at_once: How many keys are encoded between two steps of the bar.
        known: Vectors that need no file.
    """

    def __init__(self, kind: str, settings: object, at_once: int, known: Mapping[str, Tensor]) -> None:
        self.kind, self.at_once = kind, at_once
        self._folder = _folder_for(kind, settings)
        self._known = dict(known)

    def missing(self, keys: Sequence[str]) -> list[str]:
        missing = []
        for key in dict.fromkeys(keys):
            if key not in self._known:
                try:
                    self._known[key] = torch.from_numpy(np.load(self._file(key)))
                except (OSError, ValueError, EOFError):  # absent, or damaged and so made again
                    missing.append(key)
        return missing

    def get(self, keys: Sequence[str], encode: Callable[[list[str]], Sequence[Tensor] | Tensor]) -> list[Tensor]:
        """`encode` is given the keys that are new, and returns one tensor for each."""
        missing = self.missing(keys)
        with progress(len(missing), f"Encoding {self.kind}, once", shown=len(missing) > self.at_once) as bar:
            for start in range(0, len(missing), self.at_once):
                chunk = missing[start : start + self.at_once]
                for key, vector in zip(chunk, encode(chunk), strict=True):
                    self._known[key] = vector.cpu()
                    with replacing(self._file(key)) as draft, draft.open("wb") as file:
                        np.save(file, self._known[key].numpy())
                bar.update(len(chunk))
        return [self._known[key] for key in keys]

    def _file(self, key: str) -> Path:
        return self._folder / f"{_digest(key)}.npy"


class TensorCache:
    """Some named tensors for each key. They are large, so none is kept in memory. `VectorCache` has the arguments."""

    def __init__(self, kind: str, settings: object) -> None:
        self._folder = _folder_for(kind, settings)

    def __contains__(self, key: str) -> bool:
        return self._file(key).exists()

    def get(self, key: str, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        with suppress(OSError, safetensors.SafetensorError):  # absent, or damaged and so made again
            return safetensors.torch.load(self._file(key).read_bytes())
        tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in make().items()}
        with replacing(self._file(key)) as draft:
            draft.write_bytes(safetensors.torch.save(tensors))
        return tensors

    def _file(self, key: str) -> Path:
        return self._folder / f"{_digest(key)}.safetensors"


def _folder_for(kind: str, settings: object) -> Path:
    return cache_folder() / kind / f"v{VERSION}-{_digest(json.dumps(settings, sort_keys=True))}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
