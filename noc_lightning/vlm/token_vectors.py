"""Word vectors that need no download: a language model's own embeddings."""

from typing import Any

from noc_lightning.networks.image_to_text.model import PretrainedModel
from noc_lightning.text.vectors import WordVectors


class TokenVectors(WordVectors):
    """A word's vector is the mean of its tokens' embeddings, so every word has one.

    A language model's embeddings all lean one way. Their mean is taken off, or any two words would look alike.
    """

    def __init__(self, model: PretrainedModel) -> None:
        embeddings = model.network.get_input_embeddings().weight.detach().float().cpu()
        super().__init__([], (embeddings - embeddings.mean(dim=0)).half())
        self._encode = model.tokens.encode

    def __contains__(self, word: str) -> bool:
        return bool(self._encode(word))

    def _rows_of(self, phrase: str) -> list[int]:
        return self._encode(phrase)

    def as_plain(self) -> dict[str, Any]:
        """Nothing: a resumed run has the model again."""
        return {}
