"""Oscar's and VinVL's checkpoints: `pytorch_model.bin`, with `config.json` beside it."""

import pickle
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from noc_lightning.core import CheckpointError, first_line
from noc_lightning.files.text import read_json, reading
from noc_lightning.p2c.layers import BertShape

# In 2020 the head stood at the top level, had no bias, and had an output matrix of its own.
_HEAD_OF_2020 = ("transform.", "decoder.")
_WORDS = "bert.embeddings.word_embeddings.weight"
_OUTPUT, _BIAS = "cls.predictions.decoder.weight", "cls.predictions.bias"
_CONFIG_KEYS = {
    "vocabulary": "vocab_size",
    "width": "hidden_size",
    "layers": "num_hidden_layers",
    "heads": "num_attention_heads",
    "inner_width": "intermediate_size",
    "positions": "max_position_embeddings",
    "norm_epsilon": "layer_norm_eps",
    "region_norm_epsilon": "img_layer_norm_eps",
}


def read_oscar(path: Path, shape: BertShape, layers: int | None) -> tuple[BertShape, dict[str, Tensor]]:
    """Its shape, cut to its first `layers`, and its weights under BERT's names.

    Args:
        path: The weights' file, or its folder.
        shape: That of `model.bert`, whose tokenizer is used. It stands where there is no `config.json`.
    """
    names = ("pytorch_model.bin", "model.safetensors")
    file = next((path / name for name in names if (path / name).exists()), path / names[0]) if path.is_dir() else path
    weights = _read_weights(file)
    if _WORDS not in weights:
        raise CheckpointError(file, f"has no {_WORDS}.")
    weights.setdefault(_BIAS, weights.get("cls.predictions.decoder.bias", torch.zeros(len(weights[_WORDS]))))
    if (source := file.with_name("config.json")).exists():
        config = read_json(source)
        if not isinstance(config, dict) or config.get("hidden_act", "gelu") != "gelu":
            raise CheckpointError(source, "is no config of a BERT with GELU activations.")
        stated = {ours: config[theirs] for ours, theirs in _CONFIG_KEYS.items() if theirs in config}
        if not all(isinstance(value, int | float) and value > 0 for value in stated.values()):
            raise CheckpointError(source, "has a size that is no number above 0.")
        if stated.get("vocabulary", shape.vocabulary) != shape.vocabulary:
            raise CheckpointError(source, "has another vocabulary than model.bert. Name the BERT that it started from.")
        shape = replace(shape, **stated)
    is_untied = _OUTPUT in weights and not torch.equal(weights[_OUTPUT], weights[_WORDS])
    has_norm = "bert.LayerNorm.weight" in weights
    return replace(shape, layers=layers or shape.layers, is_untied=is_untied, has_region_norm=has_norm), weights


def _read_weights(file: Path) -> dict[str, Tensor]:
    with reading(file):
        try:
            is_safe = file.suffix == ".safetensors"
            weights = safetensors.torch.load_file(file) if is_safe else torch.load(file, "cpu", weights_only=True)
            keys = [key.removeprefix("module.") for key in weights]
        except (pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, safetensors.SafetensorError) as error:
            raise CheckpointError(file, f"holds no plain weights ({first_line(error)}).") from error
    keys = [f"cls.predictions.{key}" if key.startswith(_HEAD_OF_2020) else key for key in keys]
    return dict(zip(keys, weights.values(), strict=True))
