"""The Oscar / VinVL captioner: BERT over a caption, tags and regions.

Tags and regions (the *context*) never attend to the caption, so their keys and values are computed once a photo and
serve all its captions, samples and beams.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear

from noc_lightning.networks.linear import speed_up_linear_layers
from noc_lightning.networks.prefixes import Nodes, as_tree, slots_in_rows, visible_nodes
from noc_lightning.objectives.writer import Tokens
from noc_lightning.p2c.layers import BertShape, Dropout, Layer, Layout

CAPTION_SLOTS = 40
"""Tags take their positions from here on, whatever the caption's length."""
BOX_VALUES = 6
_SLOTS_ON_CUDA = 16


class Context(NamedTuple):
    """Each layer's keys and values, (photos, slots, 2 x width), and which slots are no padding, (photos, slots)."""

    keys_values: list[Tensor]
    present: Tensor

    def take(self, photos: Tensor) -> "Context":
        return Context([layer.index_select(0, photos) for layer in self.keys_values], self.present[photos])


class ContextInput(NamedTuple):
    """Each photo's tag tokens, and its regions: (photos, regions, features + 6), of which `counts` are no padding."""

    tags: Sequence[Tokens]
    regions: Tensor
    counts: Sequence[int]


class BertCaptioner(nn.Module):
    """The output matrix is the word embeddings, and both are frozen. An untied one, from Oscar, is trained."""

    def __init__(
        self, shape: BertShape, region_width: int, mask_token: int, region_norm: bool = True, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.shape, self.mask_token = shape, mask_token
        self.words = nn.Embedding(shape.vocabulary, shape.width).requires_grad_(False)
        self.positions, self.segments = nn.Embedding(shape.positions, shape.width), nn.Embedding(2, shape.width)
        self.embedding_norm = nn.LayerNorm(shape.width, shape.norm_epsilon)
        self.regions = nn.Linear(region_width + BOX_VALUES, shape.width)
        has_norm = region_norm if shape.has_region_norm is None else shape.has_region_norm
        epsilon = shape.region_norm_epsilon or shape.norm_epsilon
        self.region_norm = nn.LayerNorm(shape.width, epsilon) if has_norm else nn.Identity()
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(Layer(shape, dropout) for _ in range(shape.layers))
        self.head, self.head_norm = nn.Linear(shape.width, shape.width), nn.LayerNorm(shape.width, shape.norm_epsilon)
        self.bias = nn.Parameter(torch.zeros(shape.vocabulary))
        self.output = nn.Embedding(shape.vocabulary, shape.width) if shape.is_untied else None
        speed_up_linear_layers(self, is_frozen=False)

    def embed(self, tokens: Tensor, positions: Tensor, segment: int = 0) -> Tensor:
        embedded = self.words(tokens) + self.positions(positions) + self.segments.weight[segment]
        return self.dropout(self.embedding_norm(embedded))

    def output_layer(self, pieces: Tensor | None) -> tuple[Tensor, Tensor]:
        """Weight and bias for these word pieces, or for all."""
        weight = (self.words if self.output is None else self.output).weight
        return (weight, self.bias) if pieces is None else (weight[pieces], self.bias[pieces])

    def before_output(self, hidden: Tensor) -> Tensor:
        return self.head_norm(gelu(self.head(hidden)))

    def logits(self, hidden: Tensor, output: tuple[Tensor, Tensor]) -> Tensor:
        """(..., width) -> (..., pieces), in single precision."""
        return linear(self.before_output(hidden), *output).float()

    def encode(self, given: ContextInput) -> Context:
        hidden, layout, present = self._on_grid(given)
        return Context(self._run(hidden, layout, present[:, None], None, None)[1], present)

    def read_tags(self, given: ContextInput, read: Sequence[int]) -> Tensor:
        """For VIVO: the last hidden states, (len(read), width), at these places among all photos' tag tokens."""
        hidden, layout, present = self._on_grid(given)
        return self._run(hidden, layout, present[:, None], None, self._tensor(read))[0]

    def read_ahead(
        self,
        context: Context | ContextInput,
        photos: Sequence[int],
        inputs: Sequence[Tokens],
        read: Sequence[int] | None = None,
    ) -> Tensor:
        """The two-stream pass: for each input token, the hidden state of a [MASK] put after it.

        That [MASK] sees the context, its caption's real tokens so far, and itself, exactly as in decoding step by step.

        Args:
            context: One that is not encoded yet goes through the layers together with the captions, which is faster.
            photos: Each caption's row in `context`.
            inputs: Each caption's tokens, from [CLS] on.
            read: The places among all input tokens that are wanted; by default all.

        Returns:
            (places read, width).
        """
        words, of_token = as_tree(photos, inputs)
        asked, of_place = np.unique(of_token if read is None else of_token[list(read)], return_inverse=True)
        before = Nodes(*(field[asked] for field in words))
        # A [MASK] lies before no token, so its range is empty.
        masks = before._replace(
            tokens=np.full(len(asked), self.mask_token), positions=before.positions + 1, last=before.first - 1
        )
        nodes = Nodes(*map(np.concatenate, zip(words, masks, strict=True)))
        hidden = self._read(context, nodes, len(words.tokens) + np.arange(len(asked)))
        return hidden.index_select(0, self._tensor(of_place))

    def read_in_place(
        self, context: Context, photos: Sequence[int], inputs: Sequence[Tokens], read: Sequence[int]
    ) -> Tensor:
        """The published pass: one causal stream, in which the caller has masked the tokens at `read`."""
        nodes, of_token = as_tree(photos, inputs, shares=False)
        return self._read(context, nodes, of_token[list(read)])

    def _read(self, context: Context | ContextInput, nodes: Nodes, read: np.ndarray) -> Tensor:
        """All captions of a photo share one row of the grid, and so one copy of its context."""
        hidden, photos = self.embed(self._tensor(nodes.tokens), self._tensor(nodes.positions)), nodes.photos
        # Counted from 1, so that the grid's padding lies in no range.
        facts = np.stack([nodes.positions, nodes.first + 1, nodes.last + 1, np.zeros_like(photos)], axis=1)
        if isinstance(context, ContextInput):
            embedded, of_context = self._embed_context(context)
            hidden, photos = torch.cat([hidden, embedded]), np.concatenate([photos, of_context])
            facts = np.concatenate([facts, np.tile([0, 0, 0, 1], (len(of_context), 1))])
            encoded, layout = None, self._layout(photos, len(context.tags))
        else:
            encoded, layout = context, self._layout(photos, len(context.present))

        positions, first, last, is_context = layout.spread(self._tensor(facts)).unbind(2)
        visible = visible_nodes(positions, first, last) | is_context[:, None].bool()
        if encoded is not None:
            visible = torch.cat([encoded.present[:, None].expand(-1, layout.slots, -1), visible], dim=2)
        return self._run(hidden, layout, visible, encoded, self._tensor(read))[0]

    def _embed_context(self, given: ContextInput) -> tuple[Tensor, np.ndarray]:
        """(tokens, width) for all tags and then all regions, and each token's photo."""
        tokens, positions, tag_photos = _flatten(given.tags)
        region_photos, region_slots = np.nonzero(np.arange(given.regions.shape[1]) < np.array(given.counts)[:, None])
        regions = given.regions[self._tensor(region_photos), self._tensor(region_slots)]
        tags = self.embed(self._tensor(tokens), self._tensor(positions + CAPTION_SLOTS), segment=1)
        hidden = torch.cat([tags, self.dropout(self.region_norm(self.regions(regions))).to(tags.dtype)])
        return hidden, np.concatenate([tag_photos, region_photos])

    def _on_grid(self, given: ContextInput) -> tuple[Tensor, Layout, Tensor]:
        """The embedded context, its layout, and which slots are no padding."""
        hidden, photos = self._embed_context(given)
        layout = self._layout(photos, len(given.tags))
        return hidden, layout, layout.spread(torch.ones_like(layout.places)[:, None])[..., 0].bool()

    def _run(
        self, hidden: Tensor, layout: Layout, visible: Tensor, context: Context | None, read: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        """The hidden states at `read`, and every layer's keys and values.

        Of the last layer, only keys and values are needed for the tokens that are not read.
        """
        kept = []
        for number, layer in enumerate(self.layers):
            assert isinstance(layer, Layer)
            kept.append(layout.spread(layer.key_value(hidden)))
            if number == len(self.layers) - 1:
                if read is None:
                    break
                hidden, layout = hidden.index_select(0, read), layout._replace(places=layout.places[read])
            keys_values = kept[-1] if context is None else torch.cat([context.keys_values[number], kept[-1]], dim=1)
            mixed = layer.attend(layout.spread(layer.query(hidden)), keys_values, visible)
            hidden = layer.finish(hidden, layout.pack(mixed))
        return hidden, kept

    def _layout(self, photo_of_token: np.ndarray, photos: int) -> Layout:
        """Made on the host, so the device never waits."""
        slot = slots_in_rows(photo_of_token)
        slots = int(slot.max(initial=-1)) + 1
        if self.bias.device.type == "cuda":  # few shapes, so that kernels and memory blocks are reused
            slots += -slots % _SLOTS_ON_CUDA
        return Layout(photos, slots, self._tensor(photo_of_token * slots + slot))

    def _tensor(self, values: Sequence[int] | np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.long).to(self.bias.device, non_blocking=True)


def _flatten(sequences: Sequence[Tokens]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All tokens, each one's position, and the number of its sequence."""
    lengths = np.array([len(sequence) for sequence in sequences], np.int64)
    tokens = np.fromiter(chain.from_iterable(sequences), np.int64)
    positions = np.arange(len(tokens)) - np.repeat(lengths.cumsum() - lengths, lengths)
    return tokens, positions, np.repeat(np.arange(len(sequences)), lengths)
