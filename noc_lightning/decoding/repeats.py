"""Discouraging a model from saying a word twice."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from noc_lightning.decoding.stepper import Alphabet, Stepper


def with_repeat_penalty(step: Stepper, alphabet: Alphabet, penalty: float) -> Stepper:
    """A word loses `penalty` for each earlier use. Function words and the later pieces of words lose nothing."""
    return RepeatPenalty(step, penalty * alphabet.starts_content_word.float()) if penalty else step


@dataclass
class RepeatPenalty:
    """Wraps a stepper: each earlier use of a token lowers its log-probability by its entry in `costs` (vocabulary,)."""

    step: Stepper
    costs: Tensor
    written: Tensor | None = None

    def __call__(self, tokens: Tensor) -> Tensor:
        self.written = tokens[..., None] if self.written is None else torch.cat([self.written, tokens[..., None]], 2)
        return self.step(tokens).scatter_add_(2, self.written, -self.costs[self.written])

    def follow(self, parents: Tensor) -> None:
        self.step.follow(parents)
        if self.written is not None:
            self.written = self.written[torch.arange(len(parents), device=parents.device)[:, None], parents]

    def select(self, photos: Tensor) -> Self:
        written = None if self.written is None else self.written[photos]
        return replace(self, step=self.step.select(photos), written=written)
