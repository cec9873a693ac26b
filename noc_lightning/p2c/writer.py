"""The captioner with its vocabulary: from batches to contexts, predictions and step functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor, nn

from noc_lightning.data.batch import Batch
from noc_lightning.decoding.automaton import Constraint, tokens_of
from noc_lightning.decoding.stepper import Alphabet, Stepper
from noc_lightning.objectives.writer import Predictions, Tokens
from noc_lightning.p2c.captioner import CAPTION_SLOTS, BertCaptioner, Context, ContextInput
from noc_lightning.p2c.pieces import WordPieces
from noc_lightning.p2c.stepper import BertStepper
from noc_lightning.photos.detections import WHOLE_PHOTO
from noc_lightning.text.grammar import FUNCTION_WORDS


@dataclass(frozen=True)
class ContextRules:
    """`P2CModule` documents these."""

    max_tag_tokens: int
    max_regions: int
    tag_score: float
    distinct_tags: bool
    whole_photo_region: bool


class BertWriter(nn.Module):
    """The BERT captioner as a `Writer`.

    Args:
        output_pieces: The only pieces that the softmax is over; None for all of BERT's.
    """

    output_pieces: Tensor | None
    columns: Tensor
    max_tokens = CAPTION_SLOTS - 1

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
        self.register_buffer("output_pieces", None if output_pieces is None else torch.tensor(self._listed), False)
        self.register_buffer("columns", columns, persistent=False)
        banned = torch.tensor([token not in self.scored or pieces.is_special(token) for token in everything])
        continues = torch.tensor([pieces.continues(token) for token in everything])
        self.alphabet = Alphabet(pieces.start, pieces.end, banned, continues, pieces.encode(" ".join(FUNCTION_WORDS)))
        self.has_dropout = network.dropout.p > 0

    def can_learn(self, tokens: Tokens) -> bool:
        return self.scored.issuperset(tokens)

    def tags(self, batch: Batch) -> list[list[str]]:
        sure = [found.best(None, self.rules.tag_score) for found in batch.detections]
        return [list(found.distinct().names if self.rules.distinct_tags else found.names) for found in sure]

    def encode(self, batch: Batch, tags: Sequence[Sequence[str]] | None = None) -> Context:
        return self.network.encode(self.unencoded(batch, tags))

    def unencoded(self, batch: Batch, tags: Sequence[Sequence[str]] | None = None) -> ContextInput:
        tag_tokens = []
        for names in self.tags(batch) if tags is None else tags:
            tag_tokens.append(list(chain(*self.pieces.encode_whole(names, self.rules.max_tag_tokens - 1))))
        return self.context_input(batch, tag_tokens)

    def context_input(self, batch: Batch, tag_tokens: Sequence[Tokens]) -> ContextInput:
        regions, boxes, counts = batch.regions, batch.boxes, batch.region_counts
        if self.rules.whole_photo_region:
            regions = torch.cat([batch.image[:, None], regions], dim=1)
            boxes = torch.cat([boxes.new_tensor(WHOLE_PHOTO).expand(len(batch), 1, 4), boxes], dim=1)
            counts = [count + 1 for count in counts]
        described = torch.cat([regions, boxes, boxes[..., 2:] - boxes[..., :2]], dim=2)[:, : self.rules.max_regions]
        return ContextInput([[*tokens, self.pieces.end] for tokens in tag_tokens], described, counts)

    def predict(
        self, context: Context | ContextInput, photos: Sequence[int], captions: Sequence[Tokens], skip: Sequence[int]
    ) -> Predictions:
        """The two-stream pass."""
        read, targets, owners, offset = list[int](), list[int](), [], 0
        for number, (caption, first) in enumerate(zip(captions, skip, strict=True)):
            read += range(offset + first, offset + len(caption))
            targets += caption[first:]
            owners += [number] * len(caption[first:])
            offset += len(caption)
        inputs = [[self.pieces.start, *caption][:-1] for caption in captions]
        return self._predictions(self.network.read_ahead(context, photos, inputs, read), targets, owners)

    def predict_masked(
        self, context: Context, photos: Sequence[int], captions: Sequence[Tokens], share: float, most: int
    ) -> Predictions:
        """The published pass. Of the chosen tokens, [SEP] included, 80% become [MASK], 10% a random piece, 10% stay."""
        inputs, read, targets, owners, offset = [], [], [], [], 0
        for number, caption in enumerate(captions):
            tokens = [self.pieces.start, *caption]
            count = min(max(round(share * len(tokens)), 1), most)
            for position in (torch.randperm(len(caption))[:count] + 1).tolist():
                read.append(offset + position)
                targets.append(tokens[position])
                owners.append(number)
                if (chance := float(torch.rand(()))) < 0.9:
                    tokens[position] = self.pieces.mask if chance < 0.8 else int(torch.randint(len(self.columns), ()))
            inputs.append(tokens)
            offset += len(tokens)
        return self._predictions(self.network.read_in_place(context, photos, inputs, read), targets, owners)

    def _predictions(self, hidden: Tensor, targets: Tokens, owners: Sequence[int]) -> Predictions:
        captions = torch.tensor(owners, dtype=torch.long, device=hidden.device)
        return Predictions(self.log_probabilities(hidden), self.columns_of(targets), captions)

    def log_probabilities(self, hidden: Tensor) -> Tensor:
        """(tokens, width) -> (tokens, scored pieces). `columns_of` says where a piece stands."""
        return self.network.logits(hidden, self.network.output_layer(self.output_pieces)).log_softmax(dim=1)

    def columns_of(self, tokens: Tokens) -> Tensor:
        """A piece that is not scored counts as [UNK]."""
        return self.columns[torch.tensor(tokens, dtype=torch.long, device=self.columns.device)]

    def stepper(self, context: Context, max_length: int, constraints: Sequence[Sequence[Constraint]] = ()) -> Stepper:
        pieces = known = None
        if self.output_pieces is not None:
            forced = tokens_of(chain.from_iterable(constraints))
            pieces = torch.cat([self.output_pieces, self.output_pieces.new_tensor(sorted(forced - self.scored))])
            known = len(self.output_pieces)
        return BertStepper.begin(self.network, context, max_length, pieces, known)
