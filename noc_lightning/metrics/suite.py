"""All metrics on all parts of a test set: the code behind `score`, `validate` and `test`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from noc_lightning import __version__
from noc_lightning.core import say
from noc_lightning.metrics.base import CaptionMetric, Corpus, Sample
from noc_lightning.metrics.bleu import Bleu
from noc_lightning.metrics.chair import Chair
from noc_lightning.metrics.cider import Cider
from noc_lightning.metrics.degeneracy import Degeneracy
from noc_lightning.metrics.fluency import Fluency
from noc_lightning.metrics.java import MetricUnavailableError
from noc_lightning.metrics.meteor import Meteor
from noc_lightning.metrics.novel_object_f1 import NovelObjectF1
from noc_lightning.metrics.object_precision_recall import ObjectPrecisionRecall
from noc_lightning.metrics.rouge import RougeL
from noc_lightning.metrics.spice import Spice
from noc_lightning.text import tokenizer
from noc_lightning.text.word_rules import WordRule

ENTIRE, NOVEL = "entire", "novel-objects"
HEADLINE = ("Bleu_4", "METEOR", "CIDEr", "SPICE", "F1")
Scores = dict[str, dict[str, float]]
"""By group of photos, then by metric."""


@dataclass(frozen=True)
class Measured:
    """One group of photos, and each metric's statistics for them."""

    photos: int
    statistics: list[tuple[CaptionMetric, np.ndarray]]

    def scores(self, weights: np.ndarray | None = None) -> dict[str, float]:
        """`weights` says how often each photo counts."""
        scores: dict[str, float] = {}
        for metric, rows in self.statistics:
            scores |= metric.summarise(rows.sum(axis=0) if weights is None else weights @ rows, self.photos)
        return scores

    def only(self, names: Iterable[str]) -> "Measured":
        """With just the metrics that give these scores."""
        wanted = set(names)
        kept = [(m, rows) for m, rows in self.statistics if wanted & m.summarise(rows.sum(axis=0), self.photos).keys()]
        return Measured(self.photos, kept)


class Suite:
    """BLEU, ROUGE-L, CIDEr and the shares of degenerate captions, and what the arguments add.

    Args:
        novel_objects: Adds their F1, and a group of the photos whose references mention one.
        classes: Adds fluency; and CHAIR and object precision and recall, where samples have labels.
        java: Whether to try METEOR and SPICE.
    """

    def __init__(
        self,
        novel_objects: Sequence[str] = (),
        f1_rule: WordRule = "inclusive",
        classes: Sequence[str] = (),
        java: bool = True,
        frequencies_from: Iterable[Sequence[str]] | None = None,
        corenlp: str | None = None,
        time_limit: float = 1800,
    ) -> None:
        self.settings = {"novel_objects": list(novel_objects), "f1_rule": f1_rule, "classes": list(classes)}
        self.cider = Cider(frequencies_from)
        self.f1 = NovelObjectF1(novel_objects, f1_rule) if novel_objects else None
        self.objects = ObjectPrecisionRecall(classes) if classes else None
        chair, fluency = (Chair(classes), Fluency(classes)) if classes else (None, None)
        meteor, spice = (Meteor(time_limit), Spice(corenlp, time_limit)) if java else (None, None)
        listed = [Bleu(), meteor, RougeL(), self.cider, spice, fluency, self.f1, self.objects, chair, Degeneracy()]
        self.metrics: list[CaptionMetric] = [metric for metric in listed if metric is not None]

    @property
    def signature(self) -> str:
        """The settings that two scores must share to be compared."""
        frequencies = f"corpus-of-{self.cider.frequencies.photos}" if self.cider.frequencies else "scored-references"
        rule = self.f1.rule if self.f1 else "none"
        return f"tokenizer:{tokenizer.NAME}|df:{frequencies}|f1:{rule}|version:{__version__}"

    def scores(self, samples: Sequence[Sample]) -> Scores:
        return {group: measured.scores() for group, measured in self.measure(samples).items()}

    def measure(self, samples: Sequence[Sample]) -> dict[str, Measured]:
        """Each group is a corpus of its own, with its own document frequencies, as in published nocaps scores."""
        corpus = Corpus(samples)
        whole = self._statistics(corpus)
        measured = {}
        for group, positions in self._groups(corpus).items():
            part = corpus.subset(positions)
            rows = [(m, m.statistics(part) if m.depends_on_corpus else table[positions]) for m, table in whole]
            measured[group] = Measured(len(positions), rows)
        return {ENTIRE: Measured(len(samples), whole), **measured}

    def _statistics(self, corpus: Corpus) -> list[tuple[CaptionMetric, np.ndarray]]:
        has_labels = any(sample.labels is not None for sample in corpus.samples)
        metrics = [
            metric for metric in self.metrics if has_labels or not isinstance(metric, ObjectPrecisionRecall | Chair)
        ]
        return self._try_each(metrics, lambda metric: metric.statistics(corpus).astype(np.float64))

    def drop_those_of_references(self) -> None:
        self.metrics = [one for one in self.metrics if isinstance(one, ObjectPrecisionRecall | Chair | Degeneracy)]

    def drop_unavailable(self) -> None:
        """Say now, before any work, which metrics cannot be computed here."""
        self._try_each(self.metrics, lambda metric: metric.check_available())

    def _try_each(
        self, metrics: list[CaptionMetric], work: Callable[[CaptionMetric], Any]
    ) -> list[tuple[CaptionMetric, Any]]:
        found, reasons = [], defaultdict(list)
        for metric in metrics:
            try:
                found.append((metric, work(metric)))
            except MetricUnavailableError as error:
                reasons[str(error)].append(type(metric).__name__.upper())
                self.metrics = [other for other in self.metrics if other is not metric]  # said once
        for reason, names in reasons.items():
            say(f"{' and '.join(names)} not computed: {reason}.")
        return found

    def _groups(self, corpus: Corpus) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {"in-domain": [], "near-domain": [], "out-domain": []}
        for position, sample in enumerate(corpus.samples):
            if sample.domain and sample.domain != ENTIRE:
                groups.setdefault(sample.domain, []).append(position)
        if self.f1 is not None:
            groups[NOVEL] = np.flatnonzero(self.f1.positives(corpus).any(axis=1)).tolist()
        return {name: positions for name, positions in groups.items() if positions}
