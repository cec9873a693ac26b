"""What all caption metrics share.

A metric is two functions: a row of statistics for each photo, and the scores from the sum of those rows.
Scores on a subset, bootstrap intervals and paired tests then need only sums of rows.
"""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from noc_lightning.core import InputError
from noc_lightning.metrics.ngrams import Overlap, ReferenceIndex
from noc_lightning.text.tokenizer import tokenize


class Sample(NamedTuple):
    """One photo's caption, and what it is judged against."""

    id: int | str | None
    caption: str
    references: Sequence[str] = ()
    labels: Sequence[str] | None = None
    domain: str | None = None


class Corpus:
    """Samples, with the work that metrics share done once."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples

    @cached_property
    def captions(self) -> list[list[str]]:
        return [tokenize(sample.caption) for sample in self.samples]

    @cached_property
    def references(self) -> list[list[list[str]]]:
        for position, sample in enumerate(self.samples):
            if not sample.references:
                raise InputError(f"Photo {position if sample.id is None else sample.id} has no references.")
        return [[tokenize(reference) for reference in sample.references] for sample in self.samples]

    @cached_property
    def overlap(self) -> Overlap:
        return ReferenceIndex(self.references).overlap(self.captions, np.arange(len(self.samples)))

    def subset(self, positions: Sequence[int]) -> "Corpus":
        part = Corpus([self.samples[position] for position in positions])
        for name in vars(self).keys() & {"captions", "references"}:
            setattr(part, name, [getattr(self, name)[position] for position in positions])
        return part


class CaptionMetric(Metric):
    """`compute` gives one tensor where a metric has one score, and a dictionary where it has several."""

    is_differentiable = False
    full_state_update = False
    depends_on_corpus = False
    """Whether a photo's statistics change with the other photos, as CIDEr's do."""

    rows: list[Tensor]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.add_state("rows", [], dist_reduce_fx="cat")  # JSON Lines: only tensors travel between ranks

    def check_available(self) -> None:
        """Raise `MetricUnavailableError` now if it cannot be computed here."""

    def statistics(self, corpus: Corpus) -> np.ndarray:
        """(photos, statistics)."""
        raise NotImplementedError

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        """The scores, from the statistics summed over photos."""
        raise NotImplementedError

    def scores(self, corpus: Corpus) -> dict[str, float]:
        return self.summarise(self.statistics(corpus).sum(axis=0), len(corpus.samples))

    def update(
        self,
        captions: Sequence[str],
        references: Sequence[Sequence[str]] | None = None,
        labels: Sequence[Sequence[str]] | None = None,
        ids: Sequence[int | str] | None = None,
    ) -> None:
        """Add photos. With `ids`, a photo that comes twice, as in DDP's padded last batch, counts once."""
        if isinstance(captions, str) or any(isinstance(texts, str) for texts in [*(references or ()), *(labels or ())]):
            raise InputError('Pass a list of captions and a list for each of them: (["a dog"], [["a pup", "a dog"]]).')
        if any(given is not None and len(given) != len(captions) for given in (references, labels, ids)):
            raise InputError(f"There are {len(captions)} captions, but another number of references, labels or ids.")
        lines = []
        for row, caption in enumerate(captions):
            truth = list(references[row]) if references else [], list(labels[row]) if labels else None
            lines.append(json.dumps([ids[row] if ids else None, caption, *truth]))
        content = bytearray("\n".join([*lines, "", ""]).encode())
        self.rows.append(torch.frombuffer(content, dtype=torch.uint8).to(self.device))

    def compute(self) -> Tensor | dict[str, Tensor]:
        lines = dim_zero_cat(self.rows).cpu().numpy().tobytes().splitlines() if len(self.rows) else []
        samples = [Sample(*json.loads(line)) for line in lines if line]
        if not samples:
            raise InputError(f"{type(self).__name__} has no captions to score. Call `update` first.")
        once = {(position,) if sample.id is None else sample.id: sample for position, sample in enumerate(samples)}
        scores = self.scores(Corpus(list(once.values())))
        tensors = {name: torch.tensor(score, device=self.device) for name, score in scores.items()}
        return next(iter(tensors.values())) if len(tensors) == 1 else tensors


def ratio(part: Any, whole: Any) -> np.ndarray:
    """part / whole, and 0 where whole is 0."""
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=np.asarray(whole) != 0)
