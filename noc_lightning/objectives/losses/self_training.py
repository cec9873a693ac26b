"""Beyond the paper: learning novel words from the model's own constrained captions.

A word that is never sampled is never rewarded, so the paper's losses hardly teach a new one. This does.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, filterfalse
from statistics import fmean
from typing import Any, Literal, cast

import torch
from torch import Tensor

from noc_lightning.core import InputError, say
from noc_lightning.core.ranks import gather_batches
from noc_lightning.decoding.beam import beam_search
from noc_lightning.decoding.repeats import with_repeat_penalty
from noc_lightning.decoding.search import Search
from noc_lightning.files.fields import id_key
from noc_lightning.names.mentions import Mentions
from noc_lightning.names.object_name import ObjectName
from noc_lightning.objectives.loss_input import LossInput
from noc_lightning.objectives.losses.base import Loss
from noc_lightning.objectives.part import Needs, PhotoKind, Resources, TrainingData
from noc_lightning.objectives.writer import NamedCaption, RevisingWriter, TaggedWriter
from noc_lightning.photos.detections import Detections
from noc_lightning.revision.stand_ins import ForcedName, choose_stand_ins, write_names
from noc_lightning.text.catalog import is_general
from noc_lightning.text.grammar import FUNCTION_WORDS, singular
from noc_lightning.text.vectors import WordVectors


class SelfTraining(Loss):
    """Cross-entropy on captions of uncaptioned photos, into which one novel object has been put.

    P2C's beam search forces the name. A pretrained captioner writes freely, and revision puts the name in the place
    of a noun; a photo whose draft has no such place is left out.

    All captions are written once, when this loss begins, and the checkpoint keeps them. A model that goes on learning
    its own latest captions soon writes little else.

    Args:
        beam_size: Of that search.
        stand_ins: Search once with each of this many known classes, the nearest by `word_vectors`, as if the photo
            showed that class. The name then takes its place, and the best caption is kept. A model that never read
            "zebra" tacks it on, but it knows where "giraffe" goes.
        repeat_penalty: What a word's log-probability loses in that search for each earlier use.
        margin: Keep a forced caption only if its association score beats the free caption's by this much, which may be
            negative. None keeps all.
        objects: With `detections`, the object passes the module's `constraints`, no training caption names it, and the
            photo's labels confirm it. With `labels`, it is one of the photo's labels, a novel one if there is any.
        association_weight: The best of the stand-ins' captions has the highest mean log p(token) + this x A(x, y).
    """

    def __init__(
        self,
        beam_size: int = 3,
        stand_ins: int = 0,
        repeat_penalty: float = 2.0,
        margin: float | None = None,
        objects: Literal["detections", "labels"] = "detections",
        association_weight: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.beam_size, self.stand_ins, self.repeat_penalty, self.margin = beam_size, stand_ins, repeat_penalty, margin
        self.objects, self.association_weight = objects, association_weight
        self.captions: dict[str, str] | None = None
        """By photo id, once they are written."""
        self.kinds: dict[str, str | None] = {}
        """For each name that was to be taught, the noun that it most often took the place of."""

    def needs(self) -> Needs:
        association: PhotoKind | None = "uncaptioned" if self.margin is not None or self._ranks_by_association else None
        return Needs("uncaptioned", self.stand_ins > 0, association=association, detections=self.objects != "labels")

    def idle_settings(self) -> dict[str, str]:
        return {} if self.stand_ins > 1 else {"association_weight": "it chooses among several stand_ins"}

    @property
    def _ranks_by_association(self) -> bool:
        return self.stand_ins > 1 and self.association_weight != 0

    def setup(self, resources: Resources) -> None:
        if self.stand_ins and isinstance(resources.writer, RevisingWriter):
            raise InputError("self_training.stand_ins is for P2C's search. A pretrained captioner's draft is revised.")
        self._data, self._association = resources.data, resources.association
        self._length_penalty = resources.length_penalty
        self._nearest = _nearest_known(resources.data, resources.word_vectors) if self.stand_ins else {}

    def state_dict(self) -> dict[str, Any]:
        return {"captions": self.captions, "kinds": self.kinds}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.captions, self.kinds = state["captions"], state.get("kinds", {})

    def __call__(self, step: LossInput) -> Tensor | None:
        step, pieces = step.uncaptioned, step.writer.pieces
        if self.captions is None:  # the ranks share this work
            batches = (batch.to(step.batch.device) for batch in self._data.uncaptioned_batches())
            written = dict(gather_batches([self.write(LossInput(step.module, batch)) for batch in batches]))
            self.captions = {photo: caption.text for photo, caption in written.items() if caption.text}
            self.kinds = _kinds(written.values())
            say(f"Self-training has captions for {len(self.captions):,} uncaptioned photos.")
        texts = [self.captions.get(id_key(record.id)) for record in step.batch.records]
        kept = {row: text for row, text in enumerate(texts) if text}
        if not kept:
            return None
        step.show("forced captions", next(iter(kept.values())))
        captions = [[*pieces.encode_caption(text), pieces.end] for text in kept.values()]
        return -step.part(list(kept)).predict(range(len(kept)), captions).of_targets.mean()

    def write(self, step: LossInput) -> list[tuple[str, NamedCaption]]:
        """The id and a caption of each photo that shows a novel object. One that is not to be learned is empty."""
        objects = {}
        for row, (found, labels) in enumerate(zip(step.batch.detections, step.batch.labels, strict=True)):
            if names := self._names(found, labels):
                objects[row] = names[0]
        if not objects:
            return []
        step = step.part(list(objects))
        write = self._revise if isinstance(step.writer, RevisingWriter) else self._search
        captions = write(step, list(objects.values()))
        kept = self._worth_learning(step, [caption.text for caption in captions])
        return [
            (id_key(photo), caption if row in kept else caption._replace(text=""))
            for row, (photo, caption) in enumerate(zip(step.batch.ids, captions, strict=True))
        ]

    def _worth_learning(self, step: LossInput, texts: Sequence[str]) -> list[int]:
        """The rows of the whole sentences that pass the margin."""
        kept = [row for row, text in enumerate(texts) if text and text.split()[-1] not in FUNCTION_WORDS]
        if self.margin is None or not kept:
            return kept
        both = [texts[row] for row in kept] + [step.writer.pieces.decode(step.greedy[row]) for row in kept]
        with_object, free = self._association(step.batch, kept * 2, both).chunk(2)
        return [row for row, gain in zip(kept, (with_object - free).tolist(), strict=True) if gain >= self.margin]

    def _names(self, found: Detections, labels: Sequence[str] | None) -> list[str]:
        if self.objects == "labels":
            return sorted(filterfalse(is_general, labels or ()), key=self._data.is_novel, reverse=True)
        novel = filter(self._data.is_novel, self._data.constraint_names(found))
        return [name for name in novel if labels is None or name in labels]

    def _revise(self, step: LossInput, names: Sequence[str]) -> list[NamedCaption]:
        search = Search(step.module.max_length, self.beam_size, self._length_penalty, self.repeat_penalty)
        with step.writing() as context:
            return cast(RevisingWriter, step.writer).write_with_names(context, names, search)

    def _search(self, step: LossInput, names: Sequence[str]) -> list[NamedCaption]:
        turns = [self._search_as(step, names, turn) for turn in range(max(self.stand_ins, 1))]
        scores = torch.tensor([[score for _, score in turn] for turn in turns])  # (turns, photos)
        if self._ranks_by_association:
            texts = [text for turn in turns for text, _ in turn]
            fits = self._association(step.batch, [*range(len(step))] * len(turns), texts)
            scores += self.association_weight * fits.view_as(scores).cpu()
        best = scores.argmax(dim=0).tolist()
        return [NamedCaption(name, turns[best[row]][row][0]) for row, name in enumerate(names)]

    def _search_as(self, step: LossInput, names: Sequence[str], turn: int) -> list[tuple[str, float]]:
        """Each photo's caption with its name, written with that name's `turn`th stand-in, and its mean log p(token)."""
        writer, max_length = cast(TaggedWriter, step.writer), step.module.max_length
        choices, constraints, tags = [], [], []
        for name, shown in zip(names, writer.tags(step.batch), strict=True):
            (forced,) = choose_stand_ins([ObjectName(name)], writer.pieces)
            # A class that the photo shows too keeps its own meaning.
            known = [other for other in self._nearest.get(name, ()) if other not in shown][turn : turn + 1]
            choices.append([forced, *(ForcedName(forced.item, ObjectName(other)) for other in known)])
            constraints.append([tuple(chain.from_iterable(choice.constraint(writer.pieces) for choice in choices[-1]))])
            tags.append([known[0] if known and tag == name else tag for tag in shown])
        with step.writing() as context:
            if tags != writer.tags(step.batch):  # never for a writer that reads none
                context = writer.encode(step.batch, tags)
            stepper = writer.stepper(context, max_length, constraints)
            stepper = with_repeat_penalty(stepper, writer.alphabet, self.repeat_penalty)
            settings = max_length, self.beam_size, self._length_penalty
            found = beam_search(stepper, len(step), writer.alphabet, *settings, constraints)
        return [
            (_with_object(writer.pieces.decode(best.tokens), own), fmean(best.scores))
            for best, own in zip(found, choices, strict=True)
        ]


def _kinds(captions: Iterable[NamedCaption]) -> dict[str, str | None]:
    nouns: dict[str, Counter[str]] = {}
    for name, _, replaced in captions:
        nouns.setdefault(name, Counter()).update([singular(replaced.lower())] if replaced else [])
    return {name: max(counts, key=counts.__getitem__, default=None) for name, counts in nouns.items()}


def _nearest_known(data: TrainingData, vectors: WordVectors) -> dict[str, list[str]]:
    """For each class the known ones, the nearest first."""
    classes = data.detected_classes
    known = [name for name in classes if not data.is_novel(name) and not is_general(name)]
    ranks = (vectors.of(classes) @ vectors.of(known).T).argsort(dim=1, descending=True)
    return {name: [known[row] for row in rows] for name, rows in zip(classes, ranks.tolist(), strict=True)}


def _with_object(text: str, choices: Sequence[ForcedName]) -> str:
    """`choices[0]` is the object itself. Where the text lacks it, it takes the place of the first stand-in."""
    by_stand_in = {choice.stand_in.name: choice for choice in choices}
    named = [by_stand_in[name] for name in Mentions(by_stand_in).named_in(text)]
    return write_names(text, choices[:1] if choices[0] in named else named[:1])
