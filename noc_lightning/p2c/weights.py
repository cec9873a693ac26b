"""Starting the captioner from BERT's weights."""

from collections.abc import Mapping

import torch
from torch import Tensor

from noc_lightning.core import CheckpointError, InputError
from noc_lightning.networks.hub import from_hub
from noc_lightning.p2c.captioner import BertCaptioner
from noc_lightning.p2c.layers import BertShape

_NAMES = {
    "words": "bert.embeddings.word_embeddings",
    "positions": "bert.embeddings.position_embeddings",
    "segments": "bert.embeddings.token_type_embeddings",
    "embedding_norm": "bert.embeddings.LayerNorm",
    "regions": "bert.img_embedding",
    "region_norm": "bert.LayerNorm",
    "head": "cls.predictions.transform.dense",
    "head_norm": "cls.predictions.transform.LayerNorm",
    "output": "cls.predictions.decoder",
    "": "cls.predictions",
}
_LAYER_NAMES = {
    "query": ["attention.self.query"],
    "key_value": ["attention.self.key", "attention.self.value"],
    "attended": ["attention.output.dense"],
    "attended_norm": ["attention.output.LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
    "norm": ["output.LayerNorm"],
}


def read_bert(name: str, layers: int | None) -> tuple[BertShape, str, dict[str, Tensor]]:
    """Its shape, cut to its first `layers`; its tokenizer as JSON; its weights."""
    model, tokenizer = from_hub("AutoModelForMaskedLM", name), from_hub("AutoTokenizer", name)
    config = model.config
    if config.model_type != "bert" or config.hidden_act != "gelu":
        raise InputError(f"{name} is a {config.model_type} model, and the captioner needs a BERT with GELU.")
    if layers is not None and not 1 <= layers <= config.num_hidden_layers:
        raise InputError(f"model.layers must be from 1 to {config.num_hidden_layers} for {name}, not {layers}.")
    layers = layers or config.num_hidden_layers
    sizes = config.hidden_size, layers, config.num_attention_heads, config.intermediate_size
    shape = BertShape(config.vocab_size, *sizes, config.max_position_embeddings, config.layer_norm_eps)
    return shape, tokenizer.backend_tokenizer.to_str(), model.state_dict()


def load_bert_keys(network: BertCaptioner, weights: Mapping[str, Tensor], source: object, with_regions: bool) -> None:
    """Copy weights under BERT's and Oscar's names. The pooler, and layers beyond the network's, are not used."""
    weights = {key.replace(".gamma", ".weight").replace(".beta", ".bias"): value for key, value in weights.items()}
    state = network.state_dict()
    for key, ours in state.items():
        owner, _, kind = key.rpartition(".")
        if owner.startswith("layers."):
            _, number, part = owner.split(".")
            theirs = [f"bert.encoder.layer.{number}.{name}.{kind}" for name in _LAYER_NAMES[part]]
        elif with_regions or not owner.startswith("region"):
            theirs = [f"{_NAMES[owner]}.{kind}"]
        else:
            continue
        if missing := [name for name in theirs if name not in weights]:
            raise CheckpointError(source, f"has no {missing[0]}.")
        joined = torch.cat([weights[name] for name in theirs])
        if joined.shape != ours.shape:
            raise CheckpointError(
                source, f"its {theirs[0]} is {tuple(joined.shape)}, but model and data need {tuple(ours.shape)}."
            )
        ours.copy_(joined)
