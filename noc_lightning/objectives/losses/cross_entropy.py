"""L_s2s: learning from captions."""

from typing import Any, Literal

from torch import Tensor

from noc_lightning.core import InputError
from noc_lightning.data.records import note_long_captions
from noc_lightning.objectives.loss_input import LossInput
from noc_lightning.objectives.losses.base import Loss
from noc_lightning.objectives.part import Needs, Resources
from noc_lightning.objectives.writer import MaskingWriter, Predictions


def smoothed_cross_entropy(predictions: Predictions, smoothing: float) -> Tensor:
    """The mean over tokens of -(1 - s) log p(token) - s mean_v log p(v)."""
    loss = -predictions.of_targets.mean()
    return (1 - smoothing) * loss - smoothing * predictions.log_probabilities.mean() if smoothing else loss


class CrossEntropy(Loss):
    """Cross-entropy on the captioned photos.

    Args:
        masking: `all` supervises every token in one pass. `published` masks a few of a caption's tokens.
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
        self.masking, self.label_smoothing = masking, label_smoothing
        self.mask_share, self.max_masked = mask_share, max_masked

    def needs(self) -> Needs:
        return Needs("captioned")

    def idle_settings(self) -> dict[str, str]:
        return dict.fromkeys(["mask_share", "max_masked"], "masking is `all`") if self.masking == "all" else {}

    def setup(self, resources: Resources) -> None:
        writer = resources.writer
        if self.masking == "published" and not isinstance(writer, MaskingWriter):
            raise InputError("cross_entropy.masking `published` needs a captioner that is a masked language model.")
        note_long_captions(
            resources.data.captioned, writer.max_tokens - 1, lambda text: len(writer.pieces.encode_caption(text))
        )

    def __call__(self, step: LossInput) -> Tensor | None:
        step, writer = step.captioned, step.writer
        if not len(step):
            return None
        photos, texts = step.batch.flat_references()
        captions = [[*writer.pieces.encode_caption(text)[: writer.max_tokens - 1], writer.pieces.end] for text in texts]
        if self.masking == "published" and isinstance(writer, MaskingWriter):
            predictions = writer.predict_masked(step.context, photos, captions, self.mask_share, self.max_masked)
        else:
            predictions = step.predict(photos, captions)
        return smoothed_cross_entropy(predictions, self.label_smoothing)
