"""What CRN learns from the training captions before any gradient: its vocabulary and its pseudo words."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from noc_lightning.core import InputError, a_few, say, warn
from noc_lightning.crn.pseudo_objects import PseudoObjects, distinct_nouns, nearest_words
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.text.catalog import built_in_list
from noc_lightning.text.inflections import is_novel
from noc_lightning.text.vectors import WordVectors
from noc_lightning.text.vocabulary import Vocabulary, split_words
from noc_lightning.training.learned import LearnedWords


@dataclass(kw_only=True)
class CRNLearned(LearnedWords):
    """CRN's words.

    Attributes:
        words: The vocabulary.
        pseudo_words: For each known class, the word that hides it in training.
        vectors: The arguments of a `WordVectors`.
    """

    words: list[str]
    pseudo_words: dict[str, str]
    vectors: dict[str, Any]


@dataclass(frozen=True)
class WordSettings:
    """`CRNModule` documents these."""

    word_vectors: str | Path
    kept_vectors: int
    min_word_count: int
    pseudo_objects: bool
    noun_pseudo_words: bool
    tagger: str

    def learn(self, data: CaptionDataModule, vectors: WordVectors) -> CRNLearned:
        captions = [split_words(caption) for caption in data.records("train").captions()]
        counts = Counter(chain.from_iterable(captions))
        words = Vocabulary.from_counts(counts, self.min_word_count).words[len(Vocabulary.MARKERS) :]
        if not words:
            raise InputError(
                f"No word stands {self.min_word_count} times in the training captions. Lower model.min_word_count."
            )

        novel = [name for name in data.detected_classes if is_novel(name, counts)]
        if missing := [name for name in novel if not vectors.of([name.lower()]).any()]:
            warn(f"{self.word_vectors} has no vector for {a_few(missing, 8)}, so revision cannot place them.")
        known = [name for name in data.detected_classes if name not in novel and self.pseudo_objects]
        if self.noun_pseudo_words:
            pseudo_words = distinct_nouns(known, words, vectors, captions, self.tagger)
        else:
            pseudo_words = nearest_words(known, words, vectors)
        swapped = PseudoObjects(pseudo_words, self.noun_pseudo_words, self.tagger).originals
        words = list(dict.fromkeys([*words, *swapped]))
        pairs = a_few((f"{name} -> {word}" for name, word in pseudo_words.items()), 4)
        say(f"Vocabulary of {len(words):,} words; {len(pseudo_words)} pseudo objects{pairs and ': '}{pairs}")

        names = [*data.detected_classes, *(built_in_list("open-images") or ()), *(built_in_list("imagenet") or ())]
        needed = [*words, *split_words(" ".join(names).replace("-", " "))]
        return CRNLearned(
            **LearnedWords.fields_from(data),
            caption_words=list(counts),
            words=words,
            pseudo_words=pseudo_words,
            vectors=vectors.subset(needed, self.kept_vectors).as_plain(),
        )
