"""The one way in to search: greedy or by beam, with or without constraints and the repeat penalty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from noc_lightning.core import ModelError
from noc_lightning.decoding.automaton import Constraint
from noc_lightning.decoding.beam import beam_search
from noc_lightning.decoding.repeats import with_repeat_penalty
from noc_lightning.decoding.sampling import greedy
from noc_lightning.decoding.stepper import Alphabet, Hypothesis, Stepper


@dataclass(frozen=True)
class Search:
    """Its settings are those of `CaptioningModule`, which documents them."""

    max_length: int
    beam_size: int = 1
    length_penalty: float = 1.0
    repeat_penalty: float = 0.0

    def __call__(
        self,
        step: Stepper,
        photos: int,
        alphabet: Alphabet,
        constraints: Sequence[Sequence[Constraint]] | None = None,
        must_meet: Sequence[int] | None = None,
        look_ahead: int | None = None,
        runners_up: int = 0,
    ) -> list[Hypothesis]:
        """Each photo's caption. `beam_search` explains the last four arguments."""
        step = with_repeat_penalty(step, alphabet, self.repeat_penalty)
        constraints = constraints or [()] * photos
        must_meet = must_meet or [len(wanted) for wanted in constraints]
        # A beam of one weighs ending at every step, which greedy decoding does not. So photos without constraints
        # are decoded apart, and no caption depends on the rest of its batch.
        by_beam = [row for row in range(photos) if self.beam_size > 1 or constraints[row]]
        by_greedy = [row for row in range(photos) if row not in by_beam]

        def stepper_for(rows: list[int]) -> Stepper:
            return step if len(rows) == photos else step.select(torch.tensor(rows, device=alphabet.banned.device))

        captions: dict[int, Hypothesis] = {}
        if by_greedy:
            found = greedy(stepper_for(by_greedy), len(by_greedy), alphabet, self.max_length)
            captions.update(zip(by_greedy, found, strict=True))
        if by_beam:
            settings = self.max_length, self.beam_size, self.length_penalty
            wanted = [constraints[row] for row in by_beam], [must_meet[row] for row in by_beam]
            found = beam_search(
                stepper_for(by_beam), len(by_beam), alphabet, *settings, *wanted, look_ahead, runners_up
            )
            captions.update(zip(by_beam, found, strict=True))
        if any(math.isnan(score) for caption in captions.values() for score in caption.scores):
            raise ModelError("The captioner gives scores that are not numbers: it has diverged, or overflows in fp16.")
        return [captions[row] for row in range(photos)]
