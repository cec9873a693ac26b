"""A caption as plain data, and the mark by which an output shows later whether someone has edited it."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

from noc_lightning.files.atomic import naming_failures
from noc_lightning.files.digests import short_digest
from noc_lightning.files.text import as_text

Row = dict[str, Any]
Rows = list[Row]
ROW_KEYS = ("file", "caption", "objects", "confidence", "doubtful", "unsure", "by", "made")
PERSON = "person"
"""A row's `by`, and its mark's recipe, if a person wrote or accepted its caption."""

Author = Literal["captioner", "person", "edit", "unknown", "earlier"]
"""By its mark: we wrote it for the captioner or for a person, or it has been edited since. Or it has no mark: a text
file cannot have one, and the tables of earlier releases had none."""

_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class Held(NamedTuple):
    """What one output holds for one photo.

    Attributes:
        base: The mark's digest of the first text, as we wrote it.
    """

    texts: list[str]
    author: Author
    base: str = ""

    @classmethod
    def of_marked(cls, texts: list[str], digests: Sequence[str], is_a_persons: bool) -> "Held":
        is_edited = text_digest(texts) != "+".join(digests)
        return cls(texts, "edit" if is_edited else "person" if is_a_persons else "captioner", digests[0])


def text_digest(texts: Sequence[str]) -> str:
    """Blind to what a format or an editor changes unasked: line ends, space around the text, control characters."""
    return "+".join(short_digest(normalize("NFC", _UNSEEN.sub("", text)).strip()) for text in texts)


def texts_of(rows: Rows) -> list[str]:
    return [row["caption"] for row in rows]


def print_rows(file: str, rows: Rows) -> None:
    with naming_failures("standard output"):
        for row in rows:
            line = f"{as_text(file)}\t{' '.join(row['caption'].splitlines())}"
            print(line.encode(errors="replace").decode(), flush=True)
