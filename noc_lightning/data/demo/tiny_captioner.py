"""A tiny model of SmolVLM's family with random weights, so that `VLMModule` can run with no download."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

_MARKERS = ("<image>", "<fake_token_around_image>", "<end_of_utterance>", "<global-img>")
_CHAT = "{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %}{{ '\\nAnswer:' }}"


def write_tiny_captioner(folder: Path, captions: Iterable[str]) -> None:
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
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {
        "model_type": "llama",
        "vocab_size": len(tokenizer),
        "bos_token_id": 0,
        "pad_token_id": 1,
        "eos_token_id": 2,
    }
    settings: dict[str, Any] = {
        "vision_config": sizes | {"image_size": 32, "patch_size": 8},
        "text_config": sizes | text,
    }
    config = transformers.Idefics3Config(**settings, image_token_id=tokenizer.get_vocab()["<image>"], pad_token_id=1)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        transformers.Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    images = transformers.Idefics3ImageProcessor(size={"longest_edge": 32}, max_image_size={"longest_edge": 32})
    transformers.Idefics3Processor(images, tokenizer, 4, _CHAT).save_pretrained(folder)
