"""Whether a sentence reads worse with a name in it, for the captioner:

    gain = log p(the sentence with it | photo) - log p(the sentence without | photo).

No captioner finds a name likely that it does not know. So it is shown the name's kind, and for a proper name "it",
which can stand just where a whole noun phrase can: "It bowls on the floor" gives away "The dog bowls on the floor".
"""

from noc_lightning.drafting.drafter import Draft
from noc_lightning.finding.findings import Finding
from noc_lightning.revision.things import Thing
from noc_lightning.revision.wording import Edit

_REACH = 200  # characters on each side; it bounds the work
_BOUND_TO_A_NOUN = frozenset(["'s", "’s", "that", "which", "who", "whose"])


def gain_of(draft: Draft, finding: Finding, thing: Thing, plain: Edit | None) -> float | None:
    """None where there is no judge, or nothing to doubt: a draft's plain sentences are parsed reliably.

    Args:
        plain: The edit with the kind for the name, or with the name itself if it has none.
    """
    item, sentence = finding.object, thing.phrase.sentence
    first, last = max(sentence[0].start, thing.start - _REACH), min(sentence[-1].end, thing.end + _REACH)

    def with_edit(start: int, end: int, text: str) -> str:
        changed = draft.text[first:start] + text + draft.text[end:last]
        return changed[:1].upper() + changed[1:]

    if draft.judge is None:
        return None
    if item.stands_alone:
        takes_no_pronoun = thing.phrase.is_plural or _BOUND_TO_A_NOUN.intersection(thing.closing.after[:1])
        if takes_no_pronoun or not draft.is_given:
            return None
        pair = [with_edit(thing.start, thing.end, words) for words in (f"the {thing.noun}", "it")]
    elif plain and (finding.is_optional or (item.stands_for and draft.is_given)):
        pair = [with_edit(first, first, ""), with_edit(*plain)]
    else:
        return None
    without, with_name = draft.judge(pair)
    return with_name - without
