"""Stage 1: VIVO pre-training (Hu et al., 2021), on labelled photos without captions."""

from itertools import pairwise
from typing import Any, cast

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from noc_lightning.objectives.loss_input import LossInput
from noc_lightning.objectives.losses.base import Loss
from noc_lightning.p2c.writer import BertWriter


def hungarian_targets(log_probabilities: Tensor, targets: Tensor, counts: list[int]) -> Tensor:
    """Tags have no order, so each photo's masked tokens go to its masked slots by the matching of least cost 1 - p.

    Args:
        log_probabilities: (masked slots, pieces), photo after photo.
        targets: (masked slots,), in the order in which they were masked.
        counts: Each photo's number of masked slots.
    """
    costs = (1 - log_probabilities.detach()[:, targets].exp()).nan_to_num(1).cpu().numpy()
    starts = np.cumsum([0, *counts])
    order = [start + linear_sum_assignment(costs[start:end, start:end])[1] for start, end in pairwise(starts)]
    return targets[torch.from_numpy(np.concatenate(order)).to(targets.device)]


class Vivo(Loss):
    """Predict masked tags from the other tags and the regions.

    Tags are the true labels in training, and the detected names in validation or where labels are unknown.

    Args:
        mask_share: Of a photo's tags; at least one, and each whole.
        max_tokens: The most tag tokens of a photo.
        hungarian: False gives the plain masked-language loss of the authors' code.
    """

    validates = True

    def __init__(self, mask_share: float = 0.15, max_tokens: int = 15, hungarian: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mask_share, self.max_tokens, self.hungarian = mask_share, max_tokens, hungarian

    def __call__(self, step: LossInput) -> Tensor | None:
        writer = cast(BertWriter, step.writer)
        chance = None if writer.training else torch.Generator().manual_seed(0)  # every validation masks alike
        inputs, read, targets, counts, offset = [], [], [], [], 0
        for labels, detected in zip(step.batch.labels, writer.tags(step.batch), strict=True):
            names = list(dict.fromkeys(labels if writer.training and labels is not None else detected))
            shuffled = [names[row] for row in torch.randperm(len(names), generator=chance).tolist()]
            tags = writer.pieces.encode_whole(shuffled, self.max_tokens)
            masked = torch.randperm(len(tags), generator=chance)[: max(1, round(self.mask_share * len(tags)))].tolist()
            tokens = []
            for number, tag in enumerate(tags):
                tokens += [(token, number in masked) for token in tag]
            inputs.append([writer.pieces.mask if hidden else token for token, hidden in tokens])
            read += [offset + position for position, (_, hidden) in enumerate(tokens) if hidden]
            targets += [token for token, hidden in tokens if hidden]
            counts.append(sum(hidden for _, hidden in tokens))
            offset += len(tokens) + 1  # and [SEP]
        if not read:
            return None
        hidden = writer.network.read_tags(writer.context_input(step.batch, inputs), read)
        log_probabilities = writer.log_probabilities(hidden)
        columns = writer.columns_of(targets)
        if self.hungarian:
            columns = hungarian_targets(log_probabilities, columns, counts)
        step.log("vivo_accuracy", (log_probabilities.argmax(dim=1) == columns).float().mean())
        return -log_probabilities.gather(1, columns[:, None]).mean()
