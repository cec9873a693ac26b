"""The tuned numbers of drafting.

They were chosen on val photos, with `experiments/benchmarks/names.py --split val --only nocaps_plain`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class DraftingSettings:
    """How a pretrained model writes and judges.

    Attributes:
        most_tokens: Of a sentence.
        fewest_tokens: Of a sentence that we steer: "A bus." is no caption.
        look_ahead: Beam search stops once no hypothesis could win within this many more tokens.
        least_token_score: When judging, so that one token that cannot be written does not make all candidates equal.
    """

    most_tokens: int = 40
    fewest_tokens: int = 5
    look_ahead: int = 1
    least_token_score: float = -30.0


DRAFTING = DraftingSettings()
