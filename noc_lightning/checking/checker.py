"""The check of a finished caption.

    confidence = product over sentences of P(it is true) x product over found names of P(it is the right name)

CRN doubts a word by its perplexity, and P2C scores a sentence by its association with the photo. Both count here.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from math import prod
from typing import NamedTuple

from noc_lightning.checking.confidence import name_confidence, sentence_confidence
from noc_lightning.checking.evidence import Fits, Witnesses
from noc_lightning.checking.settings import CHECK
from noc_lightning.drafting.drafter import Draft
from noc_lightning.drafting.judges import ask
from noc_lightning.finding.findings import Found
from noc_lightning.finding.object_finder import ObjectFinder
from noc_lightning.names.mentions import Mentions
from noc_lightning.names.object_name import ObjectName
from noc_lightning.photos.photo import Photo
from noc_lightning.revision.placements import PlacementTrace
from noc_lightning.revision.sentence import Sentence
from noc_lightning.text.phrases import noun_phrases
from noc_lightning.text.prose import sentences_of
from noc_lightning.text.tagging import known_tag
from noc_lightning.text.vocabulary import split_words

_NOT_IN_A_NAME = ("IN", "TO", "PRP", "PRP$", "VBZ", "MD")  # prepositions, pronouns and verbs


class Checked(NamedTuple):
    """What the check says of a caption.

    Attributes:
        confidence: From 0 to 1, that it is true.
        doubtful: If it is worth a look, the words to look at first.
    """

    confidence: float
    doubtful: list[str]


def call_witnesses(
    photos: Sequence[Photo], found: Sequence[Found], drafts: Sequence[Draft], finder: ObjectFinder
) -> list[Witnesses]:
    """The captioner is asked about all the batch's drafts at once."""
    witnesses, questions, found = [], [], list(found)
    # With no judge the finder is always heard, and it is faster for a batch.
    unjudged = [row for row, draft in enumerate(drafts) if draft.judge is None and found[row].view is None]
    if unjudged and finder.name_vectors:
        views = finder.name_vectors.model.embed_images([photos[row].image for row in unjudged]).cpu()
        for row, view in zip(unjudged, views, strict=True):
            found[row] = replace(found[row], view=view)
    for photo, own, draft in zip(photos, found, drafts, strict=True):
        witnesses.append(Witnesses(draft.judge, _fits(photo, own, finder)))
        questions += [] if draft.is_final else witnesses[-1].questions(sentences_of(draft.text))
    ask(questions)
    return witnesses


def _fits(photo: Photo, found: Found, finder: ObjectFinder) -> Fits | None:
    """The photo is encoded when it is first needed, unless the finder has done so already."""
    if (vectors := finder.name_vectors) is None:
        return None
    view = cache(lambda: vectors.model.embed_images([photo.image])[0].cpu() if found.view is None else found.view)
    return lambda phrases: vectors.fits(view(), phrases)


def check(revised: Draft, witnesses: Witnesses, found: Found) -> Checked:
    # 1. The sentences, with common nouns for the names, which no witness knows.
    items = [finding.object for finding in found.to_name]
    trace = revised.trace if isinstance(revised.trace, PlacementTrace) else None
    sentences = sentences_of(trace.plain if trace else _with_kinds(revised.text, items))
    if not sentences:
        return Checked(0.0, [])
    is_revised = trace is not None and trace.plain != trace.before
    evidence = witnesses.on(sentences, are_own=len(sentences) == 1 and not (revised.is_given or is_revised))
    of_sentences = dict(zip(sentences, map(sentence_confidence, evidence), strict=True))

    # 2. The names that the finder chose. One that the user has demanded or vouched for adds no doubt.
    named = Mentions(items).named_in(revised.text)
    demanded = {finding.name for finding in found.to_name if finding.required or finding.is_vouched}
    looked_for = (finding for finding in found.findings if finding.view is not None and finding.name not in demanded)
    of_names = {finding.name: name_confidence(finding) for finding in looked_for if finding.name in named}
    # A person's name for a thing, where the finder sees another: one of the two is wrong.
    disputed = [placement for placement in (trace.placements if trace else ()) if placement.reason == "disputed"]
    of_names |= {placement.replaced or placement.name: CHECK.disputed for placement in disputed}
    of_names |= dict.fromkeys(_ill_fitting(revised, found), CHECK.disputed)

    # 3. Where to look: the weakest name, or the weakest sentence's weakest phrase.
    confidence = round(prod(of_sentences.values()) * prod(of_names.values()), 4)
    if confidence >= CHECK.worth_a_look:
        return Checked(confidence, [])
    doubtful = _weakest(of_names, rival=min(of_sentences.values()))
    for sentence in _weakest(of_sentences, rival=min(of_names.values(), default=1.0)):
        doubtful += _weakest_phrase(sentence, witnesses, revised.text, items)
    return Checked(confidence, list(dict.fromkeys(doubtful)))


def _ill_fitting(revised: Draft, found: Found) -> list[str]:
    """Demanded words that were forced in and may have broken the sentence: "in a field fire scared for their lives"."""
    placements = revised.trace.placements if isinstance(revised.trace, PlacementTrace) else ()
    natural = {placement.name for placement in placements if placement.way == "draft"}
    forced = [finding.object for finding in found.to_name if finding.required and finding.name not in natural]
    words, ill = split_words(revised.text), []
    for start, end, name in Mentions(item for item in forced if item.name.islower()).find(words):
        is_a_clause = any(known_tag(word) in _NOT_IN_A_NAME and word != "of" for word in words[start:end])
        follows_a_noun = not placements and start > 0 and known_tag(words[start - 1]) in ("NN", "NNS")
        ill += [name] if is_a_clause or follows_a_noun else []
    return ill


def _weakest(confidences: dict[str, float], rival: float) -> list[str]:
    """Those that are doubtful by themselves, and the least sure one unless `rival` is less sure still."""
    least = min([*confidences.values(), rival])
    return [text for text, confidence in confidences.items() if confidence < CHECK.worth_a_look or confidence == least]


def _weakest_phrase(sentence: str, witnesses: Witnesses, caption: str, items: Sequence[ObjectName]) -> list[str]:
    """As it stands in the caption, where a name may have its place."""
    if not (phrases := noun_phrases(sentence)):
        return []
    scores = list(witnesses.on_phrases(sentence, phrases))
    weakest = phrases[scores.index(min(scores))].text
    if weakest in caption:
        return [weakest]
    return [item.name for item in items if item.stands_for and Mentions([item.stands_for]).named_in(weakest)][:1]


def _with_kinds(text: str, items: Sequence[ObjectName]) -> str:
    """ "Rex and a TrailMax 40L" becomes "a dog and a backpack"."""
    plain = text
    for item in sorted(items, key=lambda item: -len(item.name)):
        if item.stands_for:
            kind = ObjectName(item.stands_for)
            one = kind.with_article() if item.stands_alone else kind.name
            for name, noun in ((item.name, one), (item.written(many=True), kind.written(many=True))):
                plain = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", noun.replace("\\", r"\\"), plain)
    if plain == text:
        return text
    sentence = Sentence(plain)
    sentence.mend_articles()
    return sentence.text()
