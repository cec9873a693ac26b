"""The tuned numbers of drafting.

They were chosen on val photos: the beam by the labels in `experiments/truth/`, and the others with
`experiments/benchmarks/names.py --split val --only nocaps_plain`. `runners_up` is not tuned.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class DraftingSettings:
    """How a pretrained model writes and judges.

    Attributes:
        beam_size: With the default adapter.
        most_tokens: Of a sentence.
        most_tokens_of_answer: Of a long description, or of the answer to a user's prompt.
        fewest_tokens: Of a sentence that we steer: "A bus." is no caption.
        fewest_tokens_after_opening: Of a second draft, whose first words are given.
        look_ahead: Beam search stops once no hypothesis could win within this many more tokens.
        runners_up: Of a beam search, which the check may turn to.
        least_token_score: When judging, so that one token that cannot be written does not make all candidates equal.
    """

    beam_size: int = 3
    most_tokens: int = 40
    most_tokens_of_answer: int = 400
    fewest_tokens: int = 5
    fewest_tokens_after_opening: int = 3
    look_ahead: int = 1
    runners_up: int = 4
    least_token_score: float = -30.0


DRAFTING = DraftingSettings()
