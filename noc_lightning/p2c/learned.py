"""What P2C keeps of its data and of the BERT that it started from."""

from dataclasses import dataclass
from typing import Any

from noc_lightning.data.module import CaptionDataModule
from noc_lightning.p2c.pieces import WordPieces
from noc_lightning.text.inflections import name_words
from noc_lightning.training.learned import LearnedWords, caption_words


@dataclass(kw_only=True)
class P2CLearned(LearnedWords):
    """P2C's network and tokenizer.

    Attributes:
        shape: The fields of a `BertShape`.
        tokenizer: As JSON.
        output_pieces: The only pieces that the softmax is over; None for all of BERT's.
    """

    shape: dict[str, Any]
    tokenizer: str
    output_pieces: list[int] | None = None


def learn(
    data: CaptionDataModule, shape: dict[str, Any], tokenizer: str, earlier_words: list[str], all_pieces: bool
) -> P2CLearned:
    """`earlier_words` are the caption words of the stage before."""
    words = caption_words(data, earlier_words)
    output_pieces = None
    if not all_pieces:
        pieces = WordPieces(tokenizer)
        output_pieces = sorted({pieces.end, pieces.unknown, *pieces.encode(" ".join([*words, *class_words(data)]))})
    known = LearnedWords.fields_from(data)
    return P2CLearned(**known, caption_words=words, shape=shape, tokenizer=tokenizer, output_pieces=output_pieces)


def class_words(data: CaptionDataModule) -> list[str]:
    """The words of all class names, in their inflections."""
    words: set[str] = set()
    for name in (*data.detected_classes, *data.classes.values()):
        words |= name_words(name)
    return sorted(words)
