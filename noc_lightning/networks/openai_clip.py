"""CLIP through OpenAI's own `clip` package.

Its `load` calls `torch.jit.load`, which torch 2.16 dropped. So the package only downloads and builds the network,
and the weights are read here.
"""

import os
import pickle
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from noc_lightning.core import InputError
from noc_lightning.networks.hub import fetching
from noc_lightning.networks.image_text import ImageTextModel

_DTYPES = {"HalfStorage": torch.float16, "FloatStorage": torch.float32, "LongStorage": torch.int64}


class OpenAIClip(ImageTextModel):
    """CLIP through OpenAI's own `clip` package.

    Args:
        name: One of `clip.available_models()`, or a file of its weights.
    """

    def __init__(self, name: str = "ViT-B/32") -> None:
        self.name = name

    def load(self) -> nn.Module:
        clip = _clip_package().clip
        if self.name not in clip._MODELS and not os.path.isfile(self.name):
            raise InputError(f"{self.name} is no file, and none of CLIP's models: {', '.join(clip._MODELS)}.")
        with fetching(self.name):
            url = clip._MODELS.get(self.name)
            path = clip._download(url, os.path.expanduser("~/.cache/clip")) if url else self.name
            network = clip.build_model(read_weights(Path(path))).float()
        self._preprocess = clip._transform(network.visual.input_resolution)
        return network

    def image_features(self, pictures: Sequence[Image.Image]) -> Tensor:
        network = self.network
        return network.encode_image(torch.stack([self._preprocess(picture) for picture in pictures]).to(self.device))

    def text_features(self, texts: Sequence[str]) -> Tensor:
        tokens = _clip_package().tokenize(list(texts), self.network.context_length, truncate=True)
        return self.network.encode_text(tokens.to(self.device))


def read_weights(path: Path) -> dict[str, Tensor]:
    """From a TorchScript archive, as OpenAI publishes them, or a saved state dict. No code in the file runs."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            root = archive.namelist()[0].partition("/")[0]
            if f"{root}/constants.pkl" in archive.namelist():
                return dict(_ScriptUnpickler(archive, root).load().tensors())
    return torch.load(path, "cpu", weights_only=True)


class _ScriptModule:
    """Stands in for every class of an archive. Unpickling gives it the module's attributes."""

    def tensors(self, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
        for name, value in vars(self).items():
            if isinstance(value, _ScriptModule):
                yield from value.tensors(f"{prefix}{name}.")
            elif isinstance(value, Tensor) and name != "attn_mask":  # the package makes that mask itself
                yield f"{prefix}{name}", value


class _ScriptUnpickler(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile, root: str) -> None:
        super().__init__(archive.open(f"{root}/data.pkl"))
        self.archive, self.root = archive, root

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "__torch__":
            return _ScriptModule
        if name == "_rebuild_tensor_v2":
            return lambda values, offset, size, stride, *_: values.as_strided(size, stride, offset)
        if module == "torch.jit._pickle":  # these only tell TorchScript the type of a list
            return lambda value, *_: value
        if name == "OrderedDict":
            return dict
        if name in _DTYPES:
            return _DTYPES[name]
        raise pickle.UnpicklingError(f"it holds a {module}.{name}, which is no weight")

    def persistent_load(self, storage: tuple[Any, ...]) -> Tensor:
        _, dtype, key, *_ = storage
        return torch.frombuffer(bytearray(self.archive.read(f"{self.root}/data/{key}")), dtype=dtype)


def _clip_package() -> Any:
    advice = "Install it from its repository: pip install git+https://github.com/openai/CLIP.git"
    try:
        import clip
    except ImportError as error:
        raise InputError(f"OpenAI's `clip` package cannot be imported ({error}). {advice}") from error
    if not hasattr(clip, "tokenize"):
        raise InputError(f"The installed `clip` is a clipboard tool, not OpenAI's package. Uninstall it. {advice}")
    return clip
