"""The tuned numbers of the check.

`experiments/truth/calibrate.py` fits the weights to labelled val photos, with the default models. `beyond_doubt`,
`worth_a_look` and `least_gain` were chosen by the same labels. `fewest_words` and `least_ending` are not tuned.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckSettings:
    """Likelihoods are in nats."""

    # A sentence's log-odds: a bias, and for each piece of `Evidence` its weight and its usual value.
    bias: float = 0.92
    answer: tuple[float, float] = (0.479, 4.42)
    likelihood: tuple[float, float] = (0.206, -4.68)
    fit: tuple[float, float] = (16.6, 0.0733)

    # A found name's log-odds: a bias, and a weight for how far its score lies from its threshold towards 1.
    by_name: tuple[float, float] = (-1.26, 5.36)
    by_example: tuple[float, float] = (4.26, 0.0)  # on val, a wrong name scores no lower than a right one
    disputed: float = 0.5

    # What is done about doubt.
    beyond_doubt: float = 0.75  # the captioner's own confidence, from which the finder is not heard
    worth_a_look: float = 0.7  # the confidence below which a caption is doubtful
    least_gain: float = 0.1  # in confidence, for another draft to take the first one's place
    most_loss_for_a_name: float = 0.1  # in confidence, where another draft names what was found
    fewest_words: int = 6  # of a draft that is cut short
    least_ending: float = -3.0  # the likelihood of another draft's ending; a stump's is lower


CHECK = CheckSettings()
