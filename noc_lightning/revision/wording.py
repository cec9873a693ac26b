"""Writing names in a thing's place, as one edit of its own characters."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from noc_lightning.names.object_name import ObjectName
from noc_lightning.revision.things import Thing, has_label
from noc_lightning.text import grammar
from noc_lightning.text.catalog import everyday_classes
from noc_lightning.text.catalog.kinds import PACKAGES, is_packaged, relation
from noc_lightning.text.inflections import name_words
from noc_lightning.text.phrases import Phrase

NUMBERS = "zero one two three four five six seven eight nine ten".split()


class Edit(NamedTuple):
    """`text` in the place of these characters."""

    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def write(thing: Thing, items: Sequence[ObjectName], is_whole: bool, is_given: bool) -> Edit | None:
    """None if the sentence would not stay English.

    Args:
        is_whole: The one name holds for all that a plural means.
        is_given: It is someone's wording, of which no more may go than must.
    """
    item, phrase = items[0], thing.phrase
    edit: Edit | None
    if len(items) == 1 and not item.stands_alone and (is_whole or not phrase.is_plural or _is_contents(thing, item)):
        edit = _common_name(thing, item, is_given)
    elif phrase.is_plural:
        edit = _group(thing, items)
    else:
        edit = _proper_name(thing, item, is_given) if len(items) == 1 else None
    opens_with_capital = edit and edit.start == phrase.sentence[0].start and phrase.source[edit.start].isupper()
    return edit._replace(text=capitalised(edit.text)) if edit and opens_with_capital else edit


def added(text: str, item: ObjectName, joint: str) -> str:
    """At the end, before the closing mark."""
    body = text.rstrip(".!? \t\r\n")
    return " ".join(filter(None, [body, body and joint, item.with_article()])) + text[len(body) :]


def listed(members: Sequence[str]) -> str:
    """ "Anna, Bea and Carl"."""
    return " and ".join(filter(None, [", ".join(members[:-1]), members[-1]]))


def capitalised(words: str) -> str:
    """A name with capitals of its own, such as "iPod", stays as it was typed."""
    return words[0].upper() + words[1:] if words.split()[0].islower() else words


def _proper_name(thing: Thing, item: ObjectName, is_given: bool) -> Edit | None:
    after, roles_after = thing.closing.after, thing.closing.roles[thing.closing.last + 1 :]
    shares_determiner = thing.phrase.determiner and re.match(r"&J*N", roles_after)  # "a dog and cat"
    if shares_determiner or after[:1] in (["of"], ["or"]):
        return None
    if after[:1] == ["that"] and not re.match(r".R?V", roles_after):  # "told the dog that it rains"
        return None
    if after[:1] in (["that"], ["which"], ["who"], ["whose"]):
        return Edit(thing.end, thing.end, f" named {item.name}")
    if is_given and thing.phrase.has_possessor:
        return Edit(thing.end, thing.end, f" {item.name}")
    return Edit(thing.start, thing.end, item.name)


def _group(thing: Thing, items: Sequence[ObjectName]) -> Edit | None:
    """For "two dogs": "Rex and Mochi", or "Rex and another dog"."""
    phrase = thing.phrase
    *owner, number = phrase.determiner or [""]
    others = (NUMBERS.index(number) if number in NUMBERS else int(number) if number in set("23456789") else 0) - len(
        items
    )
    if others < 0 or (owner and others) or phrase.after[:1] in (["of"], ["'"], ["’"], ["that"]):
        return None
    members = [item.with_article() for item in items]
    if others:
        noun = phrase.words[-1] if others == 1 else phrase.tokens[-1].text
        members.append(f"another {noun}" if others == 1 else f"{NUMBERS[others]} other {noun}")
    return Edit(thing.start, thing.end, listed(members)) if members[1:] else None


def _is_contents(thing: Thing, item: ObjectName) -> bool:
    """Whether the name is that of what a package holds."""
    if thing.noun not in PACKAGES:
        return False
    return is_packaged(item.common_noun) or (bool(thing.contents) and relation([thing.noun], item.common_noun) is None)


def _common_name(thing: Thing, item: ObjectName, is_given: bool) -> Edit:
    phrase = thing.phrase
    if _is_contents(thing, item) and thing.contents:
        inner = thing.contents[0]
        return Edit(inner.start, thing.end, item.written(thing.closing.is_plural and not is_packaged(item.common_noun)))

    adjectives, name = _kept_adjectives(phrase, item), item.written(phrase.is_plural)
    is_modifier = _is_contents(thing, item) and thing.noun not in name_words(item.name)  # "a Bravo Juice carton"
    words = " ".join(filter(None, [adjectives, f"{item.name} {phrase.tokens[-1].text}" if is_modifier else name]))
    end = phrase.end if thing.noun in PACKAGES else thing.end

    # A misread label goes with its noun, and so does one that looks like an owner: "Eko's sour cream".
    has_brand = phrase.has_possessor and phrase.roles[phrase.body - 2] == "P" and not is_given
    was_uncounted = grammar.takes_no_article(phrase.words[-1]) and not phrase.determiner and not phrase.is_plural
    if has_brand or was_uncounted or phrase.determiner in (["a"], ["an"]):
        has_article = not phrase.is_plural and (is_modifier or not item.takes_no_article)
        return Edit(phrase.start, end, f"{grammar.article(words.split()[0])} {words}" if has_article else words)
    return Edit(phrase.tokens[0].start, end, words)


def _kept_adjectives(phrase: Phrase, item: ObjectName) -> str:
    """A noun takes along the nouns that describe it, and all else if that may be a flavour or a part of the name."""
    leading = re.match(r"[JRGE&,]*[JGE]|", phrase.roles[phrase.body : phrase.last])
    tokens = phrase.tokens[: leading.end() if leading else 0]
    is_repeated = not name_words(item.name).isdisjoint(token.text.lower() for token in tokens)
    is_a_flavour = is_packaged(item.common_noun) and any(token.text.lower() in everyday_classes() for token in tokens)
    if not tokens or is_repeated or is_a_flavour or has_label(phrase):
        return ""
    adjectives = phrase.source[tokens[0].start : tokens[-1].end]
    return adjectives[0].lower() + adjectives[1:] if phrase.body == 0 else adjectives
