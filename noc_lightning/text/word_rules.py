"""The word lists by which the held-out COCO benchmark decides that a sentence mentions an object."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

from noc_lightning.core import InputError
from noc_lightning.text import grammar
from noc_lightning.text.inflections import inflections

WordRule = Literal["inclusive", "dcc", "singular"]

# The benchmark's own additions to singular and plural. They serve its split and its scores, and never a model.
_ALSO = {
    "bus": ["busses"],
    "couch": ["sofa", "sofas"],
    "racket": ["racquet", "racquets"],
    "suitcase": ["luggage", "luggages"],
}
_NOT_IN_DCC_SCORER = {"buses"}
_NOT_IN_PUBLISHED_SPLIT = {"racquet", "racquets", "luggages"}


def benchmark_words(name: str, rule: WordRule = "inclusive", in_references: bool = False) -> set[str]:
    """The words that count as the object. DCC finds its positives by the split's list, and scores by another."""
    if rule not in get_args(WordRule):
        raise InputError(f"{rule!r} is no word rule. Choose one of: {', '.join(get_args(WordRule))}.")
    name = name.lower()
    if rule == "singular":
        return {name}
    words = {name, grammar.plural(name), *_ALSO.get(name, ())}
    if rule == "dcc":
        return words - (_NOT_IN_PUBLISHED_SPLIT if in_references else _NOT_IN_DCC_SCORER)
    return words


def benchmark_text(text: str) -> str:
    """Lower case, with all but letters, digits and spaces deleted, and a space at both ends."""
    words = re.sub(r"[^\w\s]|_", "", text.replace("|||", " ")).lower().split()
    return f" {' '.join(words)} "


class LeakCheck:
    """Whether a caption mentions a held-out object, by the scoring rule or inside a compound ("bus-stop")."""

    def __init__(self, objects: Iterable[str]) -> None:
        names = [name.lower() for name in objects]
        # Holding out "tennis racket" must hold out "racket" too, but "teddy bear" leaves "bear" alone.
        names += [name.split()[-1] for name in names if name.split()[-1] in _ALSO]
        forms: set[str] = set()
        for name in names:
            forms.update(benchmark_words(name), map(" ".join, inflections(name)))
        spellings = [r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", form))) for form in sorted(forms)]
        self._pattern = re.compile(
            rf"(?<![^\W_])(?:{'|'.join(spellings)})(?![^\W_])" if forms else "(?!)", re.IGNORECASE
        )

    def __call__(self, caption: str) -> bool:
        return bool(self._pattern.search(caption) or self._pattern.search(benchmark_text(caption)))
