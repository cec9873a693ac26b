"""The LightningModule that every captioner extends: decoding settings, and the evaluation loops."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from noc_lightning.captioning.caption import Caption
from noc_lightning.core import MAX_CONSTRAINTS, CheckpointError, InputError, printable
from noc_lightning.core.ranks import gather
from noc_lightning.core.specs import build
from noc_lightning.core.trace import Trace
from noc_lightning.data.batch import Batch
from noc_lightning.data.vision import VisionPipeline
from noc_lightning.decoding.search import Search
from noc_lightning.drafting.drafter import Drafter
from noc_lightning.files.atomic import naming_failures
from noc_lightning.files.outputs import may_replace, starts_with
from noc_lightning.files.text import PathLike
from noc_lightning.finding.findings import Finding
from noc_lightning.metrics.suite import ENTIRE, Scores
from noc_lightning.names.mentions import respell
from noc_lightning.networks.devices import Device, Precision
from noc_lightning.networks.image_to_text.model import PretrainedModel
from noc_lightning.photos.detections import Detections
from noc_lightning.revision.sentence import Sentence
from noc_lightning.text.inflections import is_novel
from noc_lightning.training import evaluation
from noc_lightning.training.checkpoint import check_trust
from noc_lightning.training.constraints import ConstraintFilter
from noc_lightning.training.drafter import TrainedDrafter
from noc_lightning.training.learned import LearnedWords
from noc_lightning.training.samples import log_photos
from noc_lightning.training.stored import StoredModule

_HEADLINE = ("CIDEr", "F1", "F1_pooled")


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

    learned: LearnedWords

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

    def write(self, batch: Batch, findings: Sequence[Sequence[Finding]]) -> list[tuple[str, Trace]]:
        raise NotImplementedError

    @property
    def writes_captions(self) -> bool:
        """False in a stage that only pre-trains, and is judged by its loss."""
        return True

    def idle_settings(self) -> dict[str, str]:
        idle = {}
        if not self.max_constraints:
            idle["constraints"] = "max_constraints is 0"
            if self.beam_size == 1:
                idle["length_penalty"] = "decoding is greedy"
        return idle

    def build(self, learned: Any) -> None:
        super().build(learned)
        self._caption_words = set(learned.caption_words)

    def is_novel(self, name: str) -> bool:
        """Whether no training caption names this object."""
        return is_novel(name, self._caption_words)

    def constraint_names(self, detections: Detections) -> list[str]:
        return self.constraints(detections, self.learned.ancestors, self.is_novel) if self.max_constraints else []

    @property
    def search(self) -> Search:
        return self.group(Search)

    @torch.no_grad()
    def caption(self, batch: Batch, findings: Sequence[Sequence[Finding]] | None = None) -> list[Caption]:
        """One caption a photo, with the names of its `findings`. The model sees no reference or true label."""
        self._check_built()
        findings = findings or [[] for _ in range(len(batch))]
        written, captions = self.write(batch.without_truth(), findings), []
        for (text, trace), detections, own in zip(written, batch.detections, findings, strict=True):
            captions.append(Caption.of(_as_typed(text, own), trace, detections, own, self.is_novel))
        return captions

    def as_drafter(self) -> Drafter:
        """For `Captioner`, which gives it photos and no features."""
        self._check_built()
        settings = {name: value for name, value in self.vision.items() if name != "region_features"}
        return TrainedDrafter(self.eval().caption, VisionPipeline(**build(settings)), self.learned, self.device)

    @classmethod
    def load_to_caption(cls, path: PathLike, device: Device, trust_classes: bool, overrides: dict[str, Any]) -> Self:
        """A module that can be a drafter. No one needs the code of the losses that it was trained with."""
        module = cls.load_saved(path, device, trust_classes, overrides, to_train=False)
        if not trust_classes:
            check_trust(path, module.vision)
        if module.vision.get("region_features"):
            raise CheckpointError(
                path, "was trained on ready region features, which cannot be computed for a new photo."
            )
        return module

    def end_training(self, precision: Precision | None) -> None:
        """Make it faster at captioning, in ways after which it cannot be trained."""

    @property
    def method(self) -> str:
        """What it is, for its model card."""
        return f"A {type(self).__name__}"

    @property
    def base_model(self) -> PretrainedModel | None:
        """The model that its weights are an adapter for, if they are one."""
        return None

    def write_adapter_config(self, folder: Path) -> None:
        """For peft, if its weights are an adapter."""

    def _check_built(self) -> None:
        if self.learned is None:
            raise InputError(f"This {type(self).__name__} is not trained. Fit it, or give a checkpoint (--ckpt_path).")

    def setup(self, stage: str) -> None:
        if stage != "fit":
            evaluation.check_result_files(Path(self.trainer.default_root_dir, getattr(stage, "value", stage)))
        if stage in ("validate", "test"):
            self._suite = evaluation.suite_for(self.data, self.java_metrics)
            self._suite.drop_unavailable()
        super().setup(stage)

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
            if self.trainer.is_global_zero:
                log_photos(self.loggers, self.results, self.global_step)
            shown = {name: value for name, value in scores.get(ENTIRE, {}).items() if name in _HEADLINE}
            headline = "".join(f", {name} {100 * value:.1f}" for name, value in shown.items())
            examples = evaluation.examples(self.results, 3)
            self.log_text("val/captions", f"Epoch {self.current_epoch}{headline}\n{examples}")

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
        text, path = printable(text), Path(self.trainer.default_root_dir, "samples.txt")
        self.print(text)
        if may_replace(path, starts_with(b"val/", b"train/")):
            path.parent.mkdir(parents=True, exist_ok=True)
            with naming_failures(path), path.open("a", encoding="utf-8") as file:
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
            scores = evaluation.write_scores(Path(self.trainer.default_root_dir, folder), self.results, self._suite)
            if folder == "test" and self.data.validation_split in self.data.splits("test"):
                print("A best.ckpt of this data was chosen on these very photos, so its scores lean high.")
        self._log_scores(prefix, gather(scores)[0])

    def _log_scores(self, prefix: str, scores: Scores) -> None:
        for group, values in scores.items():
            head = prefix if group == ENTIRE else f"{prefix}/{group}"
            # Every rank has the same scores; `sync_dist` only tells Lightning that nothing is amiss.
            self.log_dict({f"{head}/{name}": value for name, value in values.items()}, sync_dist=True)


def _as_typed(text: str, findings: Sequence[Finding]) -> str:
    """CRN and P2C write in lower case, and a search that runs out of tokens may leave a required name out."""
    text = respell(text, [finding.object for finding in findings])
    sentence = Sentence(text)
    for finding in findings:
        if finding.required and not finding.object.is_spelled_in(text):
            sentence.append(finding.object)
    return sentence.text()
