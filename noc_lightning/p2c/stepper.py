"""The BERT captioner's step function for search, with a key/value cache."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from noc_lightning.networks.linear import as_frozen_layer, for_one_search
from noc_lightning.p2c.captioner import BertCaptioner, Context
from noc_lightning.p2c.layers import Layer


@dataclass
class BertStepper:
    """A photo has one cache: its context, then every token that any of its hypotheses has written.

    Each hypothesis has a mask of the slots that it descends from. Reordering beams reorders these masks, and the
    cache itself is never copied.

    Attributes:
        cache: For each layer (photos, capacity, 2 x width).
        visible: (photos, hypotheses, slots in use).
        pieces: The word pieces that are scored, or None for all. The softmax is over the first `known` of them; the
            others are there for constraints alone, and change no other probability.
    """

    network: BertCaptioner
    cache: list[Tensor]
    visible: Tensor
    max_length: int
    output: nn.Linear
    pieces: Tensor | None
    known: int | None
    position: int = 0

    @classmethod
    def begin(
        cls,
        network: BertCaptioner,
        context: Context,
        max_length: int,
        pieces: Tensor | None = None,
        known: int | None = None,
    ) -> Self:
        cache, visible = list(context.keys_values), context.present[:, None]
        output = as_frozen_layer(*network.output_layer(pieces))
        return cls(for_one_search(network), cache, visible, max_length, output, pieces, known)

    def __call__(self, tokens: Tensor) -> Tensor:
        """Each hypothesis sends two tokens through the network: its last word, and a [MASK] after it."""
        (photos, width), used = tokens.shape, self.visible.shape[2]
        self._reserve(used, width)
        both = torch.cat([tokens, torch.full_like(tokens, self.network.mask_token)], dim=1)
        hidden = self.network.embed(both, self.position + torch.arange(2 * width, device=tokens.device) // width)
        itself = torch.eye(width, dtype=torch.bool, device=tokens.device).expand(photos, -1, -1)
        self.visible = torch.cat([self.visible, itself], dim=2)
        visible = torch.cat([self.visible.repeat(1, 2, 1), torch.cat([torch.zeros_like(itself), itself], dim=1)], dim=2)
        for layer, cache in zip(self.network.layers, self.cache, strict=True):
            assert isinstance(layer, Layer)
            cache[:, used : used + 2 * width] = layer.key_value(hidden)  # the next step writes over the [MASK]s
            if cache is self.cache[-1]:
                hidden, visible = hidden[:, width:].contiguous(), visible[:, width:]
            hidden = layer.finish(hidden, layer.attend(layer.query(hidden), cache[:, : used + 2 * width], visible))
        self.position += 1
        logits = self.output(self.network.before_output(hidden)).float()
        if self.pieces is None:
            return logits.log_softmax(dim=2)
        scored = (logits - logits[..., : self.known].logsumexp(dim=2, keepdim=True)).clamp_(max=0)
        never = logits.new_full((photos, width, self.network.shape.vocabulary), -torch.inf)
        return never.index_copy_(2, self.pieces, scored)

    def follow(self, parents: Tensor) -> None:
        self.visible = self.visible[torch.arange(len(parents), device=parents.device)[:, None], parents]

    def select(self, photos: Tensor) -> Self:
        return replace(self, cache=[layer[photos] for layer in self.cache], visible=self.visible[photos])

    def _reserve(self, used: int, width: int) -> None:
        """Make room for all remaining steps at this number of hypotheses."""
        if used + 2 * width > self.cache[0].shape[1]:
            capacity = used + (max(self.max_length - self.position, 1) + 1) * width
            for number, old in enumerate(self.cache):
                self.cache[number] = old.new_empty(len(old), capacity, old.shape[2])
                self.cache[number][:, :used] = old[:, :used]
