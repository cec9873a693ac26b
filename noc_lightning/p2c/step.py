"""What a loss is given: one batch, and the captioner's abilities on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from noc_lightning.data.batch import Batch
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.decoding.sampling import sample
from noc_lightning.p2c.captioner import CAPTION_SLOTS, Context, Tokens
from noc_lightning.parts import Part

if TYPE_CHECKING:
    from noc_lightning.p2c.module import P2CModule


class Predictions(NamedTuple):
    """The captioner's distributions at some tokens of some captions.

    Attributes:
        log_probabilities: (tokens, scored pieces).
        targets: (tokens,), the column of the token that stands there.
        captions: (tokens,), the number of its caption.
    """

    log_probabilities: Tensor
    targets: Tensor
    captions: Tensor

    @property
    def of_targets(self) -> Tensor:
        """(tokens,): log p(token | the tokens before it, photo)."""
        return self.log_probabilities.gather(1, self.targets[:, None])[:, 0]


class Step:
    """One training or validation step.

    Attributes:
        batch: Its photos. `captioned` and `uncaptioned` are steps over either half.
    """

    def __init__(self, module: "P2CModule", batch: Batch) -> None:
        self.module, self.writer, self.batch = module, module.writer, batch

    def __len__(self) -> int:
        return len(self.batch)

    @cached_property
    def captioned(self) -> "Step":
        return self.part([row for row, references in enumerate(self.batch.references) if references])

    @cached_property
    def uncaptioned(self) -> "Step":
        return self.part([row for row, references in enumerate(self.batch.references) if not references])

    def part(self, rows: Sequence[int]) -> "Step":
        return self if len(rows) == len(self) else Step(self.module, self.batch.take(rows))

    @cached_property
    def context(self) -> Context:
        return self.writer.encode(self.batch)

    def predict(
        self, photos: Sequence[int], captions: Sequence[Tokens], skip: Sequence[int] | None = None
    ) -> Predictions:
        """Score given captions in one pass, with a gradient.

        Args:
            photos: Each caption's row in the batch.
            captions: Tokens without [CLS], and with [SEP] if the end is to be scored.
            skip: For each caption, how many first tokens are only context.
        """
        captions = [caption[: CAPTION_SLOTS - 1] for caption in captions]
        tokens = [
            (number, position, token) for number, own in enumerate(captions) for position, token in enumerate(own)
        ]
        read = [place for place, (number, position, _) in enumerate(tokens) if not skip or position >= skip[number]]
        inputs = [[self.writer.pieces.start, *caption][:-1] for caption in captions]
        hidden = self.writer.network.read_ahead(self.context, photos, inputs, read)
        owners = torch.tensor([tokens[place][0] for place in read], dtype=torch.long, device=hidden.device)
        return Predictions(
            self.writer.log_probabilities(hidden), self.writer.columns_of([tokens[p][2] for p in read]), owners
        )

    @contextmanager
    def writing(self) -> Iterator[Context]:
        """For decoding inside a training step: no graph and no dropout."""
        context = self.context if self.module.dropout == 0 else None  # then one encoding serves both
        was_training = self.writer.training
        try:
            self.writer.eval()
            with torch.no_grad():
                yield self.writer.encode(self.batch) if context is None else context
        finally:
            self.writer.train(was_training)
            torch.clear_autocast_cache()  # it now holds copies of the weights that have no graph

    def sample(self, samples: int, with_greedy: bool = False) -> list[list[list[int]]]:
        """For each photo its greedy caption, if asked for, then `samples` drawn ones; all without [SEP]."""
        length = self.module.max_length
        with self.writing() as context:
            return sample(
                self.writer.stepper(context, length), len(self), self.writer.alphabet, length, samples, with_greedy
            )

    @cached_property
    def greedy(self) -> list[list[int]]:
        return [captions[0] for captions in self.sample(0, with_greedy=True)]

    def log(self, name: str, value: Tensor | float) -> None:
        self.module.note(name, value)

    def show(self, name: str, text: str) -> None:
        """Keep an example, of which a few are printed after each epoch."""
        self.module.note_example(name, text)


class Loss(Part):
    """A term of P2C's training loss. Subclasses write `__call__`.

    Args:
        weight: Its factor; 0 switches it off.
        from_epoch: It is left out of earlier epochs.
    """

    validates = False
    """Whether it is also part of the validation loss."""

    def __init__(self, weight: float = 1.0, from_epoch: int = 0) -> None:
        self.weight, self.from_epoch = weight, from_epoch

    def prepare(self, module: "P2CModule", data: CaptionDataModule) -> None:
        """Called before training: load models, and refuse data that does not fit."""

    def __call__(self, step: Step) -> Tensor | None:
        """A scalar, or None where the batch gives nothing to learn."""
        raise NotImplementedError
