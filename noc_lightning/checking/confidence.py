"""From evidence to a probability."""

from typing import NamedTuple

from scipy.special import expit

from noc_lightning.checking.settings import CHECK
from noc_lightning.finding.findings import Finding


class Evidence(NamedTuple):
    """For one sentence. Each is None where its source is missing.

    Attributes:
        answer: The captioner's log-odds of "yes", when it is asked whether the photo shows what the sentence says.
        likelihood: The captioner's log p(sentence | photo).
        fit: The mean of the finder's fits, over the noun phrases.
    """

    answer: float | None
    likelihood: float | None
    fit: float | None = None


def sentence_confidence(evidence: Evidence) -> float:
    """sigmoid(bias + sum of weight (x - usual)) over the evidence that there is. With none at all, it is 1/2."""
    terms = zip(evidence, (CHECK.answer, CHECK.likelihood, CHECK.fit), strict=True)
    log_odds = [weight * (value - usual) for value, (weight, usual) in terms if value is not None]
    return float(expit(CHECK.bias + sum(log_odds))) if log_odds else 0.5


def margin(finding: Finding) -> float:
    """0 at the threshold, and 1 for a perfect score."""
    return (finding.score - finding.threshold) / (1 - finding.threshold) if finding.threshold < 1 else 1.0


def name_confidence(finding: Finding) -> float:
    """That the finder's name is the right one."""
    bias, weight = CHECK.by_example if finding.object.examples else CHECK.by_name
    return float(expit(bias + weight * margin(finding)))
