"""Parts of speech.

A word's usual tag is from TextBlob's lexicon, and CRN's rules go by that or by a spaCy model. Tags in context are from
HanTa's hidden Markov model. TextBlob and HanTa install with their data.
"""

import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import Any

from noc_lightning.core import InputError, first_line

BUILT_IN = "pattern"
_DETERMINERS = frozenset(["a", "an", "the", "his", "their", "its", "some"])


def tag(words: Sequence[str], tagger: str = BUILT_IN) -> list[str]:
    """Penn Treebank tags. `tagger` is `pattern`, or the name of an installed spaCy model."""
    if tagger != BUILT_IN:
        model = load_tagger(tagger)
        from spacy.tokens import Doc

        return [token.tag_ for token in model(Doc(model.vocab, list(words)))]
    tags = [usual_tag(word) for word in words]
    # The lexicon knows one tag a word. A word that closes a phrase opened by a determiner is its noun: "an orange".
    for position in range(1, len(words)):
        closes = position + 1 == len(words) or tags[position + 1] in ("IN", "TO", "VBZ", "VBG")
        if closes and words[position - 1] in _DETERMINERS and tags[position] in ("JJ", "VB", "VBP"):
            tags[position] = "NN"
    return tags


def head_nouns(words: Sequence[str], tagger: str = BUILT_IN) -> list[bool]:
    """Which words are nouns that no other noun follows: "station" in "a train station", but not "train"."""
    nouns = [word_tag.startswith("NN") for word_tag in tag(words, tagger)]
    return [noun and not following for noun, following in zip(nouns, [*nouns[1:], False], strict=False)]


@lru_cache(maxsize=1 << 16)
def usual_tag(word: str) -> str:
    return known_tag(word) or load_tagger(BUILT_IN).parser.find_tags([word])[0][1]


def known_tag(word: str) -> str | None:
    return _lexicon().get(word)


def tags_in_context(words: Sequence[str]) -> list[str]:
    """CLAWS5 tags, such as NN1 and VVZ, for the tokens of one sentence."""
    return _hanover_tagger().tag_sent(list(words), taglevel=0)


def may_be_a_verb(word: str) -> bool:
    """Whether it is about as often a verb in its base form as anything else: "pose" is, "bowl" is not."""
    tags = _hanover_tagger().tag_word(word, cutoff=1)
    return usual_tag(word) in ("VB", "VBP") or any(
        name in ("VVB", "VVI") and score > tags[0][1] - 1 for name, score in tags
    )


@cache
def _lexicon() -> dict[str, str]:
    """Read from TextBlob's file. Importing it brings NLTK along, which would add a second to every start."""
    path = str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt"))
    lines = (line.split() for line in Path(path).read_text(encoding="utf-8").split("\n") if not line.startswith(";;;"))
    return {fields[0]: fields[1] for fields in lines if fields}


@cache
def _hanover_tagger() -> Any:
    from HanTa.HanoverTagger import HanoverTagger

    # Given a bare name, it would unpickle a file of that name in the working folder.
    return HanoverTagger(str(files("HanTa") / "morphmodel_en.pgz"))


@cache
def load_tagger(name: str) -> Any:
    if name == BUILT_IN:
        from textblob import en

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ResourceWarning)  # it leaves its lexicon's file open
            len(en.lexicon)
        return en
    try:
        import spacy

        return spacy.load(name)
    except (ImportError, OSError) as error:
        raise InputError(
            f"Cannot load the spaCy model {name} ({first_line(error)}). "
            f"Run: pip install spacy && python -m spacy download {name}"
        ) from error
