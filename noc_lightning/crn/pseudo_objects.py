"""Pseudo objects: known classes that play novel ones in training."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import torch

from noc_lightning.names.mentions import Mentions
from noc_lightning.text import grammar
from noc_lightning.text.inflections import head_words, name_words
from noc_lightning.text.tagging import head_nouns, tag
from noc_lightning.text.vectors import WordVectors


class Disguised(NamedTuple):
    """A caption's words, and for each the class that it stands for (novel label 1), or None (novel label 0)."""

    words: list[str]
    classes: list[str | None]


def nearest_words(classes: Sequence[str], words: Sequence[str], vectors: WordVectors) -> dict[str, str]:
    """The paper's choice: pseudo(c) = argmax_w cos(v_c, v_w), over the words that are not c's own."""
    cosines = _cosines(classes, words, vectors)
    return {name: words[int(row.argmax())] for name, row in zip(classes, cosines, strict=True) if row.max() > 0}


def distinct_nouns(
    classes: Sequence[str], words: Sequence[str], vectors: WordVectors, captions: Sequence[Sequence[str]], tagger: str
) -> dict[str, str]:
    """For each class the nearest noun that is no class, that no other class has, and that captions use far less.

    Such a word nearly always means its class when the captioner writes it, so revision can turn it back.
    """
    counts = Counter(chain.from_iterable(captions))
    mentions = Mentions(classes)
    named = Counter(mention.name for mention in chain.from_iterable(map(mentions.find, captions)))
    taken = set(chain.from_iterable(map(head_words, classes)))
    free = [word for word in words if word not in taken and grammar.plural(word) != word]
    nouns = [word for word in free if tag(["the", word, "is"], tagger)[1] == "NN"]
    uses = torch.tensor([counts[noun] + counts[grammar.plural(noun)] for noun in nouns])
    cosines, chosen = _cosines(classes, nouns, vectors), {}
    for row in sorted(range(len(classes)), key=lambda row: -named[classes[row]]):
        scores = cosines[row].masked_fill(4 * uses > named[classes[row]], -1)
        if len(nouns) and scores.max() > 0:
            chosen[classes[row]] = nouns[int(scores.argmax())]
            cosines[:, scores.argmax()] = -1
    return chosen


def _cosines(classes: Sequence[str], words: Sequence[str], vectors: WordVectors) -> torch.Tensor:
    """(classes, words), -1 for a class's own words."""
    is_name = torch.tensor([[word in forms for word in words] for forms in map(name_words, classes)], dtype=torch.bool)
    return (vectors.of(classes) @ vectors.of(words).T).masked_fill(is_name.reshape(len(classes), len(words)), -1)


class PseudoObjects:
    """Swaps class names for their pseudo words.

    Args:
        nouns_only: Leave a name alone where it is no noun ("an orange cat"), and keep plurals plural.
    """

    def __init__(self, pseudo_words: Mapping[str, str], nouns_only: bool, tagger: str) -> None:
        self.pseudo_words, self.nouns_only, self.tagger = pseudo_words, nouns_only, tagger
        self._mentions = Mentions(pseudo_words)
        self.originals = {word: name for name, word in pseudo_words.items()}
        """For each pseudo word, the name that it hides."""
        if nouns_only:
            self.originals |= {grammar.plural(word): grammar.plural(name) for name, word in pseudo_words.items()}

    def disguise(self, words: Sequence[str]) -> Disguised:
        result = Disguised(list(words), [None] * len(words))
        mentions = self._mentions.find(words)
        heads = head_nouns(words, self.tagger) if self.nouns_only and mentions else [True] * len(words)
        for start, end, name in reversed(mentions):
            if heads[end - 1] or end - start > 1:
                is_inflected = words[end - 1] != name.split()[-1].lower()
                many = self.nouns_only and is_inflected and grammar.is_plural(words[end - 1])
                result.words[start:end] = [grammar.plural(self.pseudo_words[name]) if many else self.pseudo_words[name]]
                result.classes[start:end] = [name]
        return result
