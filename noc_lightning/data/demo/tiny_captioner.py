"""A tiny model of SmolVLM's family with random weights, so that `VLMModule` can run with no download."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

_MARKERS = ("<image>", "<fake_token_around_image>", "<end_of_utterance>", "<global-img>")
_CHAT = "{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %}{{ '\\nAnswer:' }}"
_SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
_TOWER = _SIZES | {"image_size": 32, "patch_size": 8}


def write_tiny_captioner(
    folder: Path,
    captions: Iterable[str],
    tower: Mapping[str, int] = _TOWER,
    decoder: Mapping[str, int] = _SIZES,
    scale_factor: int = 2,
) -> None:
    """Its tokenizer is learned from the captions. A square of `scale_factor` patches a side makes one image token."""
    import tokenizers
    import transformers

    pieces = tokenizers.ByteLevelBPETokenizer()
    pieces.train_from_iterator(captions, 500, special_tokens=["<s>", "<pad>", "</s>"], show_progress=False)
    tokenizer = transformers.TokenizersBackend(
        tokenizer_object=tokenizers.Tokenizer.from_str(pieces.to_str()),
        bos_token="<s>",
        pad_token="<pad>",
        eos_token="</s>",
        extra_special_tokens=list(_MARKERS),
    )
    text = {
        "model_type": "llama",
        "vocab_size": len(tokenizer),
        "bos_token_id": 0,
        "pad_token_id": 1,
        "eos_token_id": 2,
    }
    settings: dict[str, Any] = {
        "vision_config": dict(tower),
        "text_config": text | dict(decoder),
        "scale_factor": scale_factor,
    }
    config = transformers.Idefics3Config(**settings, image_token_id=tokenizer.get_vocab()["<image>"], pad_token_id=1)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        transformers.Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    size, side = {"longest_edge": tower["image_size"]}, tower["image_size"] // tower["patch_size"] // scale_factor
    images = transformers.Idefics3ImageProcessor(size=size, max_image_size=size)
    transformers.Idefics3Processor(images, tokenizer, side**2, _CHAT).save_pretrained(folder)
