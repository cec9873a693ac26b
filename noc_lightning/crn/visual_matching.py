"""Stage III: visual matching."""

import torch
from torch import Tensor, nn


class VisualMatcher(nn.Module):
    """S_t = softmax(V h_t) over a photo's detections, where V holds their projected features."""

    def __init__(self, region_width: int, hidden_size: int) -> None:
        super().__init__()
        self.project = nn.Linear(region_width, hidden_size)

    def forward(self, hidden: Tensor, projected: Tensor, present: Tensor) -> Tensor:
        """(captions, steps, hidden), V (captions, detections, hidden) and (captions, detections) -> log S."""
        scores = (hidden @ projected.transpose(1, 2)).float()
        return scores.masked_fill(~present[:, None], torch.finfo(scores.dtype).min).log_softmax(dim=2)


def matching_loss(log_matches: Tensor, right_class: Tensor) -> Tensor:
    """The sum of -log O_t[class], where O_t adds up S_t by class, over the words whose class was detected.

    Both arguments are (captions, steps, detections); `right_class` marks the detections of a pseudo word's class.
    """
    log_classes = log_matches.masked_fill(~right_class, torch.finfo(log_matches.dtype).min).logsumexp(dim=2)
    return -torch.where(right_class.any(dim=2), log_classes, 0).sum()


def by_class(matches: list[float], names: tuple[str, ...]) -> dict[str, float]:
    """O_t from S_t."""
    totals = dict.fromkeys(names, 0.0)
    for name, match in zip(names, matches, strict=False):
        totals[name] += match
    return totals
