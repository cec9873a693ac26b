"""The LightningModule that both methods extend: decoding settings, and the evaluation loops."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from noc_lightning.base import evaluation
from noc_lightning.base.caption import Caption, Trace, Wanted
from noc_lightning.base.constraints import ConstraintFilter
from noc_lightning.base.stored import Assets, StoredModule
from noc_lightning.data.batch import Batch
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.decoding.automaton import Constraint
from noc_lightning.decoding.beam import beam_search
from noc_lightning.decoding.sampling import greedy
from noc_lightning.decoding.stepper import Alphabet, Stepper
from noc_lightning.errors import InputError
from noc_lightning.limits import MAX_CONSTRAINTS
from noc_lightning.metrics.suite import ENTIRE, Scores
from noc_lightning.text.names import Mentions, ObjectName, is_novel, respell
from noc_lightning.vision.detections import Detections


class CaptioningModule(StoredModule):
    """A subclass writes `start`, `build`, `losses` and `write`.

    Args:
        max_length: The most tokens that a caption is given.
        beam_size: 1 is greedy decoding.
        length_penalty: Beam search ranks by log-probability over length to this power.
        repeat_penalty: Beyond the papers: what a word's log-probability loses for each earlier use. Function words
            lose nothing.
        max_constraints: The most detected objects that beam search is constrained by; 0 for none.
        constraints: How those are chosen; by default as in the nocaps baselines.
        java_metrics: Whether `validate` and `test` try METEOR and SPICE. Validation during `fit` never does.
    """

    def __init__(
        self,
        max_length: int = 20,
        beam_size: int = 1,
        length_penalty: float = 1.0,
        repeat_penalty: float = 0.0,
        max_constraints: int = 0,
        constraints: ConstraintFilter | None = None,
        java_metrics: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if min(max_length, beam_size) < 1 or not 0 <= max_constraints <= MAX_CONSTRAINTS:
            raise InputError(
                f"max_length and beam_size must be 1 or more, and max_constraints from 0 to {MAX_CONSTRAINTS}."
            )
        self.max_length, self.beam_size, self.length_penalty = max_length, beam_size, length_penalty
        self.max_constraints, self.constraints = max_constraints, constraints or ConstraintFilter()
        self.repeat_penalty, self.java_metrics = repeat_penalty, java_metrics
        self.explains = False
        """Whether traces are to be complete even where that takes a second search."""
        self.results: evaluation.Results = []
        """The records and captions of the last validation, test or prediction."""
        self._batches: list[evaluation.Results] = []

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Weighted terms by name. A term that the batch gives nothing for is absent."""
        raise NotImplementedError

    def write(self, batch: Batch, wanted: Sequence[Sequence[Wanted]]) -> list[tuple[str, Trace]]:
        raise NotImplementedError

    @property
    def writes_captions(self) -> bool:
        """False in a stage that only pre-trains, and is judged by its loss."""
        return True

    @staticmethod
    def common_assets(data: CaptionDataModule, caption_words: Sequence[str]) -> Assets:
        return {
            "caption_words": list(caption_words),
            "classes": data.detected_classes,
            "ancestors": data.ancestors,
            "width": data.feature_width,
        }

    def build(self, assets: Assets) -> None:
        super().build(assets)
        self._caption_words = set(assets["caption_words"])

    def is_novel(self, name: str) -> bool:
        """Whether no training caption names this object."""
        return is_novel(name, self._caption_words)

    def constraint_names(self, detections: Detections) -> list[str]:
        return self.constraints(detections, self.assets["ancestors"], self.is_novel) if self.max_constraints else []

    def search(
        self,
        step: Stepper,
        photos: int,
        alphabet: Alphabet,
        constraints: Sequence[Sequence[Constraint]] | None = None,
        must_meet: Sequence[int] | None = None,
    ) -> list[list[int]]:
        if self.beam_size > 1:
            return beam_search(
                step, photos, alphabet, self.max_length, self.beam_size, self.length_penalty, constraints, must_meet
            )
        # A beam of one weighs ending at every step, which greedy decoding does not. So photos without constraints
        # are decoded apart, and no caption depends on the rest of its batch.
        captions: dict[int, list[int]] = {}
        for constrained in (False, True):
            if rows := [row for row in range(photos) if bool(constraints and constraints[row]) == constrained]:
                own = step if len(rows) == photos else step.select(torch.tensor(rows, device=self.device))
                if constrained and constraints and must_meet:
                    found = beam_search(
                        own,
                        len(rows),
                        alphabet,
                        self.max_length,
                        1,
                        self.length_penalty,
                        [constraints[r] for r in rows],
                        [must_meet[r] for r in rows],
                    )
                else:
                    found = greedy(own, len(rows), alphabet, self.max_length)
                captions.update(zip(rows, found, strict=True))
        return [captions[row] for row in range(photos)]

    @torch.no_grad()
    def caption(self, batch: Batch, wanted: Sequence[Sequence[Wanted]] | None = None) -> list[Caption]:
        """One caption a photo. The model is shown neither references nor true labels."""
        self._check_built()
        wanted = wanted or [[] for _ in range(len(batch))]
        written = self.write(batch.without_truth(), wanted)
        return [
            self._caption(*pair, found, own) for pair, found, own in zip(written, batch.detections, wanted, strict=True)
        ]

    def _caption(self, text: str, trace: Trace, detections: Detections, wanted: Sequence[Wanted]) -> Caption:
        text = respell(text, [wish.object for wish in wanted])
        found = detections.distinct()
        scores = dict(zip(found.names, found.scores.tolist(), strict=True)) | {w.object.name: w.score for w in wanted}
        asked = {wish.object.name: wish.object for wish in wanted}
        named = Mentions(asked.get(name, name) for name in scores).named_in(text)
        novel = [asked.get(name) or ObjectName(name) for name in named if name in asked or self.is_novel(name)]
        return Caption(text, detections, trace, {name: scores[name] for name in named}, novel)

    def _check_built(self) -> None:
        if not self.assets:
            raise InputError(f"This {type(self).__name__} is not trained. Fit it, or give a checkpoint (--ckpt_path).")

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        terms = self.losses(batch)
        loss = sum(terms.values(), torch.zeros((), device=self.device))
        self.log_dict({f"train/{name}": term for name, term in terms.items()}, batch_size=len(batch))
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch))
        if self.trainer.world_size > 1 or not loss.requires_grad:
            # DDP waits for every parameter's gradient, also from a rank whose batch taught nothing.
            loss = loss + 0 * sum(p.flatten()[0] for p in self.parameters() if p.requires_grad)
        return loss

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._check_built()
        loss = sum(self.losses(batch).values(), torch.zeros((), device=self.device))
        self.log("val/loss", loss, prog_bar=True, batch_size=len(batch), sync_dist=True)
        if self.writes_captions:
            self.test_step(batch, batch_idx)

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self._batches.append(list(zip(batch.records, self.caption(batch), strict=True)))

    def predict_step(self, batch: Batch, batch_idx: int) -> list[str]:
        """The texts. Afterwards, `results` has every record with its whole `Caption`."""
        self.test_step(batch, batch_idx)
        return [caption.text for _, caption in self._batches[-1]]

    def on_validation_epoch_end(self) -> None:
        if self.trainer.state.fn != "fit":
            self._finish("validate", "val")
            return
        self._collect()
        if self.results and not self.trainer.sanity_checking:
            scores = evaluation.score(evaluation.samples_of(self.results), evaluation.suite_for(self.data, java=False))
            self._log_scores("val", scores)
            headline = "".join(
                f", {name} {100 * value:.1f}"
                for name, value in scores.get(ENTIRE, {}).items()
                if name in ("CIDEr", "F1", "F1_pooled")
            )
            self.log_text(
                "val/captions", f"Epoch {self.current_epoch}{headline}\n{evaluation.examples(self.results, 3)}"
            )

    def on_test_epoch_end(self) -> None:
        self._finish("test", "test")

    def on_predict_epoch_end(self) -> None:
        self._collect()
        if self.trainer.is_global_zero:
            evaluation.write_captions(Path(self.trainer.default_root_dir, "predict"), self.results)

    def log_text(self, name: str, text: str) -> None:
        """To the terminal, to `samples.txt` in the run's folder, and to loggers that take text."""
        if not self.trainer.is_global_zero:
            return
        self.print(text)
        Path(self.trainer.default_root_dir).mkdir(parents=True, exist_ok=True)
        with Path(self.trainer.default_root_dir, "samples.txt").open("a", encoding="utf-8") as file:
            file.write(f"{name}, step {self.global_step}: {text}\n")
        for logger in self.loggers:
            if add_text := getattr(getattr(logger, "experiment", None), "add_text", None):
                add_text(name, text, self.global_step)

    def _collect(self) -> None:
        self.results, self._batches = evaluation.gather(self._batches), []

    def _finish(self, folder: str, prefix: str) -> None:
        self._collect()
        scores: Scores = {}
        if self.results and self.trainer.is_global_zero:
            target, suite = (
                Path(self.trainer.default_root_dir, folder),
                evaluation.suite_for(self.data, self.java_metrics),
            )
            evaluation.write_captions(target, self.results)
            scores = evaluation.score(evaluation.samples_of(self.results), suite)
            evaluation.write_scores(target, self.results, scores, suite)
        self._log_scores(prefix, self.trainer.strategy.broadcast(scores))

    def _log_scores(self, prefix: str, scores: Scores) -> None:
        for group, own in scores.items():
            head = prefix if group == ENTIRE else f"{prefix}/{group}"
            # Every rank has the same scores; `sync_dist` only tells Lightning that nothing is amiss.
            self.log_dict({f"{head}/{name}": value for name, value in own.items()}, sync_dist=True)
