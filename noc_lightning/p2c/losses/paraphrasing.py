"""Stage 1's L_P: learning wording from a language model, where it fits the photo better."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import torch
from torch import Tensor

from noc_lightning.data.module import CaptionDataModule
from noc_lightning.errors import InputError
from noc_lightning.p2c.paraphraser import Paraphraser
from noc_lightning.p2c.pieces import Word
from noc_lightning.p2c.step import Loss, Step
from noc_lightning.text.names import Mentions
from noc_lightning.text.tagging import BUILT_IN, load_tagger, tag

if TYPE_CHECKING:
    from noc_lightning.p2c.module import P2CModule


def gates(paraphrased: Tensor, original: Tensor, margin: float, hard: bool) -> Tensor:
    """g = max(0, tanh(A(x, y_p) - A(x, y_c) - alpha)), or 1 wherever that is above 0. No gradient passes."""
    gain = (paraphrased - original - margin).detach()
    return (gain > 0).float() if hard else gain.tanh().clamp(min=0)


def require_uncaptioned(data: CaptionDataModule, loss: str) -> None:
    if not data.batch_sizes["uncaptioned"]:
        raise InputError(
            f"model.{loss} learns from uncaptioned photos. Set data.uncaptioned_batch_size, or model.{loss} to null."
        )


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

    def prepare(self, module: "P2CModule", data: CaptionDataModule) -> None:
        require_uncaptioned(data, "paraphrasing")
        load_tagger(self.tagger)
        self.paraphraser.prepare(data)
        self._objects = Mentions([*data.detected_classes, *data.classes.values()])
        if self.gate != "none":
            module.association.prepare(module, data)

    def maskable(self, words: Sequence[Word]) -> list[int]:
        texts = [word.text for word in words]
        named = {position for start, end, _ in self._objects.find(texts) for position in range(start, end)}
        return [
            position
            for position, (word, part) in enumerate(zip(words, tag(texts, self.tagger), strict=True))
            if word.text.isalpha() and position not in named and not part.startswith("NN")
            if self.masked == "any"
            or (part.startswith("VB") and word.text not in ("is", "are") and word.end - word.start <= 2)
        ]

    def __call__(self, step: Step) -> Tensor | None:
        step, pieces = step.uncaptioned, step.writer.pieces
        if not len(step):
            return None
        written = [pieces.words(caption) for caption in step.greedy]
        filled = self.paraphraser.to(step.batch.image.device).fill([self._mask(words) for words in written])
        # The captioner cannot learn a word that its output layer lacks.
        changes = [
            {
                at: new
                for at, new in enumerate(own)
                if new != words[at].text and step.writer.scored.issuperset(pieces.encode(new))
            }
            for words, own in zip(written, filled, strict=True)
        ]
        rows = [row for row, own in enumerate(changes) if own]
        originals = [" ".join(word.text for word in written[row]) for row in rows]
        paraphrases = [
            " ".join(changes[row].get(at, word.text) for at, word in enumerate(written[row])) for row in rows
        ]
        opened = dict(zip(rows, self._gates(step, rows, paraphrases, originals), strict=True))
        step.log("open_gates", sum(gate > 0 for gate in opened.values()) / len(step))
        for row, original, paraphrase in zip(rows, originals, paraphrases, strict=True):
            step.show("paraphrases", f"{original}  ->  {paraphrase}  (gate {opened[row]:.2f})")
        lessons = [
            (row, written[row][at].start, new) for row in rows if opened[row] > 0 for at, new in changes[row].items()
        ]
        if not lessons:
            return None
        captions = [[*step.greedy[row][:start], *pieces.encode(new)] for row, start, new in lessons]
        predictions = step.predict([row for row, _, _ in lessons], captions, skip=[start for _, start, _ in lessons])
        weights = predictions.log_probabilities.new_tensor([opened[row] for row, _, _ in lessons])
        return -(weights[predictions.captions] * predictions.of_targets).sum() / len(step)

    def _mask(self, words: Sequence[Word]) -> list[str | None]:
        open_to = self.maskable(words)
        chosen = {
            open_to[row] for row in torch.randperm(len(open_to))[: max(1, round(self.mask_share * len(words)))].tolist()
        }
        return [None if position in chosen else word.text for position, word in enumerate(words)]

    def _gates(self, step: Step, rows: list[int], paraphrases: list[str], originals: list[str]) -> list[float]:
        if self.gate == "none" or not rows:
            return [1.0] * len(rows)
        paraphrased, original = step.module.association(step.batch, rows * 2, paraphrases + originals).chunk(2)
        return gates(paraphrased, original, self.margin, self.gate == "hard").tolist()
