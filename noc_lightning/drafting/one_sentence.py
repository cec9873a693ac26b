"""The stepper that keeps a pretrained model to one sentence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from noc_lightning.decoding.stepper import Stepper
from noc_lightning.drafting.settings import DRAFTING
from noc_lightning.networks.image_to_text.tokens import Marks, with_one_ending


@dataclass
class OneSentence:
    """Wraps a stepper, so that `end` has the probability of the sentence's ending in any way.

    A full stop is therefore never written, except after an abbreviation, as in "St. Bernard".

    Attributes:
        steers: Whether to choose how the sentence opens, and to keep it from ending at once.
        opening: The tokens with which it must open, and after which it must go on.
    """

    step: Stepper
    marks: Marks
    steers: bool = True
    opening: Sequence[int] = ()
    written: int = 0

    def __call__(self, tokens: Tensor) -> Tensor:
        scores = with_one_ending(self.step(tokens), tokens, self.marks)
        if self.written < len(self.opening):
            scores = torch.full_like(scores, -torch.inf)
            scores[..., self.opening[self.written]] = 0
        elif self.opening and self.written < len(self.opening) + DRAFTING.fewest_tokens_after_opening:
            scores[..., self.marks.end] = -torch.inf
        elif self.steers and self.written == 0:
            scores = scores.masked_fill(~self.marks.openings, -torch.inf).log_softmax(dim=2)
        elif self.steers and self.written < DRAFTING.fewest_tokens:
            scores[..., self.marks.end] = -torch.inf
        self.written += 1
        return scores

    def follow(self, parents: Tensor) -> None:
        self.step.follow(parents)

    def select(self, photos: Tensor) -> Self:
        return replace(self, step=self.step.select(photos))
