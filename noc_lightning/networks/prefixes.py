"""A photo's captions as a tree of their beginnings, so that "a man" is read once for all that begin so."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Nodes(NamedTuple):
    """One entry for each token that is read. Each field is (nodes,).

    The captions are numbered so that those which pass through a node are `first` to `last`. So a node comes before
    another in a caption if its position is lower and its range holds the other's `first`.
    """

    tokens: np.ndarray
    positions: np.ndarray
    photos: np.ndarray
    first: np.ndarray
    last: np.ndarray


def as_tree(photos: Sequence[int], captions: Sequence[Sequence[int]], shares: bool = True) -> tuple[Nodes, np.ndarray]:
    """The nodes, and the node of each of the captions' tokens in turn. Unless it `shares`, each has its own."""
    nodes: list[list[int]] = []
    paths: list[list[int]] = [[] for _ in captions]
    previous: list[int] = []
    for number, row in enumerate(sorted(range(len(captions)), key=lambda row: (photos[row], list(captions[row])))):
        is_shared = shares and bool(previous) and nodes[previous[0]][2] == photos[row]
        for position, token in enumerate(captions[row]):
            is_shared = is_shared and position < len(previous) and nodes[previous[position]][0] == token
            if is_shared:
                nodes[previous[position]][4] = number
            else:
                nodes.append([token, position, photos[row], number, number])
            paths[row].append(previous[position] if is_shared else len(nodes) - 1)
        previous = paths[row]
    return Nodes(*np.array(nodes, np.int64).reshape(-1, 5).T), np.array([at for path in paths for at in path], np.int64)


def slots_in_rows(photos: np.ndarray) -> np.ndarray:
    """Each token's column, in a grid where a photo's tokens fill its row from the left, in their order."""
    counts, order = np.bincount(photos), np.argsort(photos, kind="stable")
    slots = np.empty_like(order)
    slots[order] = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
    return slots


def visible_nodes(positions: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """(photos, slots) each -> (photos, slots, slots): a node sees those before it in its captions, and itself."""
    is_on_the_way = (first[:, None] <= first[:, :, None]) & (first[:, :, None] <= last[:, None])
    itself = torch.eye(positions.shape[1], dtype=torch.bool, device=positions.device)
    return (is_on_the_way & (positions[:, None] < positions[:, :, None])) | itself
