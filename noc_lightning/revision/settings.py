"""The tuned numbers of revision.

They were chosen on val photos with the default models, by `experiments/benchmarks/names.py --split val` with `--only`
`nocaps`, `coco`, `breeds` and `imagenet`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class RevisionSettings:
    """Gains are in nats. Similarities, fits and advantages are cosines or their differences."""

    # Which nouns a name may replace.
    least_similarity: float = 0.15
    least_similarity_to_people_and_places: float = 0.45  # a thing is near its surroundings too: a bus, a street
    most_places: int = 3

    # Ranking the candidates.
    nats_a_similarity: float = 60.0
    nats_a_fit: float = 100.0

    # Accepting one.
    near_tie: float = -4.5  # a replacement with this gain is one that the captioner nearly wrote itself
    worth_adding: float = -10.0
    better_at_the_end: float = 3.0
    clear_advantage: float = 0.015
    disadvantage: float = -0.005


REVISION = RevisionSettings()
