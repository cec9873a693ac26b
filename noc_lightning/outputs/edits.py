"""Telling a person's edit from our own text, and which of several edits holds.

The rule is that an edit replaces only the text that it was made from. So two edits that were made without seeing each
other both stay, as *rivals*, until a further edit settles it.
"""

from collections.abc import Collection, Sequence

from noc_lightning.outputs.record import Correction, Entry, Record
from noc_lightning.outputs.rows import Held, text_digest


def is_edit(held: Held, seen: Sequence[str], history: Sequence[Correction], ours: Collection[str]) -> bool:
    """Whether an output holds a person's text that is news.

    Args:
        seen: Digests of what it held before. There are none if the record has never read it.
        ours: Digests of all that the captioner has written for the photo.
    """
    digest, current = text_digest(held.texts), current_of(history)
    earlier = [correction for correction in history if text_digest(correction.texts) == digest]
    if digest in seen or held.author == "captioner":
        return False
    if held.author == "person":  # written by a run with another record, or with one that is lost
        return not earlier
    if held.author == "edit":  # a spreadsheet that stays open saves its old edits again and again
        is_old = any(correction.base == held.base for correction in earlier)
        return not (is_old and current and held.base not in map(_first_digest, current))
    if not seen:
        return held.author == "unknown" and not earlier and digest not in ours
    return bool(current) or digest not in ours


def take_edit(record: Record, entry: Entry, texts: list[str], output: str, base: str, pixels: str | None) -> None:
    """An emptied caption goes back to the captioner."""
    current, texts = current_of(record.corrections(entry.id)), [text for text in texts if text.strip()]
    replaced = [old for old in current if _first_digest(old) == base]
    if replaced and texts:
        replaced = current
    replaced += [old for old in current if (old.output, old.base) == (output, base)]
    replaced += [old for old in current if text_digest(old.texts) == text_digest(texts)]
    record.add_correction(entry, Correction(texts, output, base, entry.content, pixels, bool(texts)), replaced)


def current_of(history: Sequence[Correction]) -> list[Correction]:
    """More than one are rivals."""
    return [correction for correction in history if correction.is_current]


def _first_digest(correction: Correction) -> str:
    return text_digest(correction.texts[:1])
