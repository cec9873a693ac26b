"""A pretrained captioner with an adapter, as the `Writer` that the objectives train."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import torch
from torch import Tensor, nn

from noc_lightning.core import DEFAULT_FINDER
from noc_lightning.data.batch import Batch
from noc_lightning.decoding.automaton import Constraint
from noc_lightning.decoding.search import Search
from noc_lightning.decoding.stepper import Alphabet, Stepper
from noc_lightning.drafting.drafter import Draft
from noc_lightning.drafting.one_sentence import OneSentence
from noc_lightning.drafting.pretrained import PretrainedDrafter
from noc_lightning.finding.findings import Finding
from noc_lightning.finding.name_vectors import NameVectors
from noc_lightning.finding.sight import Sight
from noc_lightning.names.object_name import ObjectName
from noc_lightning.networks.image_text import TransformersClip
from noc_lightning.networks.image_to_text.decoder import SharedPromptStepper, log_probabilities, read_captions
from noc_lightning.networks.image_to_text.model import PretrainedModel
from noc_lightning.networks.image_to_text.tokens import Marks, with_one_ending
from noc_lightning.objectives.writer import NamedCaption, Predictions, Tokens, Word
from noc_lightning.revision.placements import PlacementTrace
from noc_lightning.revision.reviser import revise
from noc_lightning.text.casing import sentence_case
from noc_lightning.vlm.adapter import Lora

_NEVER = -30.0  # the log-probability of a token that is never written; finite, so that means over tokens are too


class SentencePieces:
    """A model's tokenizer as the objectives' `Pieces`. A caption has no full stop: its end token stands for one."""

    def __init__(self, model: PretrainedModel, alphabet: Alphabet) -> None:
        self.end, self._continues = alphabet.end, alphabet.continues.tolist()
        self.encode, self.decode = model.tokens.encode, model.tokens.decode

    def encode_caption(self, text: str) -> list[int]:
        return self.encode(sentence_case(" ".join(text.split()).rstrip(" .!?")))

    def words(self, tokens: Tokens) -> list[Word]:
        starts = [at for at, token in enumerate(tokens) if at == 0 or not self._continues[token]]
        spans = zip(starts, [*starts[1:], len(tokens)], strict=False)
        return [Word(self.decode(tokens[start:end]).lower(), start, end) for start, end in spans]


class AdaptedWriter(nn.Module):
    """Only the adapter is its own. The frozen model is no submodule, so no checkpoint or optimizer holds it.

    Args:
        word_model: The CLIP-family model that tells which noun of a draft a name is near to.
    """

    max_tokens = 48
    has_dropout = False

    def __init__(self, model: PretrainedModel, lora: Lora, word_model: str = DEFAULT_FINDER) -> None:
        super().__init__()
        self.model, self.word_model = model, word_model
        self.adapter = lora.attach(model.network)
        self.pieces = SentencePieces(model, self.alphabet)

    @property
    def alphabet(self) -> Alphabet:
        return self._vocabulary()[0]

    def store_in(self, dtype: torch.dtype) -> None:
        """Keep the language model's frozen matrices in the precision that autocast would cast them to at every use."""
        network = self.model.network
        for layer in chain(network.get_decoder().modules(), [network.get_output_embeddings()]):
            is_frozen_matrix = isinstance(layer, nn.Linear) and not layer.weight.requires_grad
            if is_frozen_matrix and layer.weight is not network.get_input_embeddings().weight:
                layer.to(dtype)

    def can_learn(self, tokens: Tokens) -> bool:
        return True

    def tags(self, batch: Batch) -> list[list[str]]:
        return [[] for _ in range(len(batch))]

    def encode(self, batch: Batch) -> Tensor:
        """The prompts with the photos in them: (photos, slots, width)."""
        assert batch.image_tokens is not None
        return self.model.to(batch.device).prompts(list(batch.image_tokens))

    def predict(
        self, context: Tensor, photos: Sequence[int], captions: Sequence[Tokens], skip: Sequence[int]
    ) -> Predictions:
        """As in decoding, the end token has the probability of the sentence's ending in any way."""
        hidden = read_captions(self.model.network, context, photos, captions)
        rows, offset = [], 0
        for number, (caption, first) in enumerate(zip(captions, skip, strict=True)):
            previous = [self.alphabet.start, *caption]
            rows += [(offset + at, previous[at], caption[at], number) for at in range(first, len(caption))]
            offset += len(caption)
        read, before, targets, owners = torch.tensor(rows, dtype=torch.long, device=hidden.device).view(-1, 4).T
        scores = log_probabilities(self.model.network, hidden[read])
        return Predictions(with_one_ending(scores, before, self._vocabulary()[1], _NEVER), targets, owners)

    def stepper(self, context: Tensor, max_length: int, constraints: Sequence[Sequence[Constraint]] = ()) -> Stepper:
        return OneSentence(SharedPromptStepper.begin(self.model.network, context), self._vocabulary()[1], steers=False)

    def write(self, context: Tensor, findings: Sequence[Sequence[Finding]], search: Search) -> list[Draft]:
        """Whole sentences, with the names put in by revision."""
        prompts = SharedPromptStepper.begin(self.model.network, context)
        drafts = PretrainedDrafter(self.model, search).draft_after(prompts, len(findings))
        return [revise(draft, names, self._sight) for draft, names in zip(drafts, findings, strict=True)]

    def write_with_names(self, context: Tensor, names: Sequence[str], search: Search) -> list[NamedCaption]:
        captions = []
        for draft in self.write(context, [[Finding(ObjectName(name))] for name in names], search):
            assert isinstance(draft.trace, PlacementTrace)
            name, way, replaced, *_ = draft.trace.placements[0]
            is_placed = way in ("draft", "revision")
            captions.append(NamedCaption(name, draft.text, replaced) if is_placed else NamedCaption(name, ""))
        return captions

    def _sight(self, finding: Finding) -> Sight:
        self._name_vectors.model.to(self.model.device)
        return Sight(self._name_vectors, finding)

    @cached_property
    def _name_vectors(self) -> NameVectors:
        return NameVectors(TransformersClip(self.word_model))

    def _vocabulary(self) -> tuple[Alphabet, Marks]:
        size: int = self.model.network.get_output_embeddings().out_features
        return self.model.tokens.marks(size, self.model.device)
