"""Sharing results among the processes of one run."""

from typing import TypeVar

import torch.distributed as distributed

Item = TypeVar("Item")


def gather_batches(batches: list[list[Item]]) -> list[Item]:
    """All ranks' items in the data's order, given that ranks take whole batches in turn."""
    by_rank = [batches]
    if distributed.is_initialized():
        by_rank = [[] for _ in range(distributed.get_world_size())]
        distributed.all_gather_object(by_rank, batches)
    items = []
    for turn in zip(*by_rank, strict=True):
        for batch in turn:
            items += batch
    return items
