"""The captioner with its vocabulary: from batches to contexts, predictions and step functions."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from noc_lightning.data.batch import Batch
from noc_lightning.decoding.automaton import Constraint
from noc_lightning.decoding.repeats import RepeatPenalty
from noc_lightning.decoding.stepper import Alphabet, Stepper
from noc_lightning.p2c.captioner import BertCaptioner, Context, ContextInput, Tokens
from noc_lightning.p2c.pieces import WordPieces
from noc_lightning.p2c.stepper import BertStepper
from noc_lightning.text.grammar import FUNCTION_WORDS
from noc_lightning.text.names import ObjectName
from noc_lightning.vision.detections import WHOLE_PHOTO

_UNSPELLABLE = ObjectName("object")


class ContextRules(NamedTuple):
    """`P2CModule` documents these."""

    max_tag_tokens: int
    max_regions: int
    tag_score: float
    distinct_tags: bool
    whole_photo_region: bool


class Writer(nn.Module):
    """What the module and its losses use of the captioner.

    Args:
        output_pieces: The only pieces that the softmax is over; None for all of BERT's.
    """

    output_pieces: Tensor | None
    columns: Tensor
    banned: Tensor
    continues: Tensor

    def __init__(
        self, network: BertCaptioner, pieces: WordPieces, rules: ContextRules, output_pieces: Sequence[int] | None
    ) -> None:
        super().__init__()
        self.network, self.pieces, self.rules = network, pieces, rules
        everything = range(network.shape.vocabulary)
        self.scored = frozenset(everything if output_pieces is None else output_pieces)
        self._listed = sorted(self.scored)
        columns = torch.full((len(everything),), self._listed.index(pieces.unknown))
        columns[self._listed] = torch.arange(len(self._listed))
        buffers = {
            "output_pieces": None if output_pieces is None else torch.tensor(self._listed),
            "columns": columns,
            "banned": torch.tensor([token not in self.scored or pieces.is_special(token) for token in everything]),
            "continues": torch.tensor([pieces.continues(token) for token in everything]),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.pieces.start, self.pieces.end, self.banned, self.continues)

    def tags(self, batch: Batch) -> list[list[str]]:
        found = [own.best(None, self.rules.tag_score) for own in batch.detections]
        return [list(own.distinct().names if self.rules.distinct_tags else own.names) for own in found]

    def encode(self, batch: Batch, tags: Sequence[Sequence[str]] | None = None) -> Context:
        names = self.tags(batch) if tags is None else tags
        whole = [self.pieces.encode_whole(own, self.rules.max_tag_tokens - 1) for own in names]
        return self.network.encode(
            self.context_input(batch, [[token for tag in own for token in tag] for own in whole])
        )

    def context_input(self, batch: Batch, tag_tokens: Sequence[Tokens]) -> ContextInput:
        regions, boxes, counts = batch.regions, batch.boxes, batch.region_counts
        if self.rules.whole_photo_region:
            regions = torch.cat([batch.image[:, None], regions], dim=1)
            boxes = torch.cat([boxes.new_tensor(WHOLE_PHOTO).expand(len(batch), 1, 4), boxes], dim=1)
            counts = [count + 1 for count in counts]
        described = torch.cat([regions, boxes, boxes[..., 2:] - boxes[..., :2]], dim=2)[:, : self.rules.max_regions]
        return ContextInput([[*own, self.pieces.end] for own in tag_tokens], described, counts)

    def log_probabilities(self, hidden: Tensor) -> Tensor:
        """(tokens, width) -> (tokens, scored pieces). `columns_of` says where a piece stands."""
        return self.network.logits(hidden, self.network.output_layer(self.output_pieces)).log_softmax(dim=1)

    def columns_of(self, tokens: Tokens) -> Tensor:
        """A piece that is not scored counts as [UNK]."""
        return self.columns[torch.tensor(tokens, dtype=torch.long, device=self.columns.device)]

    def stepper(
        self,
        context: Context,
        max_length: int,
        constraints: Iterable[Sequence[Constraint]] = (),
        repeat_penalty: float = 0.0,
    ) -> Stepper:
        pieces = known = None
        if self.output_pieces is not None:
            forced = {token for own in constraints for forms in own for phrase in forms for token in phrase}
            pieces = torch.cat([self.output_pieces, self.output_pieces.new_tensor(sorted(forced - self.scored))])
            known = len(self.output_pieces)
        step = BertStepper.begin(self.network, context, max_length, pieces, known)
        if not repeat_penalty:
            return step
        costs = repeat_penalty * (~self.continues).float()
        costs[[token for word in FUNCTION_WORDS for token in self.pieces.encode(word)]] = 0
        return RepeatPenalty(step, costs)

    def stand_in(self, item: ObjectName) -> ObjectName:
        """What the captioner writes for an object: its common noun, or "object" for a name that BERT cannot spell."""
        spoken = ObjectName(item.common_noun) if item.stands_for else item
        return _UNSPELLABLE if self.pieces.unknown in self.pieces.encode(spoken.name) else spoken

    def constraint(self, item: ObjectName) -> Constraint:
        spoken = self.stand_in(item)
        forms = dict.fromkeys(tuple(self.pieces.encode(spoken.written(many))) for many in (False, True))
        return tuple(form for form in forms if form and self.pieces.unknown not in form)
