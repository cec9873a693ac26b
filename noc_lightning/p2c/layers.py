"""BERT's layers, laid out so that no work is spent on padding and keys and values can be kept."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from noc_lightning.networks.devices import attention_for_any_shape


@dataclass(frozen=True)
class BertShape:
    """BERT's sizes, and what only an Oscar checkpoint sets.

    Attributes:
        has_region_norm: None leaves it to `model.region_norm`.
        is_untied: Whether the output matrix is another than the word embeddings.
    """

    vocabulary: int
    width: int
    layers: int
    heads: int
    inner_width: int
    positions: int
    norm_epsilon: float = 1e-12
    region_norm_epsilon: float | None = None
    has_region_norm: bool | None = None
    is_untied: bool = False


class Layout(NamedTuple):
    """Where packed tokens lie on a (photos, slots) grid. Linear layers see the tokens; only attention sees the grid."""

    photos: int
    slots: int
    places: Tensor

    def spread(self, packed: Tensor) -> Tensor:
        """(tokens, width) -> (photos, slots, width), with zeros between."""
        grid = packed.new_zeros(self.photos * self.slots, packed.shape[1])
        return grid.index_copy_(0, self.places, packed).view(self.photos, self.slots, -1)

    def pack(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self.places)


class Dropout(nn.Dropout):
    """On the CPU, a fast generator gives 16 bits for each value. torch's own draws take a tenth of a step."""

    def forward(self, values: Tensor) -> Tensor:
        return values * self._mask(values).div_(1 - self.p) if self.is_own(values) else super().forward(values)

    def add(self, residual: Tensor, values: Tensor) -> Tensor:
        """residual + dropout(values)."""
        if not self.is_own(values):
            return residual + self(values)
        return torch.addcmul(residual, values, self._mask(values), value=1 / (1 - self.p))

    def is_own(self, values: Tensor) -> bool:
        return self.training and self.p > 0 and values.is_cpu

    def _mask(self, values: Tensor) -> Tensor:
        generator = np.random.SFC64(int(torch.randint(2**62, ())))  # seeded by torch, so that runs repeat and resume
        bits = generator.random_raw((values.numel() + 3) // 4)
        drawn = torch.from_numpy(bits.view(np.int16)[: values.numel()]).view(values.shape)
        return (drawn >= round(self.p * 2**16) - 2**15).view(torch.uint8).to(values.dtype)


class Layer(nn.Module):
    """x -> LayerNorm(x + Attention(x)) -> LayerNorm(. + FeedForward(.)), in three calls."""

    def __init__(self, shape: BertShape, dropout: float) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query, self.key_value = nn.Linear(shape.width, shape.width), nn.Linear(shape.width, 2 * shape.width)
        self.attended = nn.Linear(shape.width, shape.width)
        self.attended_norm = nn.LayerNorm(shape.width, shape.norm_epsilon)
        self.up, self.down = nn.Linear(shape.width, shape.inner_width), nn.Linear(shape.inner_width, shape.width)
        self.norm = nn.LayerNorm(shape.width, shape.norm_epsilon)
        self.dropout = Dropout(dropout)

    def attend(self, queries: Tensor, keys_values: Tensor, visible: Tensor) -> Tensor:
        """(photos, queries, width), (photos, keys, 2 x width) and (photos, queries or 1, keys) -> like `queries`.

        The mask is boolean, so no large negative number can overflow in half precision.
        """
        keys, values = keys_values.unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        heads = queries.unflatten(2, (self.heads, -1)).transpose(1, 2)
        if self.dropout.is_own(queries):  # torch has no fused kernel with dropout there
            scores = (heads * heads.shape[3] ** -0.5) @ keys.mT + torch.where(visible[:, None], 0, -torch.inf)
            mixed = self.dropout(scores.softmax(dim=3)) @ values
        else:
            with attention_for_any_shape(queries.device):
                share = self.dropout.p * self.training
                mixed = scaled_dot_product_attention(heads, keys, values, visible[:, None], share)
        return mixed.transpose(1, 2).flatten(2)

    def finish(self, hidden: Tensor, mixed: Tensor) -> Tensor:
        hidden = self.attended_norm(self.dropout.add(hidden, self.attended(mixed)))
        return self.norm(self.dropout.add(hidden, self.down(gelu(self.up(hidden)))))
