"""BERT's layers, laid out so that no work is spent on padding and keys and values can be kept."""

from dataclasses import dataclass
from typing import NamedTuple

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
    """On the CPU, one random number serves four values. torch draws one for each, which takes a tenth of a step."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p and values.is_cpu):
            return super().forward(values)
        bits = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        kept = bits.view(torch.int16)[: values.numel()].view(values.shape) >= round(self.p * 2**16) - 2**15
        return values * kept.to(values.dtype).div_(1 - self.p)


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
        with attention_for_any_shape(queries.device):
            mixed = scaled_dot_product_attention(heads, keys, values, visible[:, None], self.dropout.p * self.training)
        return mixed.transpose(1, 2).flatten(2)

    def finish(self, hidden: Tensor, mixed: Tensor) -> Tensor:
        hidden = self.attended_norm(hidden + self.dropout(self.attended(mixed)))
        return self.norm(hidden + self.dropout(self.down(gelu(self.up(hidden)))))
