"""The tuned numbers of revision.

They were chosen on val photos with the default models, by `experiments/benchmarks/names.py --split val`, and mostly by
reading the captions, not by a search.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class RevisionSettings:
    """Similarities, advantages and leads are cosines or their differences, as `Sight` gives them. Gains are in nats."""

    # Whether a noun that is no word for the object's kind may be the object all the same.
    least_similarity: float = 0.15
    least_similarity_in_a_list: float = 0.35
    clear_similarity: float = 0.1  # over the next noun's
    clear_advantage: float = 0.015  # of a name that has no kind, over the noun
    most_advantage: float = 0.045  # of a kind: an unrelated noun must fit the object nearly as well
    most_advantage_if_alive: float = 0.02
    most_advantage_over_likeness: float = 0.07
    disadvantage: float = -0.005  # the noun fits better than the name

    # Which of several things it is.
    clear_lead: float = 0.02  # over the next phrase's, or over none at all
    off_centre: float = 0.05  # of a box that is on the left or on the right

    # Whether the sentence still reads well.
    near_tie: float = -7.0  # a replacement with this gain is one that the captioner nearly wrote itself
    least_gain: float = -14.0

    # A second draft.
    least_area_beside_people: float = 0.05
    least_margin: float = 0.03  # of the score over its threshold, since the first draft speaks against the find
    clearly_larger: float = 1.5  # in area, of one tagged face beside another; not tuned
    most_subjects: int = 3


REVISION = RevisionSettings()
