"""P2C's LightningModule. Which losses are set decides the training stage."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from torch import Tensor

from noc_lightning.base.caption import Trace, Wanted
from noc_lightning.base.checkpoint import ENTRY, read_checkpoint
from noc_lightning.base.module import CaptioningModule
from noc_lightning.base.stored import Assets
from noc_lightning.data.batch import Batch
from noc_lightning.data.module import TRAINING, CaptionDataModule
from noc_lightning.errors import CheckpointError, InputError
from noc_lightning.limits import MAX_CONSTRAINTS
from noc_lightning.messages import warn
from noc_lightning.p2c.association.base import Association
from noc_lightning.p2c.association.clip import ClipAssociation
from noc_lightning.p2c.captioner import CAPTION_SLOTS, BertCaptioner
from noc_lightning.p2c.forced_words import fit_objects
from noc_lightning.p2c.layers import BertShape
from noc_lightning.p2c.losses.cross_entropy import CrossEntropy
from noc_lightning.p2c.losses.paraphrasing import Paraphrasing
from noc_lightning.p2c.losses.self_critical import SelfCritical
from noc_lightning.p2c.losses.self_training import SelfTraining
from noc_lightning.p2c.losses.vivo import Vivo
from noc_lightning.p2c.pieces import WordPieces
from noc_lightning.p2c.rewards.association import AssociationReward
from noc_lightning.p2c.rewards.base import Reward
from noc_lightning.p2c.rewards.cider import CiderReward
from noc_lightning.p2c.rewards.repetition import RepetitionReward
from noc_lightning.p2c.step import Loss, Step
from noc_lightning.p2c.trace import P2CTrace
from noc_lightning.p2c.weights import load_bert_keys, read_bert, read_oscar
from noc_lightning.p2c.writer import ContextRules, Writer
from noc_lightning.text.names import ObjectName, own_words
from noc_lightning.text.vectors import DEFAULT_VECTORS, WordVectors, load_word_vectors
from noc_lightning.text.vocabulary import split_words
from noc_lightning.vision.detections import Detections


class P2CModule(CaptioningModule):
    """Paraphrasing-to-Captioning: a BERT captioner that also learns from photos without captions.

    With no loss set, it trains by cross-entropy alone.

    Args:
        bert: Any BERT on the hub, or a folder.
        layers: Keep only its first layers.
        init_from: A checkpoint of the stage before. Read in a fresh fit only.
        oscar_weights: An Oscar or VinVL checkpoint to start from. Read in a fresh fit only.
        word_vectors: For the repetition reward and VIFIDEL. Read in a fresh fit only.
        dropout: Throughout the captioner.
        region_norm: A LayerNorm after the regions' linear layer.
        max_tag_tokens: With [SEP].
        max_regions: The most regions that the captioner sees.
        tag_score: The least score of a detection that becomes a tag.
        distinct_tags: Beyond the paper: give each name once.
        whole_photo_region: Beyond the paper: add the whole photo as a region.
        output_words: Beyond the paper: `captions` takes the softmax over the pieces of the training captions and class
            names only, which is faster. Constraints can still force any word.
        vivo: The pre-training loss.
        cross_entropy: L_s2s.
        paraphrasing: L_P.
        self_training: Beyond the paper: learning from the model's own constrained captions.
        self_critical: The policy gradient on the rewards.
        extra_losses: Your own.
        cider_reward: For captioned photos.
        association_reward: For all photos.
        repetition_reward: For uncaptioned photos.
        extra_rewards: Your own.
        association: A(x, y) for the gate and its reward; by default CLIP ViT-B/32's cosine.
        beam_size: 1 is greedy decoding.
        max_constraints: The most detected objects that beam search is constrained by; 0 for none.
        learning_rate: Adam's.
    """

    fixed_arguments = frozenset(["bert", "layers", "region_norm", "whole_photo_region", "output_words"])

    def __init__(
        self,
        bert: str = "google-bert/bert-base-uncased",
        layers: int | None = None,
        init_from: str | Path | None = None,
        oscar_weights: str | Path | None = None,
        word_vectors: str | Path = DEFAULT_VECTORS,
        dropout: float = 0.1,
        region_norm: bool = True,
        max_tag_tokens: int = 30,
        max_regions: int = 50,
        tag_score: float = 0.0,
        distinct_tags: bool = False,
        whole_photo_region: bool = False,
        output_words: Literal["all", "captions"] = "all",
        vivo: Vivo | None = None,
        cross_entropy: CrossEntropy | None = None,
        paraphrasing: Paraphrasing | None = None,
        self_training: SelfTraining | None = None,
        self_critical: SelfCritical | None = None,
        extra_losses: list[Loss] | None = None,
        cider_reward: CiderReward | None = None,
        association_reward: AssociationReward | None = None,
        repetition_reward: RepetitionReward | None = None,
        extra_rewards: list[Reward] | None = None,
        association: Association | None = None,
        beam_size: int = 5,
        max_constraints: int = 3,
        learning_rate: float = 1.5e-5,
        **kwargs: Any,
    ) -> None:
        super().__init__(beam_size=beam_size, max_constraints=max_constraints, learning_rate=learning_rate, **kwargs)
        if self.max_length >= CAPTION_SLOTS or min(max_tag_tokens, max_regions) < 1 or not 0 <= dropout < 1:
            raise InputError(
                f"max_length must be under {CAPTION_SLOTS}, max_tag_tokens and max_regions 1 or "
                "more, and dropout under 1."
            )
        if init_from and oscar_weights:
            raise InputError("Give either model.init_from or model.oscar_weights.")
        self.bert, self.layers, self.init_from, self.oscar_weights = bert, layers, init_from, oscar_weights
        self.word_vectors, self.dropout, self.region_norm, self.output_words = (
            word_vectors,
            dropout,
            region_norm,
            output_words,
        )
        self.rules = ContextRules(max_tag_tokens, max_regions, tag_score, distinct_tags, whole_photo_region)
        self.association = association or ClipAssociation()
        losses = {"vivo": vivo, "cross_entropy": cross_entropy, "paraphrasing": paraphrasing}
        losses |= {"self_training": self_training, "self_critical": self_critical}  # type: ignore[dict-item]
        if not any([*losses.values(), extra_losses]):
            losses["cross_entropy"] = CrossEntropy()
        rewards = {
            "cider_reward": cider_reward,
            "association_reward": association_reward,
            "repetition_reward": repetition_reward,
        }
        self.active_losses: dict[str, Loss] = _switched_on(losses, extra_losses)
        self.active_rewards: dict[str, Reward] = _switched_on(rewards, extra_rewards)
        self._examples: dict[str, deque[str]] = defaultdict(deque)

    @property
    def writes_captions(self) -> bool:
        return set(self.active_losses) != {"vivo"}

    def start(self, data: CaptionDataModule) -> None:
        words = {word: None for caption in data.records("train").captions() for word in split_words(caption)}
        if self.init_from is None:
            shape, tokenizer, weights = read_bert(str(data.locate(self.bert)), self.layers)
            self._build_for(data, list(words), asdict(shape), tokenizer)
            if self.oscar_weights:
                weights = read_oscar(Path(self.oscar_weights))
            load_bert_keys(
                self.writer.network, weights, self.oscar_weights or self.bert, with_regions=bool(self.oscar_weights)
            )
            return
        checkpoint = read_checkpoint(self.init_from)
        saved = checkpoint[ENTRY]
        self.check_fits(saved["module"], self.init_from, ignoring=frozenset(["output_words", "whole_photo_region"]))
        before = saved["assets"]
        if before["width"] != data.feature_width:
            raise CheckpointError(
                self.init_from,
                f"was trained on features of width {before['width']}, and these have {data.feature_width}.",
            )
        if saved["vision"]["encoder"] != data.vision.encoder.spec():
            warn(f"{self.init_from} was trained on another encoder's features.")
        self._build_for(
            data, list(dict.fromkeys([*before["caption_words"], *words])), before["shape"], before["tokenizer"]
        )
        self.load_state_dict(checkpoint["state_dict"])

    def _build_for(self, data: CaptionDataModule, words: list[str], shape: dict[str, Any], tokenizer: str) -> None:
        output_pieces = None
        if self.output_words == "captions":
            pieces = WordPieces(tokenizer)
            names = [word for name in (*data.detected_classes, *data.classes.values()) for word in own_words(name)]
            output_pieces = sorted(
                {pieces.end, pieces.unknown, *(token for word in (*words, *names) for token in pieces.encode(word))}
            )
        self.build(
            self.common_assets(data, words) | {"shape": shape, "tokenizer": tokenizer, "output_pieces": output_pieces}
        )

    def build(self, assets: Assets) -> None:
        super().build(assets)
        pieces, shape = WordPieces(assets["tokenizer"]), BertShape(**assets["shape"])
        if CAPTION_SLOTS + self.rules.max_tag_tokens > shape.positions:
            raise InputError(f"model.max_tag_tokens can be at most {shape.positions - CAPTION_SLOTS} with {self.bert}.")
        network = BertCaptioner(shape, assets["width"], pieces.mask, self.region_norm, self.dropout)
        self.writer = Writer(network, pieces, self.rules, assets["output_pieces"])

    def attach(self, data: CaptionDataModule) -> None:
        if not self.active_losses:
            raise InputError("Every loss has weight 0, so there is nothing to train.")
        # The gate judges uncaptioned photos only, so the others need no vectors unless something else may ask.
        rewards_captioned = (reward := self.active_rewards.get("association_reward")) and reward.photos != "uncaptioned"
        may_ask = rewards_captioned or self.arguments.get("extra_losses") or self.arguments.get("extra_rewards")
        data.image_text_models, data.image_text_splits = {}, TRAINING if may_ask else ("uncaptioned",)
        for loss in self.active_losses.values():
            loss.prepare(self, data)

    def load_vectors(self, data: CaptionDataModule) -> WordVectors:
        """Vectors for the words that the captioner can write. The checkpoint keeps them for a resumed run."""
        if "vectors" not in self.assets:
            names = [word for name in (*data.detected_classes, *data.classes.values()) for word in own_words(name)]
            words = [
                *self.assets["caption_words"],
                *names,
                *(self.writer.pieces.names.get(t, "") for t in sorted(self.writer.scored)),
            ]
            self.assets["vectors"] = load_word_vectors(data.locate(self.word_vectors)).subset(words).as_plain()
        return WordVectors(**self.assets["vectors"])

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        step = Step(self, batch)
        if self.training:
            chosen = {name: loss for name, loss in self.active_losses.items() if self.current_epoch >= loss.from_epoch}
        else:
            chosen = {name: loss for name, loss in self.active_losses.items() if loss.validates} or {
                "cross_entropy": CrossEntropy()
            }
        return {name: loss.weight * term for name, loss in chosen.items() if (term := loss(step)) is not None}

    def note(self, name: str, value: Tensor | float) -> None:
        if self.training and self._trainer is not None:
            self.log(f"train/{name}", value, prog_bar=name in ("reward", "open_gates"), batch_size=1)

    def note_example(self, name: str, text: str) -> None:
        self._examples[name] = deque([*self._examples[name], text], maxlen=3)

    def on_train_epoch_end(self) -> None:
        for name in list(self._examples):
            self.log_text(f"train/{name}", "\n  ".join([f"Some {name}:", *self._examples.pop(name)]))

    def write(self, batch: Batch, wanted: Sequence[Sequence[Wanted]]) -> list[tuple[str, Trace]]:
        writer = self.writer
        tags = [
            [
                *(writer.stand_in(wish.object).name for wish in own),
                *(n for n in names if all(n != wish.seen_as for wish in own)),
            ]
            for names, own in zip(writer.tags(batch), wanted, strict=True)
        ]
        objects = [self._to_force(found, own) for found, own in zip(batch.detections, wanted, strict=True)]
        constraints = [[writer.constraint(item) for item in own] for own in objects]
        must_meet = [
            len(items) if own else self.constraints.must_meet for items, own in zip(objects, wanted, strict=True)
        ]
        context = writer.encode(batch, tags)
        step = writer.stepper(context, self.max_length, constraints, self.repeat_penalty)
        found = self.search(step, len(batch), writer.alphabet, constraints, must_meet)
        texts = [
            fit_objects(writer.pieces.decode(tokens), [(writer.stand_in(item), item) for item in own])
            for tokens, own in zip(found, objects, strict=True)
        ]
        free: list[str | None] = [None] * len(batch)
        if self.explains:
            step = writer.stepper(context, self.max_length, repeat_penalty=self.repeat_penalty)
            unconstrained = self.search(step, len(batch), writer.alphabet)
            free = [writer.pieces.decode(tokens) for tokens in unconstrained]
        return [
            (text, P2CTrace(own, [item.name for item in items], before))
            for text, own, items, before in zip(texts, tags, objects, free, strict=True)
        ]

    def _to_force(self, detections: Detections, wanted: Sequence[Wanted]) -> list[ObjectName]:
        """With the user's objects, these come first and the list is cut to those that must all be met."""
        mistaken = {name for wish in wanted for name in (wish.seen_as, wish.object.name)}
        detected = [ObjectName(name) for name in self.constraint_names(detections) if name not in mistaken]
        if not wanted:
            return detected[: self.max_constraints]
        required = [wish.object for wish in wanted if wish.required]
        room = max(len(required), min(self.max_constraints, self.constraints.must_meet))
        return [*required, *(wish.object for wish in wanted if not wish.required), *detected][
            : min(room, MAX_CONSTRAINTS)
        ]


def _switched_on(named: dict[str, Any], extra: Sequence[Any] | None) -> dict[str, Any]:
    parts = dict(named)
    for part in extra or ():
        name = type(part).__name__
        parts[f"{name}_{len(parts)}" if name in parts else name] = part
    return {name: part for name, part in parts.items() if part is not None and part.weight != 0}
