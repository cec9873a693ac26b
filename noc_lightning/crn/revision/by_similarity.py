"""Placing the user's names by word vectors. Their finder has done the visual matching already."""

from collections.abc import Sequence

from noc_lightning.crn.revision.semantic_matching import assign, best_of_each
from noc_lightning.crn.revision.trace import Proposal
from noc_lightning.finding.findings import Finding
from noc_lightning.names.mentions import Mentions
from noc_lightning.revision.sentence import Sentence
from noc_lightning.text import grammar
from noc_lightning.text.vectors import WordVectors

_NO_THINGS = grammar.PEOPLE | grammar.PLACES


def place_by_similarity(
    sentence: Sentence, findings: Sequence[Finding], vectors: WordVectors, min_similarity: float
) -> list[Proposal]:
    """Put each name in the place of the nearest noun, and return the pairs.

    Any noun for a thing is open to them, since a perplexity predictor has learned to doubt only its detector's classes.
    A name that finds no noun is left out, unless the user has demanded it or vouched for it.
    """
    items = {finding.name: finding.object for finding in findings}
    said = []
    for start, end, name in Mentions(items.values()).find([slot.lower() for slot in sentence.slots]):
        said += [Proposal(name, position, 1.0, 1.0, 1.0, accepted=True) for position in range(start, end)]
    taken = {pair.position for pair in said}
    positions = [at for at in sentence.nouns if at not in taken and sentence.words[at] not in _NO_THINGS]
    nouns = vectors.of(sentence.slots[position].lower() for position in positions)

    pairs, must_stand = [], []
    for finding in findings:
        item = finding.object
        if any(pair.name == item.name for pair in said):
            continue
        # A name without a vector borrows that of its description, or of what the detector took it for.
        choices = vectors.of([item.common_noun, item.description or "", finding.detected_as or ""])
        vector = next((vector for vector in choices if vector.any()), choices[0])
        for position, cosine in zip(positions, (nouns @ vector).tolist(), strict=True):
            pairs.append(Proposal(item.name, position, finding.score, cosine, cosine))
        if finding.required or finding.is_vouched:
            must_stand.append(item)

    accepted = assign(pairs, min_similarity)
    for pair in accepted:
        sentence.replace(pair.position, items[pair.name])
    for item in must_stand:
        if all(pair.name != item.name for pair in accepted):
            sentence.append(item)
    return said + best_of_each(pairs, accepted)
