"""A tiny BERT for the demo's words, saved as the hub would have it."""

from collections.abc import Sequence
from pathlib import Path

import torch

from noc_lightning.data.demo.generator import VECTOR_WIDTH, word_vectors
from noc_lightning.networks.hub import fetching

_MARKERS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "."]
_SPELLING = "abcdefghijklmnopqrstuvwxyz0123456789"


def write_tiny_bert(folder: Path, captions: Sequence[str], steps: int = 60) -> None:
    """Its embeddings are the demo's word vectors, and it is briefly trained to fill masks in `captions`."""
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    vectors = word_vectors()
    pieces = list(dict.fromkeys([*_MARKERS, *vectors, *_SPELLING, *(f"##{letter}" for letter in _SPELLING)]))
    tokenizer = BertTokenizer({piece: number for number, piece in enumerate(pieces)})
    sizes = {"hidden_size": VECTOR_WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 96}
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        config = BertConfig(vocab_size=len(pieces), max_position_embeddings=128, initializer_range=0.1, **sizes)
        model = BertForMaskedLM(config)
        embeddings = model.get_input_embeddings().weight.requires_grad_(False)
        for word, vector in vectors.items():
            embeddings[pieces.index(word)] = torch.from_numpy(vector)
        inputs = tokenizer(list(captions), padding=True, return_tensors="pt")
        optimizer = torch.optim.Adam(model.parameters(), 5e-3)
        for _ in range(steps):
            tokens = inputs["input_ids"][torch.randint(len(captions), (48,))]
            masked = (torch.rand(tokens.shape) < 0.25) & (tokens >= len(_MARKERS))
            shown = tokens.masked_fill(masked, tokenizer.mask_token_id)
            model(shown, tokens > 0, labels=tokens.masked_fill(~masked, -100)).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    with fetching(folder):
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
