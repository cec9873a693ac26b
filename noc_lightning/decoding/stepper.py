"""What a search needs of a model."""

from dataclasses import dataclass
from typing import Protocol, Self

from torch import Tensor

CHECK_EVERY = 4
"""Searches ask which photos are finished only every few steps, since asking makes the host wait for the device."""


class Stepper(Protocol):
    """A model in the middle of writing. Each photo has the same number of hypotheses, at first one."""

    def __call__(self, tokens: Tensor) -> Tensor:
        """Append (photos, hypotheses) tokens; return the next token's float32 log-probabilities, (photos,
        hypotheses, vocabulary), which the caller may overwrite."""

    def follow(self, parents: Tensor) -> None:
        """Let new hypothesis j of photo i continue the old hypothesis `parents[i, j]`. Their number may change."""

    def select(self, photos: Tensor) -> Self:
        """A stepper for these photos alone."""


@dataclass(frozen=True)
class Alphabet:
    """What a search must know of a vocabulary.

    Attributes:
        banned: (vocabulary,), true for tokens that are written only where a constraint asks for them.
        continues: (vocabulary,), true for pieces that continue a word.
    """

    start: int
    end: int
    banned: Tensor
    continues: Tensor


def until_end(tokens: list[int], end: int) -> list[int]:
    return tokens[: tokens.index(end)] if end in tokens else tokens
