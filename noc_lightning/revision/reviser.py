"""CRN's idea for any text: each name takes the place of the noun phrase that it refines, and nothing else changes.

A plain true word beats a doubtful name. So a name that has no sure place is left out, unless the user demands it.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations

from noc_lightning.drafting.drafter import Draft
from noc_lightning.drafting.styles import hint_for
from noc_lightning.finding.findings import Finding
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.finding.sight import Sight
from noc_lightning.names.object_name import ObjectName, name_key
from noc_lightning.photos.detections import area
from noc_lightning.revision.placements import Placement, PlacementTrace
from noc_lightning.revision.revised_text import RevisedText
from noc_lightning.revision.settings import REVISION
from noc_lightning.revision.stand_ins import ForcedName, write_names
from noc_lightning.revision.wording import NUMBERS, added, capitalised, listed
from noc_lightning.text import grammar
from noc_lightning.text.catalog import everyday_classes
from noc_lightning.text.catalog.kinds import is_alive, is_packaged
from noc_lightning.text.prose import is_foreign
from noc_lightning.text.tagging import known_tag
from noc_lightning.text.vocabulary import split_words

_JOINTS, _JOINTS_OF_THINGS = ("with", "next to"), ("on", "holding")
_NO_NAMES = PreparedNames()


def revise(
    draft: Draft,
    findings: Sequence[Finding],
    sight_of: Callable[[Finding], Sight | None],
    names: PreparedNames = _NO_NAMES,
) -> Draft:
    """The draft with the names in it, and with a trace of how. One that has a trace has its names already.

    Args:
        names: All the user's objects. In given text, none of them is replaced by another.
    """
    if draft.trace is not None:
        return draft
    if draft.is_given:
        findings = [finding for finding in findings if finding.object not in names.unasked]

    def revising(text: str) -> RevisedText:
        text = text if draft.is_given or draft.is_foreign else _without_guesses(text, findings, names)
        return RevisedText(replace(draft, text=text), sights, names)

    # 1. Each name takes its place.
    sights = {finding: sight_of(finding) for finding in findings}
    revised, second = revising(draft.text), None

    # 2. If the draft has overlooked an object, the captioner begins another with it, or is told of it.
    if draft.go_on and (opening := _opening(revised)):
        retried = revising(draft.go_on(opening))
        if len(retried.named) > len(revised.named):
            revised, second = retried, retried.draft.text
    elif draft.retell and len(revised.named) < len(findings) and (hint := hint_for(findings)):
        retried = revising(draft.retell(hint))
        if len(retried.named) > len(revised.named) and is_foreign(retried.text):
            revised, second = retried, retried.draft.text

    # 3. A word for one person may mean another who is tagged too. Then only the most prominent one keeps it.
    if overshadowed := _overshadowed(revised):
        left_out = {finding: Placement(finding.name, "left out", reason="ambiguous") for finding in overshadowed}
        revised = RevisedText(revised.draft, {one: sights[one] for one in sights if one not in left_out}, names)
        revised.placements |= left_out

    # 4. What the user has demanded or vouched for goes at the end.
    text, plain, placements = revised.text, revised.plain, dict(revised.placements)
    for finding, placement in revised.placements.items():
        is_vouched = (
            finding.is_vouched
            and not (draft.is_given or finding.is_tagged)
            and placement.reason in ("no place", "reads worse")
        )
        if placement.way == "left out" and (finding.required or is_vouched) and not draft.is_foreign:
            is_first = all(other.way != "added" for other in placements.values())
            kind = ObjectName(finding.object.stands_for) if finding.object.stands_for else finding.object
            joint = _likeliest_joint(plain, kind, draft) if is_first else "and"
            text, plain = added(text, finding.object, joint), added(plain, kind, joint)
            placements[finding] = Placement(finding.name, "added")

    # 5. The other tagged names get a sentence of their own. "A couple with Anna and Carl" would be four people.
    pictured = [
        finding for finding, placement in placements.items() if finding.is_tagged and placement.way == "left out"
    ]
    if pictured and not (draft.is_given or draft.is_foreign):
        pictured.sort(key=lambda finding: float(finding.box[0]))
        text = f"{text.rstrip()} Pictured: {listed([finding.object.with_article() for finding in pictured])}."
        placements |= {finding: Placement(finding.name, "added") for finding in pictured}
    return replace(draft, text=text, trace=PlacementTrace(draft.text, list(placements.values()), plain, second))


def _without_guesses(text: str, findings: Sequence[Finding], names: PreparedNames) -> str:
    """A captioner may misread a label as a taught name, or guess one that it has learned.

    If the finder does not bear that out, the kind is written.
    """
    taught = [item for item in names.wanted if item.examples and not item.individual]
    taught = [item for item in taught if item.name.lower() not in everyday_classes()]
    found = {name_key(finding.name) for finding in findings}
    suspects = [item for item in (*taught, *names.learned) if item.stands_for and name_key(item.name) not in found]
    if not suspects:
        return text
    said = set(map(name_key, names.mentions.named_in(text)))
    guesses = [item for item in suspects if name_key(item.name) in said]
    return write_names(text, [ForcedName(ObjectName(item.common_noun), item) for item in guesses]) if guesses else text


def _overshadowed(revised: RevisedText) -> list[Finding]:
    """The tagged who have a noun's place, although another of their kind has none and is about as large or larger."""
    tagged = {finding: placement.way for finding, placement in revised.placements.items() if finding.is_tagged}
    return [
        finding
        for (finding, way), (other, others_way) in permutations(tagged.items(), 2)
        if (way, others_way, finding.object.stands_for) == ("revision", "left out", other.object.stands_for)
        and area(finding.box) < REVISION.clearly_larger * area(other.box)
    ]


def _opening(revised: RevisedText) -> str | None:
    """ "A dog and a backpack", if one of those has no place in the first draft."""
    by_size = sorted(revised.placements, key=lambda finding: -area(finding.box))
    subjects = [finding for finding in by_size if _may_open(finding, revised)][: REVISION.most_subjects]
    if not any(revised.placements[finding].reason == "no place" for finding in subjects):
        return None
    phrases = []
    for kind, count in Counter(finding.object.stands_for or finding.name for finding in subjects).items():
        if is_packaged(kind) and grammar.takes_no_article(kind):
            kind = f"package of {kind}"
        phrases.append(ObjectName(kind).with_article() if count == 1 else f"{NUMBERS[count]} {grammar.plural(kind)}")
    return capitalised(" and ".join(phrases))


def _may_open(finding: Finding, revised: RevisedText) -> bool:
    """A taught object or the photo's subject. A small thing does not take the sentence from people."""
    if finding.view is None or finding.is_optional or not (finding.object.examples or finding.is_subject):
        return False
    has_people = not grammar.PEOPLE.isdisjoint(split_words(revised.draft.text))
    is_large = finding.is_subject or area(finding.box) >= REVISION.least_area_beside_people or not has_people
    return finding in revised.named or (is_large and finding.score >= finding.threshold + REVISION.least_margin)


def _likeliest_joint(text: str, item: ObjectName, draft: Draft) -> str:
    """The captioner cannot judge a word that it hardly knows, and would put a dog "on an okapi"."""
    joints = ["and" if joint == "with" and "with" in split_words(text) else joint for joint in _JOINTS]
    if known_tag(noun := item.name.lower().split()[-1]) and not is_alive(noun):
        joints += _JOINTS_OF_THINGS
    if draft.judge is None:
        return joints[0]
    last_line = text.strip().rpartition("\n")[2][-300:]
    likelihoods = draft.judge([added(last_line, item, joint).rstrip(".!?") for joint in joints])
    return max(zip(joints, likelihoods, strict=True), key=lambda pair: pair[1])[0]
