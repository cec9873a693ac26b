"""L_s2s: learning from captions."""

from typing import TYPE_CHECKING, Any, Literal

import torch
from torch import Tensor

from noc_lightning.data.module import CaptionDataModule
from noc_lightning.errors import InputError
from noc_lightning.p2c.captioner import CAPTION_SLOTS
from noc_lightning.p2c.step import Loss, Predictions, Step

if TYPE_CHECKING:
    from noc_lightning.p2c.module import P2CModule


def smoothed_cross_entropy(predictions: Predictions, smoothing: float) -> Tensor:
    """The mean over tokens of -(1 - s) log p(token) - s mean_v log p(v)."""
    loss = -predictions.of_targets.mean()
    return (1 - smoothing) * loss - smoothing * predictions.log_probabilities.mean() if smoothing else loss


class CrossEntropy(Loss):
    """Cross-entropy on the captioned photos.

    Args:
        masking: `all` supervises every token in one two-stream pass. `published` masks a few of a caption's tokens.
        label_smoothing: The probability that is spread over the vocabulary.
        mask_share: Of the tokens, for `published`: at least one and at most `max_masked`.
        max_masked: See `mask_share`.
    """

    validates = True

    def __init__(
        self,
        masking: Literal["all", "published"] = "all",
        label_smoothing: float = 0.0,
        mask_share: float = 0.15,
        max_masked: int = 3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.masking, self.label_smoothing, self.mask_share, self.max_masked = (
            masking,
            label_smoothing,
            mask_share,
            max_masked,
        )

    def prepare(self, module: "P2CModule", data: CaptionDataModule) -> None:
        if not data.batch_sizes["train"]:
            raise InputError(
                "Cross-entropy needs captioned photos, and this data gives none. Use the VIVO stage's config."
            )
        data.note_long_captions(CAPTION_SLOTS - 2, lambda caption: len(module.writer.pieces.encode(caption)))

    def __call__(self, step: Step) -> Tensor | None:
        step, pieces = step.captioned, step.writer.pieces
        if not len(step):
            return None
        photos = [row for row, references in enumerate(step.batch.references) for _ in references]
        captions = [
            [*pieces.encode(text)[: CAPTION_SLOTS - 2], pieces.end] for own in step.batch.references for text in own
        ]
        predictions = step.predict(photos, captions) if self.masking == "all" else self._masked(step, photos, captions)
        return smoothed_cross_entropy(predictions, self.label_smoothing)

    def _masked(self, step: Step, photos: list[int], captions: list[list[int]]) -> Predictions:
        """Of the chosen tokens, [SEP] included, 80% become [MASK], 10% a random piece, and 10% stay."""
        writer, inputs, read, targets, owners = step.writer, [], [], [], []
        offset = 0
        for number, caption in enumerate(captions):
            tokens = [writer.pieces.start, *caption]
            count = min(max(round(self.mask_share * len(tokens)), 1), self.max_masked)
            for position in (torch.randperm(len(caption))[:count] + 1).tolist():
                read.append(offset + position)
                targets.append(tokens[position])
                owners.append(number)
                if (chance := float(torch.rand(()))) < 0.9:
                    tokens[position] = (
                        writer.pieces.mask if chance < 0.8 else int(torch.randint(len(writer.banned), ()))
                    )
            inputs.append(tokens)
            offset += len(tokens)
        hidden = writer.network.read_in_place(step.context, photos, inputs, read)
        return Predictions(
            writer.log_probabilities(hidden), writer.columns_of(targets), torch.tensor(owners, device=hidden.device)
        )
