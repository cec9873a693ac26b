"""The language model of a captioner that reads a photo as some tokens of its prompt, such as SmolVLM or LLaVA.

A photo has one row: its prompt, and behind that the tokens of all its captions or hypotheses. A mask lets each token
see the prompt and its own caption, so the prompt is read once and kept once, however many captions there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from noc_lightning.networks.devices import attention_for_any_shape
from noc_lightning.networks.prefixes import as_tree, slots_in_rows, visible_nodes

FAMILIES = ("idefics3", "smolvlm", "llava")
"""Those whose language model is causal throughout, and counts positions along one axis."""

_SPARE_SLOTS = 32


class _Tree(NamedTuple):
    """Some photos' captions, with each beginning that they share laid out once. Node 0 is the prompt's last token.

    Attributes:
        tokens: (photos, nodes - 1).
        depths: (photos, nodes - 1), from 0.
        visible: (photos, nodes - 1, nodes - 1): a node's ancestors, and itself.
        paths: For each caption, the nodes after which its tokens come.
    """

    tokens: Tensor
    depths: Tensor
    visible: Tensor
    paths: list[list[int]]

    @classmethod
    def of(cls, rows: Sequence[int], captions: Sequence[Sequence[int]], device: torch.device) -> "_Tree":
        """`rows` gives each caption's photo, counted from 0."""
        nodes, of_token = as_tree(rows, [caption[:-1] for caption in captions])
        slots = slots_in_rows(nodes.photos)
        grid = np.zeros((4, max(rows) + 1, slots.max(initial=-1) + 1), np.int64)
        # Counted from 1, so that the grid's padding lies in no range.
        grid[:, nodes.photos, slots] = nodes.tokens, nodes.positions, nodes.first + 1, nodes.last + 1
        tokens, depths, first, last = torch.from_numpy(grid).to(device)
        in_turn = iter((slots[of_token] + 1).tolist())
        paths = [[0, *(next(in_turn) for _ in caption[:-1])] for caption in captions]
        return cls(tokens, depths, visible_nodes(depths, first, last), paths)


def read_captions(network: Any, prompts: Tensor, photos: Sequence[int], captions: Sequence[Sequence[int]]) -> Tensor:
    """The hidden states that predict each token of each caption, in one pass: (all their tokens, width).

    Args:
        prompts: (photos, slots, width).
        photos: Each caption's row in `prompts`.
    """
    row_of = {photo: row for row, photo in enumerate(dict.fromkeys(photos))}
    rows, prompts = [row_of[photo] for photo in photos], prompts[list(row_of)]
    tree, slots = _Tree.of(rows, captions, prompts.device), prompts.shape[1]
    embeddings = torch.cat([prompts, network.get_input_embeddings()(tree.tokens)], dim=1)
    positions, visible = _in_order(prompts)
    positions = torch.cat([positions, slots + tree.depths], dim=1)
    visible = torch.cat([pad(visible, (0, tree.tokens.shape[1])), _after_prompt(slots, tree.visible)], dim=1)
    hidden = _run(network, embeddings, positions, visible, None)[:, slots - 1 :]
    places = [(row, node) for row, path in zip(rows, tree.paths, strict=True) for node in path]
    return hidden[torch.tensor(places, device=hidden.device).unbind(1)]


def _in_order(prompts: Tensor) -> tuple[Tensor, Tensor]:
    """The prompts' positions, (photos, slots), and the slots that each sees, (photos, slots, slots)."""
    positions = torch.arange(prompts.shape[1], device=prompts.device).expand(len(prompts), -1)
    return positions, positions[:, :, None] >= positions[:, None]


def _after_prompt(slots: int, visible: Tensor) -> Tensor:
    """Tokens see the whole prompt, before what they see of each other: (photos, tokens, tokens)."""
    return pad(visible, (slots, 0), value=True)


def log_probabilities(network: Any, hidden: Tensor) -> Tensor:
    """(..., width) -> (..., vocabulary), in single precision."""
    return network.get_output_embeddings()(hidden).float().log_softmax(dim=-1)


@dataclass
class _KeysAndValues:
    """A cache for transformers' attention layers, which is written in place. Both are (photos, heads, slots, width)."""

    layers: list[list[Tensor]] = field(default_factory=list)
    used: int = 0

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        if layer == len(self.layers):
            self.layers.append([keys, values])
            return keys, values
        end, kept = self.used + keys.shape[2], self.layers[layer]
        for number, new in enumerate((keys, values)):
            if end > kept[number].shape[2]:
                room = new.new_empty(*new.shape[:2], new.shape[2] + _SPARE_SLOTS, new.shape[3])
                kept[number] = torch.cat([kept[number][:, :, : self.used], room], dim=2)
            kept[number][:, :, self.used : end] = new
        return kept[0][:, :, :end], kept[1][:, :, :end]

    def get_seq_length(self, *_: Any) -> int:
        return self.used

    def take(self, photos: Tensor) -> "_KeysAndValues":
        return _KeysAndValues([[part.index_select(0, photos) for part in layer] for layer in self.layers], self.used)


@dataclass
class SharedPromptStepper:
    """Reordering beams reorders their masks, and never copies the cache. Any start token will do.

    Attributes:
        visible: (photos, hypotheses, slots in use): the slots that each hypothesis descends from.
        positions: (photos, 1), of the next token.
        next_scores: (photos, vocabulary), until the first call takes them.
    """

    network: Any
    cache: _KeysAndValues
    visible: Tensor
    positions: Tensor
    next_scores: Tensor | None
    vocabulary: int

    @classmethod
    def begin(cls, network: Any, prompts: Tensor) -> Self:
        cache, (positions, visible) = _KeysAndValues(), _in_order(prompts)
        scores = log_probabilities(network, _run(network, prompts, positions, visible, cache)[:, -1])
        return cls(network, cache, visible[:, -1:], positions[:, -1:] + 1, scores, scores.shape[1])

    def __call__(self, tokens: Tensor) -> Tensor:
        if self.next_scores is not None:
            scores, self.next_scores = self.next_scores, None
            return scores[:, None]
        itself = torch.eye(tokens.shape[1], dtype=torch.bool, device=tokens.device)
        self.visible = torch.cat([self.visible, itself.expand(len(tokens), -1, -1)], dim=2)
        embeddings = self.network.get_input_embeddings()(tokens)
        hidden = _run(self.network, embeddings, self.positions.expand_as(tokens), self.visible, self.cache)
        self.positions = self.positions + 1
        return log_probabilities(self.network, hidden)

    def read_ahead(self, photo: int, captions: Sequence[Sequence[int]]) -> tuple[Tensor, list[list[int]]]:
        """For a stepper that has written nothing: one photo's captions in one pass, which leaves it as it is.

        Returns the log-probabilities after each distinct beginning, (beginnings, vocabulary), and for each caption
        the beginnings that its tokens follow.
        """
        own = self.select(torch.tensor([photo], device=self.positions.device))
        tree = _Tree.of([0] * len(captions), captions, self.positions.device)
        assert own.next_scores is not None
        if not tree.tokens.shape[1]:
            return own.next_scores, tree.paths
        embeddings = self.network.get_input_embeddings()(tree.tokens)
        visible = _after_prompt(own.cache.used, tree.visible)
        hidden = _run(self.network, embeddings, own.positions + tree.depths, visible, own.cache)
        return torch.cat([own.next_scores, log_probabilities(self.network, hidden[0])]), tree.paths

    def answer(self, photos: Sequence[int], slots: int, questions: Sequence[Sequence[int]]) -> Tensor:
        """(questions, vocabulary): what follows each question, if it stands after the prompt's first `slots` slots.

        Args:
            photos: Each question's.
        """
        row_of = {photo: row for row, photo in enumerate(dict.fromkeys(photos))}
        rows, cache = [row_of[photo] for photo in photos], self.cache.take(self.positions.new_tensor(list(row_of)))
        cache.used = slots
        tree = _Tree.of(rows, [[*question, 0] for question in questions], self.positions.device)
        embeddings = self.network.get_input_embeddings()(tree.tokens)
        hidden = _run(self.network, embeddings, slots + tree.depths, _after_prompt(slots, tree.visible), cache)
        return log_probabilities(self.network, hidden[rows, [path[-1] - 1 for path in tree.paths]])

    def follow(self, parents: Tensor) -> None:
        self.visible = self.visible[torch.arange(len(parents), device=parents.device)[:, None], parents]

    def select(self, photos: Tensor) -> Self:
        """A copy, so that this stepper can serve another search."""
        return replace(
            self,
            cache=self.cache.take(photos),
            visible=self.visible[photos],
            positions=self.positions[photos],
            next_scores=None if self.next_scores is None else self.next_scores[photos],
        )


def _run(network: Any, embeddings: Tensor, positions: Tensor, visible: Tensor, cache: _KeysAndValues | None) -> Tensor:
    """`visible` is (photos, new tokens, all slots). Returns the last hidden states, (photos, new tokens, width)."""
    mask = embeddings.new_zeros(visible.shape).masked_fill_(~visible, -torch.inf)[:, None]
    with attention_for_any_shape(embeddings.device):
        outputs = network.get_decoder()(
            inputs_embeds=embeddings, position_ids=positions, attention_mask=mask, cache=cache, use_cache=False
        )
    if cache is not None:
        cache.used += embeddings.shape[1]
    return outputs.last_hidden_state
