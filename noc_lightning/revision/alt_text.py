"""Revision for alt text, which is short and does not call itself a picture."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from noc_lightning.drafting.drafter import Draft
from noc_lightning.drafting.styles import LONGEST_ALT_TEXT
from noc_lightning.finding.findings import Finding
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.finding.sight import Sight
from noc_lightning.revision.reviser import revise
from noc_lightning.text.grammar import FUNCTION_WORDS
from noc_lightning.text.phrases import beginnings
from noc_lightning.text.prose import split_sentences
from noc_lightning.text.tidying import without_picture


def revise_as_alt_text(
    draft: Draft, findings: Sequence[Finding], sight_of: Callable[[Finding], Sight | None], names: PreparedNames
) -> Draft:
    """The longest beginning of the draft that fits once the names are in it."""
    sight_of = cache(sight_of)
    for text in _shorter_and_shorter(without_picture(" ".join(draft.text.split()))):
        revised = revise(replace(draft, text=text), findings, sight_of, names)
        if len(revised.text) <= LONGEST_ALT_TEXT:
            return revised
        draft = replace(draft, go_on=None, retell=None)  # another draft would be as long again
    return replace(revised, text=f"{revised.text[: LONGEST_ALT_TEXT - 1]}…")


def _shorter_and_shorter(text: str) -> Iterator[str]:
    """Cut at a sentence's end, else at a phrase's, else at a word's."""
    yield text
    head = text[: LONGEST_ALT_TEXT + 1]
    ends = [tokens[-1].end for tokens in split_sentences(head)[:-1]]
    words = head.split()[:-1] if len(text) > len(head) else head.split()
    by_word = [" ".join(words[:count]) for count in range(len(words), 0, -1) if words[count - 1] not in FUNCTION_WORDS]
    for beginning in (*(text[:end] for end in reversed(ends)), *beginnings(head, 4), *by_word):
        yield f"{beginning.rstrip(' ,;:.')}."
