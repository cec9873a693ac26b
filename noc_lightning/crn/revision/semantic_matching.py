"""Stage IV: semantic matching. Nothing in it is trained."""

from collections.abc import Iterable

from noc_lightning.crn.revision.trace import Proposal


def assign(pairs: Iterable[Proposal], min_similarity: float) -> list[Proposal]:
    """Give each object the word nearest to it, and each word one object, the best pairs first.

    An object that is near no word is dropped: food -> pizza passes, kitchen -> person does not.
    """
    accepted: list[Proposal] = []
    for pair in sorted(pairs, key=lambda pair: -pair.rank):
        free = all(pair.name != other.name and pair.position != other.position for other in accepted)
        if free and pair.similarity > min_similarity:
            accepted.append(pair)
    return accepted


def best_of_each(pairs: Iterable[Proposal], accepted: list[Proposal]) -> list[Proposal]:
    """For a trace: the accepted pairs, and the best pair of each object that found no place."""
    best = {pair.name: pair for pair in sorted(pairs, key=lambda pair: pair.rank)}
    placed = {pair.name for pair in accepted}
    refused = [pair for name, pair in best.items() if name not in placed]
    return [pair._replace(accepted=True) for pair in accepted] + refused
