"""What a loss is given: one batch, and the captioner's abilities on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Protocol

import torch
from torch import Tensor

from noc_lightning.data.batch import Batch
from noc_lightning.decoding.sampling import sample
from noc_lightning.objectives.writer import OnePassWriter, Predictions, Tokens, Writer


class Learner(Protocol):
    """Whoever trains a writer, and keeps the log."""

    max_length: int

    @property
    def writer(self) -> Writer: ...

    def note(self, name: str, value: Tensor | float) -> None: ...

    def note_example(self, name: str, text: str) -> None: ...


class LossInput:
    """The photos of one training or validation step. What it computes is kept, so all losses share it.

    Attributes:
        batch: The photos. `captioned` and `uncaptioned` are the inputs for either half.
    """

    def __init__(self, module: Learner, batch: Batch) -> None:
        self.module, self.writer, self.batch = module, module.writer, batch

    def __len__(self) -> int:
        return len(self.batch)

    @cached_property
    def captioned(self) -> "LossInput":
        return self.part([row for row, references in enumerate(self.batch.references) if references])

    @cached_property
    def uncaptioned(self) -> "LossInput":
        return self.part([row for row, references in enumerate(self.batch.references) if not references])

    def part(self, rows: Sequence[int]) -> "LossInput":
        return self if len(rows) == len(self) else LossInput(self.module, self.batch.take(rows))

    @cached_property
    def context(self) -> Any:
        return self.writer.encode(self.batch)

    def predict(
        self, photos: Sequence[int], captions: Sequence[Tokens], skip: Sequence[int] | None = None
    ) -> Predictions:
        """Score given captions in one pass, with a gradient.

        Args:
            photos: Each caption's row in the batch.
            captions: Tokens without a start token, and with the end token if that is to be scored.
            skip: For each caption, how many first tokens are only context.
        """
        captions = [caption[: self.writer.max_tokens] for caption in captions]
        if isinstance(self.writer, OnePassWriter) and "context" not in vars(self):
            context = self.writer.unencoded(self.batch)
        else:
            context = self.context
        return self.writer.predict(context, photos, captions, skip or [0] * len(captions))

    @contextmanager
    def writing(self) -> Iterator[Any]:
        """A context for decoding inside a training step: no graph and no dropout."""
        shared = None if self.writer.has_dropout else self.context
        was_training = self.writer.training
        try:
            self.writer.train(False)
            with torch.no_grad():
                yield self.writer.encode(self.batch) if shared is None else shared
        finally:
            self.writer.train(was_training)
            torch.clear_autocast_cache()  # it now holds copies of the weights that have no graph

    def sample(self, samples: int, with_greedy: bool = False) -> list[list[list[int]]]:
        """For each photo its greedy caption, if asked for, then `samples` drawn ones; all without the end token."""
        length = self.module.max_length
        with self.writing() as context:
            stepper = self.writer.stepper(context, length)
            drawn = sample(stepper, len(self), self.writer.alphabet, length, samples, with_greedy)
        return [[caption.tokens for caption in of_photo] for of_photo in drawn]

    @cached_property
    def greedy(self) -> list[list[int]]:
        return [captions[0] for captions in self.sample(0, with_greedy=True)]

    def log(self, name: str, value: Tensor | float) -> None:
        self.module.note(name, value)

    def show(self, name: str, text: str) -> None:
        """Keep an example, of which a few are printed after each epoch."""
        self.module.note_example(name, text)
