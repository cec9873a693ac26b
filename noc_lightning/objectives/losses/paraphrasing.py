"""Stage 2's L_P: learning wording from a language model, where it fits the photo better."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from noc_lightning.names.mentions import Mentions
from noc_lightning.objectives.loss_input import LossInput
from noc_lightning.objectives.losses.base import Loss
from noc_lightning.objectives.paraphraser import Paraphraser
from noc_lightning.objectives.part import Needs, Resources
from noc_lightning.objectives.writer import Word
from noc_lightning.text.tagging import BUILT_IN, load_tagger, tag


def gates(paraphrased: Tensor, original: Tensor, margin: float, hard: bool) -> Tensor:
    """g = max(0, tanh(A(x, y_p) - A(x, y_c) - alpha)), or 1 wherever that is above 0. No gradient passes."""
    gain = (paraphrased - original - margin).detach()
    return (gain > 0).float() if hard else gain.tanh().clamp(min=0)


class _Paraphrase(NamedTuple):
    """A photo's row in the batch, the words that the captioner wrote for it, and new words by position."""

    photo: int
    words: list[Word]
    changes: dict[int, str]

    @property
    def original(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def text(self) -> str:
        return " ".join(self.changes.get(position, word.text) for position, word in enumerate(self.words))


class Paraphrasing(Loss):
    """L_P = -g log s[new word], summed over a caption's changed words and averaged over the uncaptioned photos.

    s is the captioner's distribution at that word's position in its own caption.

    Args:
        paraphraser: By default BERT-large.
        gate: `tanh` (the paper), `hard` (its authors' code) or `none` (always open).
        margin: The gate's alpha, on the association model's scale.
        masked: `any` word but nouns and object names (the paper), or `verbs` but "is" and "are" (the authors' code).
        mask_share: Of a caption's words; at least one.
        tagger: `pattern`, or a spaCy model's name.
    """

    def __init__(
        self,
        paraphraser: Paraphraser | None = None,
        gate: Literal["tanh", "hard", "none"] = "tanh",
        margin: float = 0.0,
        masked: Literal["any", "verbs"] = "any",
        mask_share: float = 0.15,
        tagger: str = BUILT_IN,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.paraphraser, self.gate, self.margin = paraphraser or Paraphraser(), gate, margin
        self.masked, self.mask_share, self.tagger = masked, mask_share, tagger

    def needs(self) -> Needs:
        return Needs("uncaptioned", association=None if self.gate == "none" else "uncaptioned")

    def idle_settings(self) -> dict[str, str]:
        return {"margin": "the gate is `none`"} if self.gate == "none" else {}

    def setup(self, resources: Resources) -> None:
        load_tagger(self.tagger)
        if type(self.paraphraser).fill is Paraphraser.fill:  # a `fill` of the user's own may need no model
            with self.paraphraser.untracked():  # its folder may be named relative to the data's
                self.paraphraser.name = str(resources.data.locate(self.paraphraser.name))
            self.paraphraser.fetch()
        self._objects = Mentions([*resources.data.detected_classes, *resources.data.label_classes])
        self._association = resources.association

    def maskable(self, words: Sequence[Word]) -> list[int]:
        texts, named, positions = [word.text for word in words], set[int](), []
        for mention in self._objects.find(texts):
            named.update(range(mention.start, mention.end))
        for position, (word, word_tag) in enumerate(zip(words, tag(texts, self.tagger), strict=True)):
            if not word.text.isalpha() or position in named or word_tag.startswith("NN"):
                continue
            is_short_verb = word_tag.startswith("VB") and word.text not in ("is", "are") and word.end - word.start <= 2
            if self.masked == "any" or is_short_verb:
                positions.append(position)
        return positions

    def __call__(self, step: LossInput) -> Tensor | None:
        step, pieces = step.uncaptioned, step.writer.pieces
        if not len(step):
            return None

        # 1. The captioner writes, and the paraphraser fills in some masked words.
        written = [pieces.words(caption) for caption in step.greedy]
        filled = self.paraphraser.to(step.batch.device).fill([self._mask(words) for words in written])
        paraphrases = []
        for row, (words, fills) in enumerate(zip(written, filled, strict=True)):
            changes = {}
            for position, (word, new) in enumerate(zip(words, fills, strict=True)):
                if new != word.text and step.writer.can_learn(pieces.encode(new)):
                    changes[position] = new
            if changes:
                paraphrases.append(_Paraphrase(row, words, changes))

        # 2. The gate judges whether each paraphrase fits its photo better.
        opened = self._gates(step, paraphrases)
        step.log("open_gates", sum(gate > 0 for gate in opened) / len(step))

        # 3. Each new word is learned after the words that the captioner wrote before it.
        photos, captions, starts, weights = [], [], [], []
        for paraphrase, gate in zip(paraphrases, opened, strict=True):
            step.show("paraphrases", f"{paraphrase.original}  ->  {paraphrase.text}  (gate {gate:.2f})")
            for position, new in paraphrase.changes.items() if gate > 0 else ():
                start = paraphrase.words[position].start
                spelled = pieces.encode(new) if start else pieces.encode_caption(new)
                photos.append(paraphrase.photo)
                captions.append([*step.greedy[paraphrase.photo][:start], *spelled])
                starts.append(start)
                weights.append(gate)
        if not captions:
            return None
        predictions = step.predict(photos, captions, skip=starts)
        token_weights = predictions.log_probabilities.new_tensor(weights)[predictions.captions]
        return -(token_weights * predictions.of_targets).sum() / len(step)

    def _mask(self, words: Sequence[Word]) -> list[str | None]:
        open_to = self.maskable(words)
        count = max(1, round(self.mask_share * len(words)))
        chosen = {open_to[row] for row in torch.randperm(len(open_to))[:count].tolist()}
        return [None if position in chosen else word.text for position, word in enumerate(words)]

    def _gates(self, step: LossInput, paraphrases: list[_Paraphrase]) -> list[float]:
        if self.gate == "none" or not paraphrases:
            return [1.0] * len(paraphrases)
        photos = [paraphrase.photo for paraphrase in paraphrases]
        texts = [paraphrase.text for paraphrase in paraphrases] + [paraphrase.original for paraphrase in paraphrases]
        paraphrased, original = self._association(step.batch, photos * 2, texts).chunk(2)
        return gates(paraphrased, original, self.margin, self.gate == "hard").tolist()
