"""The LightningModule that tunes a pretrained captioner with P2C's objectives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, cast

import torch

from noc_lightning.core import DEFAULT_FINDER, SMALL_MODEL, InputError, ModelError
from noc_lightning.core.parts import Spec
from noc_lightning.core.trace import Trace
from noc_lightning.data.batch import Batch
from noc_lightning.data.features import PhotoNeeds
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import EVALUATION, Split
from noc_lightning.drafting.pretrained import PretrainedDrafter
from noc_lightning.finding.findings import Finding
from noc_lightning.names.object_name import ObjectName
from noc_lightning.networks.devices import Precision, precision_for
from noc_lightning.networks.hub import weights_digest
from noc_lightning.networks.image_to_text.decoder import FAMILIES
from noc_lightning.networks.image_to_text.model import PretrainedModel
from noc_lightning.objectives.losses.self_training import SelfTraining
from noc_lightning.text.inflections import name_words
from noc_lightning.text.vectors import WordVectors, load_word_vectors
from noc_lightning.training.learned import LearnedWords, caption_words
from noc_lightning.training.objectives import ObjectivesModule
from noc_lightning.vlm.adapter import Lora, merge_adapter
from noc_lightning.vlm.token_vectors import TokenVectors
from noc_lightning.vlm.writer import AdaptedWriter

_STORED_AS = {"16-mixed": torch.float16, "bf16-mixed": torch.bfloat16}
_COMMON_WORDS = 20_000  # a pretrained model writes words that no training caption has


@dataclass(kw_only=True)
class VLMLearned(LearnedWords):
    """What a tuned model keeps beside its adapter.

    Attributes:
        revision: The commit on the hub that the adapter belongs to; None for a folder.
        weights: For a folder, a digest of its weights. Earlier releases noted none.
        label_kinds: The novel names that were taught from labels, each with its common noun if that is known.
    """

    revision: str | None
    weights: str | None = None
    label_kinds: dict[str, str | None] = field(default_factory=dict)


class VLMModule(ObjectivesModule):
    """A pretrained captioner, tuned with LoRA by P2C's objectives. Its checkpoint holds the adapter alone.

    The image tower stays frozen, and its vectors go through the feature store. The DataModule's encoder is never run.
    With no loss set, it trains by cross-entropy alone.

    Args:
        pretrained: A SmolVLM, Idefics3 or LLaVA model on the hub, or its folder.
        revision: A commit on the hub. Those of SmolVLM-256M and -500M are pinned.
        prompt: The instruction; by default that of `lightning caption`.
        rank: Of the adapter.
        alpha: The adapter's update is scaled by alpha / rank.
        targets: The language model's layers that get an adapter, such as `q_proj`; by default all its projections.
        word_model: The CLIP-family model that finds a name's place in a draft, for `self_training` and
            `max_constraints`.
        max_length: The most tokens that a caption is given.
        beam_size: 1 is greedy decoding.
        learning_rate: Adam's.
        word_vectors: For the repetition reward and VIFIDEL; by default the model's own embeddings.
    """

    writer: AdaptedWriter
    learned: VLMLearned
    learned_type = VLMLearned
    fixed_arguments = frozenset(["pretrained", "revision", "rank", "alpha", "targets"])

    def __init__(
        self,
        pretrained: str | Path = SMALL_MODEL,
        revision: str | None = None,
        prompt: str | None = None,
        rank: int = 8,
        alpha: int = 16,
        targets: list[str] | None = None,
        word_model: str = DEFAULT_FINDER,
        max_length: int = 24,
        beam_size: int = 3,
        learning_rate: float = 5e-4,
        word_vectors: str | Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            max_length=max_length, beam_size=beam_size, learning_rate=learning_rate, word_vectors=word_vectors, **kwargs
        )
        if rank < 1 or self.max_length >= AdaptedWriter.max_tokens:
            raise InputError(f"rank must be 1 or more, and max_length under {AdaptedWriter.max_tokens}.")
        self.pretrained, self.revision, self.prompt = pretrained, revision, prompt
        self.rank, self.alpha, self.targets, self.word_model = rank, alpha, targets, word_model

    @property
    def photo_needs(self) -> PhotoNeeds:
        if self.learned is None:  # a fresh fit has no writer yet
            return super().photo_needs
        detected: tuple[Split, ...] = EVALUATION if self.max_constraints else ()
        return replace(super().photo_needs, tower=self.writer.model, detected=(*detected, *self.objectives.detected))

    def vision_of(self, data: CaptionDataModule) -> Spec:
        return {}

    def start(self, data: CaptionDataModule) -> None:
        if data.region_features:
            raise InputError("VLMModule reads the photos themselves. Leave out data.region_features.")
        before = self.read_stage_before()
        earlier = VLMLearned(**before.learned) if before else None
        earlier_words = earlier.caption_words if earlier else []
        has_detections = self.max_constraints or self.objectives.detected
        self.build(
            VLMLearned(
                **LearnedWords.fields_from(data, width=0, classes=None if has_detections else []),
                caption_words=caption_words(data, earlier_words) if data.batch_sizes["train"] else earlier_words,
                revision=earlier.revision if earlier else self._model(self.revision).commit,
                weights=earlier.weights if earlier else self._weights(),
                label_kinds=earlier.label_kinds if earlier else {},
            )
        )
        if before:
            self.load_state_dict(before.weights)

    def build(self, learned: VLMLearned) -> None:
        super().build(learned)
        if "writer" not in self._modules:  # a resumed run is built twice
            if learned.weights and Path(self.pretrained).is_dir() and learned.weights != self._weights():
                raise ModelError(f"{self.pretrained} has other weights than those that this adapter was tuned on.")
            self.writer = AdaptedWriter(self._model(learned.revision), self.group(Lora), self.word_model)
        self.writer.model.has_learned_captions = bool(learned.caption_words)

    def begin(self, stage: str) -> None:
        super().begin(stage)
        self._check_built()
        self.writer.store_in(_STORED_AS.get(self.trainer.precision, torch.float32))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._note_label_kinds()
        super().on_save_checkpoint(checkpoint)

    def _note_label_kinds(self) -> None:
        loss = self.objectives.losses.get("self_training")
        if isinstance(loss, SelfTraining) and loss.objects == "labels":
            self.learned.label_kinds |= {name: kind for name, kind in loss.kinds.items() if self.is_novel(name)}

    def teardown(self, stage: str) -> None:
        if self.learned is not None:
            self.writer.store_in(torch.float32)  # outside the trainer there is no autocast

    def read_vectors(self, data: CaptionDataModule) -> WordVectors:
        if self.word_vectors is None:
            return TokenVectors(self.writer.model)
        names = chain.from_iterable(map(name_words, (*self.learned.classes, *data.classes.values())))
        vectors = load_word_vectors(data.locate(self.word_vectors))
        return vectors.subset([*self.learned.caption_words, *names], _COMMON_WORDS)

    def write(self, batch: Batch, findings: Sequence[Sequence[Finding]]) -> list[tuple[str, Trace]]:
        wanted = []
        for detections, asked in zip(batch.detections, findings, strict=True):
            names = self.constraint_names(detections)[: self.max_constraints]
            wanted.append([*asked, *(Finding(ObjectName(name), is_vouched=True) for name in names)])
        drafts = self.writer.write(self.writer.encode(batch), wanted, self.search)
        return [(draft.text, cast(Trace, draft.trace)) for draft in drafts]

    def as_drafter(self) -> PretrainedDrafter:
        self._check_built()
        self._note_label_kinds()
        drafter = PretrainedDrafter(self.writer.model.to(self.device), self.search, is_final=True)
        drafter.learned_names = [ObjectName(name, stands_for=kind) for name, kind in self.learned.label_kinds.items()]
        return drafter

    def end_training(self, precision: Precision | None) -> None:
        """The adapter is merged, so that captioning costs what it does without one."""
        model = self.writer.model.to(self.device)
        model.precision = precision_for(None, self.device, precision)  # by default as it was tested
        merge_adapter(model.network)
        for weight in model.network.parameters():  # the buffers hold rotary frequencies, which must stay exact
            weight.data = weight.data.to(model.inference_dtype)

    @property
    def base_model(self) -> PretrainedModel:
        return self.writer.model

    @property
    def method(self) -> str:
        return f"A LoRA adapter of rank {self.rank} for `{self.writer.model.name}`"

    def write_adapter_config(self, folder: Path) -> None:
        config = self.group(Lora).config(self.writer.model.network)
        config.base_model_name_or_path, config.revision = str(self.pretrained), self.learned.revision
        base = type(self.writer.model.network)  # AutoPeftModel has no task for it, and needs its class
        config.auto_mapping = {"base_model_class": base.__name__, "parent_library": base.__module__}
        config.save_pretrained(folder)

    def _weights(self) -> str | None:
        return weights_digest(str(self.pretrained)) if Path(self.pretrained).is_dir() else None

    def _model(self, revision: str | None) -> PretrainedModel:
        model = PretrainedModel(str(self.pretrained), self.prompt, revision)
        if not model.shares_prompt:
            raise InputError(
                f"{model.name} cannot be tuned here: that needs a chat model of the type {' or '.join(FAMILIES)}, "
                f"and this is a {model.config.model_type}."
            )
        return model
