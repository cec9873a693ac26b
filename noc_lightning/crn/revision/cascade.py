"""CRN's cascade: from a draft, its doubts and its visual matches to the final words. It needs no training."""

from collections.abc import Sequence

from noc_lightning.core.parts import Part
from noc_lightning.crn.revision.by_similarity import place_by_similarity
from noc_lightning.crn.revision.primary import Lexicon, PrimaryCaption
from noc_lightning.crn.revision.rules import Candidates, Doubt, Matching, Variant, Wording
from noc_lightning.crn.revision.semantic_matching import best_of_each
from noc_lightning.crn.revision.trace import RevisionTrace
from noc_lightning.finding.findings import Finding
from noc_lightning.revision.sentence import Sentence

# The options that each ablation passes over.
_IDLE_IN = {
    "random": ["joint_weight"],
    "without_perplexity": ["relative"],
    "without_visual": ["joint_weight"],
    "primary": """relative skip_named nouns_only agreement restore_pseudo_words novel_only keep_detected min_score
        min_area keep_people keep_places joint_weight""".split(),
}


class Revision(Part):
    """The rules of revision. The defaults are the authors'; the options from `nouns_only` on go beyond the paper.

    Args:
        variant: `full`, or an ablation: `primary` (I), `random` (I + II), `without_perplexity`, `without_visual`
            or `without_semantic`.
        threshold: A word is doubtful above this perplexity.
        relative: Divide perplexities by the sentence's largest first.
        min_similarity: The cosine above which an object may replace a word.
        skip_named: Make no replacement where a word names a known object already: its plural, or half of its name.
        nouns_only: Replace only nouns that head their phrase.
        agreement: Make number and a/an agree.
        restore_pseudo_words: Turn the pseudo words that are not replaced back into their classes.
        novel_only: Propose only objects that no training caption names.
        keep_detected: Never replace a word that names an object detected with this score or more.
        min_score: The least score of a proposed detection.
        min_area: The least share of the photo that it covers.
        keep_people: Never replace a word for a person.
        keep_places: Never replace a word for a place, such as "street" or "kitchen".
        add_unplaced: Add a proposed detection that finds no word at the end: "... with a kite".
        joint_weight: Propose every detection, and rank pairs by cosine + this weight x visual match.
    """

    def __init__(
        self,
        variant: Variant = "full",
        threshold: float = 0.15,
        relative: bool = True,
        min_similarity: float = 0.25,
        skip_named: bool = True,
        nouns_only: bool = False,
        agreement: bool = False,
        restore_pseudo_words: bool = False,
        novel_only: bool = False,
        keep_detected: float | None = None,
        min_score: float = 0.0,
        min_area: float = 0.0,
        keep_people: bool = False,
        keep_places: bool = False,
        add_unplaced: bool = False,
        joint_weight: float | None = None,
    ) -> None:
        self.variant, self.threshold, self.relative = variant, threshold, relative
        self.min_similarity, self.skip_named = min_similarity, skip_named
        self.nouns_only, self.agreement, self.restore_pseudo_words = nouns_only, agreement, restore_pseudo_words
        self.novel_only, self.keep_detected = novel_only, keep_detected
        self.keep_people, self.keep_places, self.add_unplaced = keep_people, keep_places, add_unplaced
        self.min_score, self.min_area, self.joint_weight = min_score, min_area, joint_weight

    def idle_settings(self) -> dict[str, str]:
        return dict.fromkeys(_IDLE_IN.get(self.variant, ()), f"the variant is {self.variant}")

    def __call__(
        self, draft: PrimaryCaption, lexicon: Lexicon, findings: Sequence[Finding] = ()
    ) -> tuple[str, RevisionTrace]:
        revises = self.variant != "primary" and bool(draft.perplexities)
        originals = lexicon.originals if revises and self.restore_pseudo_words else {}
        sentence = Sentence(" ".join(draft.words), lexicon.tagger, originals)
        trace = RevisionTrace(draft.words, draft.perplexities)

        # 1. The user's names come first, and keep the words that they take.
        if findings:
            trace.proposals = place_by_similarity(sentence, findings, lexicon.vectors, self.min_similarity)
        taken = {pair.position for pair in trace.proposals if pair.accepted}

        if revises:
            # 2. Find the doubtful words.
            doubt = self.group(Doubt)
            trace.doubtful = doubt.doubtful(draft, sentence)
            free = [position for position in trace.doubtful if position not in taken and sentence.slots[position]]
            positions = [position for position in free if not doubt.keeps(position, draft, sentence)]

            # 3. Match the detections with them.
            matching = self.group(Matching)
            names = self.group(Candidates).names(draft, sentence, lexicon, findings)
            pairs = matching.pairs(draft, sentence, names, positions, lexicon)
            accepted = matching.accept(pairs, draft)
            trace.proposals += best_of_each(pairs, accepted)

            # 4. Write the objects in.
            self.group(Wording).write(sentence, accepted, names, lexicon)

        if (revises and self.agreement) or findings:
            sentence.mend_articles()
        trace.replacements = sentence.replacements()
        return sentence.text(), trace
