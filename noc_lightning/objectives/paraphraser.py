"""P: the masked language model that rewords captions."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from noc_lightning.networks.frozen import Frozen
from noc_lightning.networks.hub import from_hub


class Paraphraser(Frozen):
    """Fills masked words with the likeliest ones. A subclass may write its own `fill`.

    Args:
        name: A masked language model on the hub, or a folder.
    """

    def __init__(self, name: str = "google-bert/bert-large-uncased") -> None:
        self.name = name

    def load(self) -> nn.Module:
        return from_hub("AutoModelForMaskedLM", self.name)

    @cached_property
    def tokenizer(self) -> Any:
        return from_hub("AutoTokenizer", self.name)

    @cached_property
    def _no_word(self) -> Tensor:
        """Punctuation, markers and the later pieces of words."""
        pieces = self.tokenizer.convert_ids_to_tokens(range(self.network.config.vocab_size))
        return torch.tensor([not (piece or "").lstrip("Ġ▁").isalpha() for piece in pieces])

    def fetch(self) -> None:
        self.network, self.tokenizer  # noqa: B018

    def fill(self, sentences: Sequence[Sequence[str | None]]) -> list[list[str]]:
        """Each sentence's words, with one word in the place of each None."""
        # With its period the sentence looks whole, and a last mask is not taken for one.
        texts = [" ".join(word or self.tokenizer.mask_token for word in words) + "." for words in sentences]
        inputs = self.tokenizer(texts, padding=True, return_tensors="pt").to(self.device)
        with torch.no_grad(), self.fast():
            logits = self.network(**inputs).logits[inputs["input_ids"] == self.tokenizer.mask_token_id]
        best = logits.masked_fill(self._no_word.to(self.device), -torch.inf).argmax(dim=1).tolist()
        fills = (self.tokenizer.decode([token]).strip().lower() for token in best)
        return [[word or next(fills) for word in words] for words in sentences]
