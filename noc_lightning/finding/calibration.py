"""Measuring how well each name is found in photos whose truth is known, and choosing its threshold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

from noc_lightning.finding.findings import Finding
from noc_lightning.finding.object_finder import ObjectFinder
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.photos.photo import Photo

NOTHING = "(none)"


class Count(NamedTuple):
    """Of one name: the photos that show it, those that get it, and those that do both."""

    shown: int
    named: int
    right: int

    @property
    def precision(self) -> float | None:
        return self.right / self.named if self.named else None

    @property
    def recall(self) -> float | None:
        return self.right / self.shown if self.shown else None


class Checked(NamedTuple):
    """All that the finder saw in one photo, and the names that the photo truly shows."""

    candidates: list[Finding]
    truth: set[str]


def look_at(
    photos: Sequence[Photo], finder: ObjectFinder, names: PreparedNames, truth: Mapping[str, set[str]]
) -> list[Checked]:
    candidates = finder.candidates(finder.views(photos, names.needs_boxes), names)
    return [Checked(seen, truth[photo.file or ""]) for seen, photo in zip(candidates, photos, strict=True)]


class Calibration:
    """How the names fare in some checked photos, at any thresholds.

    Args:
        wrong_cost: Of a wrong name. A missed one costs 1.
    """

    def __init__(self, finder: ObjectFinder, photos: Sequence[Checked], wrong_cost: float = 1.0) -> None:
        self.finder, self.wrong_cost = finder, wrong_cost
        self.candidates, self.truth = [photo.candidates for photo in photos], [photo.truth for photo in photos]

    def named(self, thresholds: Mapping[str, float]) -> list[set[str]]:
        """The names that each photo gets. A name that is not in `thresholds` keeps its own."""
        names = []
        for findings in self.candidates:
            retried = [replace(found, threshold=thresholds.get(found.name, found.threshold)) for found in findings]
            names.append({found.name for found in self.finder.choose(retried) if found.is_sure})
        return names

    def counts(self, thresholds: Mapping[str, float]) -> dict[str, Count]:
        named = self.named(thresholds)
        shown, got = Counter(chain(*self.truth)), Counter(chain(*named))
        right = Counter(chain(*map(set.intersection, self.truth, named)))
        return {name: Count(shown[name], got[name], right[name]) for name in sorted(shown | got, key=str.lower)}

    def confusions(self, thresholds: Mapping[str, float]) -> Counter[tuple[str, str]]:
        """How often a photo of the first name got the second in its place. Either may be `NOTHING`."""
        confused: Counter[tuple[str, str]] = Counter()
        for shown, named in zip(self.truth, self.named(thresholds), strict=True):
            for wrong in named - shown:
                confused.update((true, wrong) for true in sorted(shown - named or shown or {NOTHING}))
            if not named - shown:
                confused.update((true, NOTHING) for true in sorted(shown - named))
        return confused

    def thresholds(self) -> dict[str, float]:
        """For each name that was seen at all, the threshold whose errors cost least.

        A few photos say little, so the present one stays unless another costs less.
        """
        scores: dict[str, dict[int, float]] = {}
        present = {}
        for photo, findings in enumerate(self.candidates):
            for found in findings:
                if not found.tied and found.threshold:
                    by_photo = scores.setdefault(found.name, {})
                    by_photo[photo] = max(found.score, by_photo.get(photo, 0))
                    present[found.name] = found.threshold
        chosen = {}
        for name, by_photo in scores.items():
            marked = [(score, name in self.truth[photo]) for photo, score in by_photo.items()]
            chosen[name] = round(best_threshold(marked, present[name], self.wrong_cost), 4)
        # Names are chosen one by one, but they compete in a photo: keep only the changes that help the whole.
        kept = dict(present)
        for name in sorted(name for name in chosen if chosen[name] != round(present[name], 4)):
            if self._cost(kept | {name: chosen[name]}) < self._cost(kept):
                kept[name] = chosen[name]
        return kept

    def _cost(self, thresholds: Mapping[str, float]) -> float:
        pairs = zip(self.truth, self.named(thresholds), strict=True)
        return sum(len(shown - named) + self.wrong_cost * len(named - shown) for shown, named in pairs)


def best_threshold(scores: Sequence[tuple[float, bool]], present: float, wrong_cost: float = 1.0) -> float:
    """Of `present` and the midpoints between scores, the nearest to it of those whose errors cost least.

    Each score comes with whether its photo truly shows the object.
    """
    values = sorted({score for score, _ in scores})
    options = [present, *((low + high) / 2 for low, high in pairwise([values[0] - 0.02, *values, values[-1] + 0.02]))]

    def cost(threshold: float) -> tuple[float, float]:
        missed = sum(is_shown and score < threshold for score, is_shown in scores)
        wrong = sum(not is_shown and score >= threshold for score, is_shown in scores)
        return missed + wrong_cost * wrong, abs(threshold - present)

    return min(options, key=cost)
