"""P2C's LightningModule. Which losses are set decides the training stage."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from noc_lightning.core import MAX_CONSTRAINTS, CheckpointError, InputError, warn
from noc_lightning.core.specs import matches
from noc_lightning.core.trace import Trace
from noc_lightning.data.batch import Batch
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.finding.findings import Finding
from noc_lightning.names.object_name import ObjectName
from noc_lightning.objectives.training import switched_on
from noc_lightning.p2c.captioner import CAPTION_SLOTS, BertCaptioner
from noc_lightning.p2c.layers import BertShape
from noc_lightning.p2c.learned import P2CLearned, class_words, learn
from noc_lightning.p2c.oscar import read_oscar
from noc_lightning.p2c.pieces import WordPieces
from noc_lightning.p2c.trace import P2CTrace
from noc_lightning.p2c.vivo import Vivo
from noc_lightning.p2c.weights import load_bert_keys, read_bert
from noc_lightning.p2c.writer import BertWriter, ContextRules
from noc_lightning.photos.detections import Detections
from noc_lightning.revision.stand_ins import choose_stand_ins, write_names
from noc_lightning.text.vectors import WordVectors, load_word_vectors
from noc_lightning.training.objectives import ObjectivesModule


class P2CModule(ObjectivesModule):
    """Paraphrasing-to-Captioning: a BERT captioner that also learns from photos without captions.

    With no loss set, it trains by cross-entropy alone. `ObjectivesModule` documents the losses and rewards that it
    shares with `VLMModule`.

    Args:
        bert: Any BERT on the hub, or a folder.
        layers: Keep only its first layers.
        oscar_weights: An Oscar or VinVL checkpoint to start from. Read in a fresh fit only.
        dropout: Throughout the captioner.
        region_norm: A LayerNorm after the regions' linear layer. With `oscar_weights`, those decide.
        max_tag_tokens: With [SEP].
        max_regions: The most regions that the captioner sees.
        tag_score: The least score of a detection that becomes a tag.
        distinct_tags: Beyond the paper: give each name once.
        whole_photo_region: Beyond the paper: add the whole photo as a region.
        output_words: Beyond the paper: `captions` takes the softmax over the pieces of the training captions and class
            names only, which is faster. Constraints can still force any word.
        vivo: The pre-training loss.
        beam_size: 1 is greedy decoding.
        max_constraints: The most detected objects that beam search is constrained by; 0 for none.
        learning_rate: Adam's.
    """

    writer: BertWriter
    word_vectors: str | Path
    learned_type = P2CLearned
    training_arguments = ObjectivesModule.training_arguments | {"vivo"}
    fixed_arguments = frozenset(["bert", "layers", "region_norm", "whole_photo_region", "output_words"])

    def __init__(
        self,
        bert: str = "google-bert/bert-base-uncased",
        layers: int | None = None,
        *,
        oscar_weights: str | Path | None = None,
        dropout: float = 0.1,
        region_norm: bool = True,
        max_tag_tokens: int = 30,
        max_regions: int = 50,
        tag_score: float = 0.0,
        distinct_tags: bool = False,
        whole_photo_region: bool = False,
        output_words: Literal["all", "captions"] = "all",
        vivo: Vivo | None = None,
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
        if self.init_from and oscar_weights:
            raise InputError("Give either model.init_from or model.oscar_weights.")
        self.bert, self.layers, self.oscar_weights, self.dropout = bert, layers, oscar_weights, dropout
        self.region_norm, self.output_words = region_norm, output_words
        self.max_tag_tokens, self.max_regions, self.tag_score = max_tag_tokens, max_regions, tag_score
        self.distinct_tags, self.whole_photo_region = distinct_tags, whole_photo_region
        if vivo is not None:
            others = {} if self.has_default_loss else self.objectives.losses
            self.objectives.losses = switched_on({"vivo": vivo}, None) | others

    @property
    def method(self) -> str:
        return "A P2C captioner"

    @property
    def writes_captions(self) -> bool:
        return set(self.objectives.losses) != {"vivo"}

    def start(self, data: CaptionDataModule) -> None:
        all_pieces = self.output_words == "all"
        before = self.read_stage_before(may_differ=["output_words", "whole_photo_region"])
        if before is None:
            layers = None if self.oscar_weights else self.layers
            shape, tokenizer, weights = read_bert(str(data.locate(self.bert)), layers)
            if self.oscar_weights:
                shape, weights = read_oscar(Path(self.oscar_weights), shape, self.layers)
            self.build(learn(data, asdict(shape), tokenizer, [], all_pieces))
            source = self.oscar_weights or self.bert
            load_bert_keys(self.writer.network, weights, source, with_regions=bool(self.oscar_weights))
            return
        earlier = P2CLearned(**before.learned)
        if earlier.width != data.feature_width:
            raise CheckpointError(
                self.init_from,
                f"was trained on features of width {earlier.width}, and these have {data.feature_width}.",
            )
        if not matches(before.vision["encoder"], data.vision.encoder):
            warn(f"{self.init_from} was trained on another encoder's features.")
        self.build(learn(data, earlier.shape, earlier.tokenizer, earlier.caption_words, all_pieces))
        self.load_state_dict(before.weights)

    def build(self, learned: P2CLearned) -> None:
        super().build(learned)
        pieces, shape = WordPieces(learned.tokenizer), BertShape(**learned.shape)
        if CAPTION_SLOTS + self.max_tag_tokens > shape.positions:
            raise InputError(f"model.max_tag_tokens can be at most {shape.positions - CAPTION_SLOTS} with {self.bert}.")
        network = BertCaptioner(shape, learned.width, pieces.mask, self.region_norm, self.dropout)
        self.writer = BertWriter(network, pieces, self.group(ContextRules), learned.output_pieces)

    def read_vectors(self, data: CaptionDataModule) -> WordVectors:
        pieces = [self.writer.pieces.names.get(token, "") for token in sorted(self.writer.scored)]
        words = [*self.learned.caption_words, *class_words(data), *pieces]
        return load_word_vectors(data.locate(self.word_vectors)).subset(words)

    def write(self, batch: Batch, findings: Sequence[Sequence[Finding]]) -> list[tuple[str, Trace]]:
        writer, pieces = self.writer, self.writer.pieces
        writer.rules = self.group(ContextRules)

        # 1. Choose what each photo's search must name. The user's names are shown to the captioner as tags too.
        tags, forced, must_meet = [], [], []
        for detected, detections, wanted in zip(writer.tags(batch), batch.detections, findings, strict=True):
            stand_ins = choose_stand_ins([finding.object for finding in wanted], pieces)
            mistaken = {finding.detected_as for finding in wanted}
            tags.append([name.stand_in.name for name in stand_ins] + [tag for tag in detected if tag not in mistaken])
            forced.append(choose_stand_ins(self._to_force(detections, wanted), pieces))
            must_meet.append(len(forced[-1]) if wanted else self.constraints.must_meet)
        constraints = [[name.constraint(pieces) for name in names] for names in forced]

        # 2. Search, and put each name in its stand-in's place.
        context = writer.encode(batch, tags)
        step = writer.stepper(context, self.max_length, constraints)
        found = self.search(step, len(batch), writer.alphabet, constraints, must_meet)
        texts = [write_names(pieces.decode(best.tokens), names) for best, names in zip(found, forced, strict=True)]

        free: Sequence[str | None] = [None] * len(batch)
        if self.explains:
            unconstrained = self.search(writer.stepper(context, self.max_length), len(batch), writer.alphabet)
            free = [write_names(pieces.decode(best.tokens), []) for best in unconstrained]
        return [
            (text, P2CTrace(shown, [name.item.name for name in names], before))
            for text, shown, names, before in zip(texts, tags, forced, free, strict=True)
        ]

    def _to_force(self, detections: Detections, findings: Sequence[Finding]) -> list[ObjectName]:
        """With the user's objects, these come first and the list is cut to those that must all be met."""
        mistaken = {finding.detected_as for finding in findings} | {finding.name for finding in findings}
        detected = [ObjectName(name) for name in self.constraint_names(detections) if name not in mistaken]
        if not findings:
            return detected[: self.max_constraints]
        required = [finding.object for finding in findings if finding.required]
        found = [finding.object for finding in findings if not finding.required]
        room = max(len(required), min(self.max_constraints, self.constraints.must_meet))
        return [*required, *found, *detected][: min(room, MAX_CONSTRAINTS)]
