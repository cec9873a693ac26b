"""One text with the names in the places that it has for them."""

from collections.abc import Mapping, Sequence
from itertools import chain

from noc_lightning.drafting.drafter import Draft
from noc_lightning.finding.findings import Finding
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.finding.sight import Sight
from noc_lightning.names.mentions import spellings
from noc_lightning.names.object_name import ObjectName, name_key
from noc_lightning.photos.detections import area
from noc_lightning.revision.placements import Placement, Reason
from noc_lightning.revision.places import Place, adds_nothing, has_kind, places_for
from noc_lightning.revision.pointing import points_at_the_photo
from noc_lightning.revision.reading import gain_of
from noc_lightning.revision.settings import REVISION
from noc_lightning.revision.things import Thing, has_label, things_in
from noc_lightning.revision.wording import Edit, edited, write
from noc_lightning.text import grammar
from noc_lightning.text.catalog import everyday_classes
from noc_lightning.text.catalog.kinds import PACKAGED, PACKAGES, Relation, is_alive, is_packaged
from noc_lightning.text.inflections import name_words
from noc_lightning.text.prose import split_sentences
from noc_lightning.text.tagging import known_tag
from noc_lightning.text.vocabulary import split_words


class RevisedText:
    """Making one does the work.

    Attributes:
        text: With the names.
        plain: With common nouns in their places.
        placements: What became of each finding.
    """

    def __init__(self, draft: Draft, sights: Mapping[Finding, Sight | None], names: PreparedNames) -> None:
        self.draft, self._sights, self._names = draft, sights, names
        self.placements = {finding: _left_out(finding, "no place") for finding in sights}
        self._edits, self._plain_edits, self._taken = list[Edit](), list[Edit](), list[tuple[int, int]]()
        self._things = things_in(draft.text) if sights and not draft.is_foreign else []

        # 1. Names that the draft has keep their place.
        waiting = [finding for finding in sights if not self._is_said(finding)]

        # 2. The others get theirs. Once some are taken, that may leave just one for a name that had several.
        waiting = self._place(waiting)
        self._place(waiting)
        self.text, self.plain = edited(draft.text, self._edits), edited(draft.text, self._plain_edits)

    @property
    def named(self) -> list[Finding]:
        return [finding for finding, placement in self.placements.items() if placement.way != "left out"]

    def _is_said(self, finding: Finding) -> bool:
        item, text = finding.object, self.draft.text
        tokens = chain.from_iterable(split_sentences(text))
        verbatim = [token for token in tokens if not token.is_word and len(token.text) > len(item.name)]
        for start, end, spelled in spellings(text, item):
            is_inside = any(token.start <= start and end <= token.end for token in verbatim)
            has_article = grammar.ARTICLES.intersection(split_words(text[:start])[-1:])
            is_a_word = item.individual and text[start:end] != spelled and has_article  # "a biscuit"
            respelled = text[:start] + spelled + text[end:]
            if not (is_inside or is_a_word or self._is_taken(start, end)) and item.is_spelled_in(respelled):
                self._taken.append((start, end))
                self._edits += [Edit(start, end, spelled)] if finding.required or not self.draft.is_given else []
                if item.stands_for:
                    kind = ObjectName(item.stands_for)
                    self._plain_edits.append(Edit(start, end, kind.with_article() if item.stands_alone else kind.name))
                self.placements[finding] = Placement(item.name, "draft")
        if finding not in self.named and adds_nothing(finding, self._things):
            self.placements[finding] = _left_out(finding, "said")
        return self.placements[finding].reason != "no place"

    def _place(self, findings: Sequence[Finding]) -> list[Finding]:
        """Returns those that have several places."""
        things = [thing for thing in self._things if not self._is_taken(thing.start, thing.end)]
        claims: dict[Thing, list[tuple[Finding, Place]]] = {}
        undecided = []
        for finding in findings:
            places = places_for(finding, things, self._sights[finding], self.draft.is_given)
            if other_name := self._other_name(finding, places):
                self.placements[finding] = Placement(finding.name, "left out", other_name, reason="disputed")
            elif len(places) == 1 and self.draft.is_given and not _means_it(places[0], finding):
                self.placements[finding] = _left_out(finding, "no place")
            elif len(places) == 1:
                claims.setdefault(places[0].thing, []).append((finding, places[0]))
            elif places:
                self.placements[finding] = _left_out(finding, "ambiguous")
                undecided.append(finding)
        for thing, claimants in claims.items():
            if not self._is_taken(thing.start, thing.end):  # by its possessor
                self._write(thing, _strongest(claimants))
        return undecided

    def _write(self, thing: Thing, claimants: Sequence[tuple[Finding, Place]]) -> None:
        findings = sorted((finding for finding, _ in claimants), key=lambda finding: float(finding.box[0]))
        finding, place = claimants[0]
        is_whole = finding.is_subject or area(finding.box) == 1 or thing.phrase.before[-2:] == ["pair", "of"]
        if (edit := write(thing, [one.object for one in findings], is_whole, self.draft.is_given)) is None:
            return

        # What the check is to ask about. The draft's own phrase serves, if it says no more than the name does.
        plain: Edit | None = edit
        if len(findings) > 1 or (has_kind(finding) and place.is_of_kind and not _is_labelled(thing)):
            plain = None
        elif finding.object.stands_for:
            plain = write(thing, [ObjectName(finding.object.stands_for)], is_whole=True, is_given=False)

        gain = gain_of(self.draft, finding, thing, plain)
        self._taken.append((thing.start, thing.end))
        if gain is not None and gain < (REVISION.near_tie if finding.is_optional else REVISION.least_gain):
            self.placements |= {one: _left_out(one, "reads worse")._replace(gain=gain) for one in findings}
            return
        self._edits.append(edit)
        self._plain_edits += [plain] if plain else []
        if not (place.is_of_kind or self.draft.is_given or thing.phrase.is_plural) and has_kind(finding):
            self._mend_later_mentions(thing, finding.object.common_noun)
        noun = thing.phrase.tokens[-1].text
        self.placements |= {one: Placement(one.name, "revision", noun, gain) for one in findings}

    def _mend_later_mentions(self, thing: Thing, kind: str) -> None:
        """Once "a doll" has become a figurine's name, "the doll" in a later sentence would be something else."""
        for later in self._things:
            is_later = later.start > thing.end and later.phrase.sentence is not thing.phrase.sentence
            if is_later and later.noun == thing.noun and later.repeats(thing) and thing.noun not in PACKAGES:
                self._taken.append((later.start, later.end))
                self._edits.append(edit := Edit(later.phrase.tokens[-1].start, later.phrase.end, kind))
                self._plain_edits.append(edit)

    def _other_name(self, finding: Finding, places: Sequence[Place]) -> str | None:
        """What a person has called the thing that the finder takes for this object."""
        if not self.draft.is_given or len(places) > 1:
            return None
        item, text, found = finding.object, self.draft.text, {other.name for other in self._sights}
        thing, relation = places[0] if places else (None, None)
        for name in self._names.mentions.named_in(text):
            if name not in found and (other := self._names.by_name.get(name_key(name))) and other.stands_for:
                for start, end, spelled in spellings(text, other):
                    is_of_kind = other.common_noun == item.common_noun and text[start:end] == spelled
                    if (start < thing.end and thing.start < end) if thing else is_of_kind:
                        return text[start:end]
        if thing is None:
            return None
        is_a_sort = relation in (Relation.NARROWER, Relation.AKIN) and is_alive(thing.noun)
        is_another_sort = is_a_sort and not item.stands_alone and thing.noun not in name_words(item.name)
        is_another_product = relation == Relation.AKIN and thing.closing.words[-1] in PACKAGED - PACKAGES
        flavours = set(filter(_may_be_a_flavour, thing.closing.words[:-1])) - name_words(item.name)
        is_another_flavour = is_packaged(item.common_noun) and flavours
        is_named = thing.has_a_name or is_another_sort or is_another_product or is_another_flavour
        return text[thing.phrase.tokens[0].start : thing.end] if is_named else None

    def _is_taken(self, start: int, end: int) -> bool:
        return any(start < taken_end and taken_start < end for taken_start, taken_end in self._taken)


def _may_be_a_flavour(word: str) -> bool:
    return word in everyday_classes() or known_tag(word) in ("NN", "NNS", None)


def _means_it(place: Place, finding: Finding) -> bool:
    """In a person's text. Their "suitcase" is no backpack, though their "carton" may be the juice."""
    is_another_thing = has_kind(finding) and not place.is_of_kind and place.thing.noun not in PACKAGES
    return not is_another_thing and points_at_the_photo(place.thing)


def _strongest(claimants: list[tuple[Finding, Place]]) -> list[tuple[Finding, Place]]:
    """Of the names that claim one thing. A name from a long list does not crowd in beside another."""

    def weakness(claimant: tuple[Finding, Place]) -> tuple[bool, bool]:
        return claimant[0].is_optional, not claimant[1].is_of_kind

    strongest = [claimant for claimant in claimants if weakness(claimant) == min(map(weakness, claimants))]
    return strongest[:1] if strongest[0][0].is_optional else strongest


def _is_labelled(thing: Thing) -> bool:
    return bool(thing.contents) or has_label(thing.phrase)


def _left_out(finding: Finding, reason: Reason) -> Placement:
    return Placement(finding.name, "left out", reason=reason)
