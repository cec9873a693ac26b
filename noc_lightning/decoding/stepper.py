"""What a search needs of a model."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, Self

from torch import Tensor, nn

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


class Alphabet(nn.Module):
    """What a search must know of a vocabulary. It is a module so that its masks follow their owner to its device.

    Args:
        banned: (vocabulary,), true for tokens that are written only where a constraint asks for them.
        continues: (vocabulary,), true for pieces that continue a word.
        function_tokens: The tokens of words such as "a" and "of", which a caption may well repeat.
    """

    banned: Tensor
    continues: Tensor
    starts_content_word: Tensor

    def __init__(
        self, start: int, end: int, banned: Tensor, continues: Tensor, function_tokens: Iterable[int] = ()
    ) -> None:
        super().__init__()
        self.start, self.end = start, end
        starts_content_word = ~continues
        starts_content_word[list(function_tokens)] = False
        for name, mask in (("banned", banned), ("continues", continues), ("starts_content_word", starts_content_word)):
            self.register_buffer(name, mask, persistent=False)


class Hypothesis(NamedTuple):
    """A caption that a search has found.

    Attributes:
        tokens: Without the end token.
        scores: What the stepper gave each of them, and then the end token, unless the caption was cut before it.
        runners_up: The next best captions that a beam search met on its way, if it was asked to keep some.
    """

    tokens: list[int]
    scores: list[float]
    runners_up: Sequence["Hypothesis"] = ()

    @classmethod
    def until_end(cls, tokens: list[int], scores: list[float], end: int) -> "Hypothesis":
        length = tokens.index(end) if end in tokens else len(tokens)
        return cls(tokens[:length], scores[: length + 1])
