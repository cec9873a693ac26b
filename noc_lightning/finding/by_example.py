"""Finding objects by example photos, with no training. `regions.py` says where in a photo each object would be. Two
questions are then asked of each region, and of the finder's vector x of the crop around it.

Which of the objects is it? Crops are compared after whitening, z = (x - mean) (C + s I)^(-1/2), where C is the
covariance of each object's examples around their own mean. That mutes pose, light and background, in which one
object's photos differ, and leaves what tells objects apart. Counter-examples compete too.

Is it that one at all? The score is the plain cosine with the object's mean example, and must reach a threshold.

The finder is nearly blind to colour, so both answers also weigh how the region's patches match the examples'.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import normalize

from noc_lightning.core import warn
from noc_lightning.finding.example_kinds import with_kind
from noc_lightning.finding.example_vectors import Example, ExampleVectors
from noc_lightning.finding.findings import RUNNERS_UP, Finding
from noc_lightning.finding.name_vectors import NameVectors
from noc_lightning.finding.regions import Match, Region, regions_of
from noc_lightning.finding.settings import EXAMPLES, FINDING, REGIONS
from noc_lightning.finding.views import Views, crop_around
from noc_lightning.names.object_name import ObjectName
from noc_lightning.networks.patches import Patches
from noc_lightning.photos.detections import area, iou, shared_area

_MOST_AGREEING = 8  # examples; more would not change the mean


class TaughtObjects:
    """What was learned from some objects' examples, ready for any number of photos.

    Attributes:
        objects: The same objects, with their kind and their threshold filled in where they were not.
    """

    def __init__(self, items: Sequence[ObjectName], encoder: ExampleVectors, name_vectors: NameVectors) -> None:
        self._model, self._matcher, lessons = encoder.model, encoder.matcher, encoder.of(items)
        self._filters = torch.stack([lesson.filter for lesson in lessons])
        # The objects, and after them each counter-example as an object of its own.
        self._examples = [lesson.examples for lesson in lessons]
        self._examples += [[example] for lesson in lessons for example in lesson.counter_examples]
        self._patch_means = torch.stack([_mean_patch(lesson.examples) for lesson in lessons])

        groups = [torch.stack([example.view for example in examples]) for examples in self._examples]
        residuals = torch.cat([group - group.mean(dim=0) for group in groups[: len(items)]])
        variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
        self._mean = torch.cat(groups).mean(dim=0) if len(groups) > 1 else torch.zeros(residuals.shape[1])
        floor = EXAMPLES.whitening_shrinkage * variances.mean() + 1e-9
        self._whitening = axes / (variances.clamp(min=0) + floor).sqrt()
        self._centres = normalize(torch.stack([self._whiten(group).mean(dim=0) for group in groups]), dim=1)

        self._means = means = torch.stack([_mean_view(lesson.examples) for lesson in lessons])
        self.objects = []
        for item, lesson, mean in zip(items, lessons, means, strict=True):
            item, is_alive, is_packaged = with_kind(item, mean, name_vectors)
            own = _threshold(lesson.examples, is_alive, is_packaged) if item.threshold is None else item.threshold
            self.objects.append(replace(item, threshold=own))
        for first, second in (means @ means.T > EXAMPLES.same_examples).triu(1).nonzero().tolist()[:5]:
            warn(f"Nothing tells {items[first].name} and {items[second].name} apart: their examples look the same.")

    def findings(self, photos: Sequence[Views]) -> list[list[Finding]]:
        """For each likely region of each photo the nearest object, unless a counter-example is nearer still."""
        results = []
        for photo in photos:
            regions = self._likely_regions(self._matcher.encode(photo.image))
            crops = [crop_around(photo.image, region.box) for region in regions]
            findings = map(self._nearest, regions, self._model.embed_images(crops).cpu() if crops else ())
            results.append([finding for finding in findings if finding])
        return results

    def _likely_regions(self, photo: Patches) -> list[Region]:
        """One for each thing that resembles an object."""
        peaks = (photo.vectors.flatten(0, 1) @ self._patch_means.T).max(dim=0).values
        matched = []
        for row in peaks.topk(min(EXAMPLES.most_tried, len(peaks))).indices.tolist():
            for height in (REGIONS.region_height, REGIONS.tighter_height):
                for region in regions_of(photo, self._filters[row], 2, height):
                    match = _match(region, self._examples[row])
                    matched.append(((match.recall + match.precision) / 2, region))
        regions: list[Region] = []
        for likeness, region in sorted(matched, key=lambda pair: -pair[0]):
            if likeness >= EXAMPLES.least_match and not any(_is_same_place(region, other) for other in regions):
                regions.append(region)
        return regions[: EXAMPLES.most_regions]

    def _nearest(self, region: Region, view: Tensor) -> Finding | None:
        nearest = (self._centres @ self._whiten(view)).topk(min(RUNNERS_UP + 2, len(self._centres)))
        ranks, scores = {}, {}
        for row, cosine in zip(nearest.indices.tolist(), nearest.values.tolist(), strict=True):
            match = _match(region, self._examples[row])
            ranks[row] = cosine + EXAMPLES.rank_weights[0] * match.recall - EXAMPLES.rank_weights[1] * match.colour_gap
            scores[row] = _score(view, self._examples[row], match)
        best = max(ranks, key=ranks.__getitem__)
        if best >= len(self.objects):
            return None
        rows = sorted((row for row in ranks if row < len(self.objects)), key=lambda row: -ranks[row])
        first, *others = (self._finding(row, scores[row], region, view) for row in rows[: RUNNERS_UP + 1])
        others = [other for other in others if other.score <= first.score]  # their order is by rank
        close = [self.objects[row] for row in rows if ranks[best] - ranks[row] < EXAMPLES.tie]
        return replace(first, tied=close if len(close) > 1 else (), runners_up=others, rank=first.score + ranks[best])

    def _finding(self, row: int, score: float, region: Region, view: Tensor) -> Finding:
        item = self.objects[row]
        nearest = int(torch.stack([example.view @ view for example in self._examples[row]]).argmax())
        score, example = min(max(score, 0.0), 1.0), item.examples[nearest]
        return Finding(
            item, score, region.box, item.threshold or 0.0, example=example, view=view, appearance=self._means[row]
        )

    def _whiten(self, vectors: Tensor) -> Tensor:
        return normalize((vectors - self._mean) @ self._whitening, dim=-1)


def _match(region: Region, examples: Sequence[Example]) -> Match:
    return Match.of(region, [example.region for example in examples])


def _score(view: Tensor, examples: Sequence[Example], match: Match) -> float:
    (for_recall, for_gap), (usual_recall, usual_gap) = EXAMPLES.score_weights, EXAMPLES.usual_match
    by_patches = for_recall * (match.recall - usual_recall) - for_gap * (match.colour_gap - usual_gap)
    return float(_mean_view(examples) @ view) + by_patches


def _threshold(examples: list[Example], is_alive: bool, is_packaged: bool) -> float:
    """By how alike things of its kind are, and by how well each of its examples is found from the others."""
    usual = EXAMPLES.living_threshold if is_alive else EXAMPLES.threshold
    usual = EXAMPLES.packaged_threshold if is_packaged else usual
    if len(examples) == 1:
        return usual - EXAMPLES.lower_for_one_example
    if is_packaged:  # its siblings are as near as they are, however its own photos vary
        return usual
    scores, examples = [], examples[:_MOST_AGREEING]
    for left_out in examples:
        others = [example for example in examples if example is not left_out]
        scores.append(_score(left_out.view, others, _match(left_out.region, others)))
    shift = EXAMPLES.agreement_weight * (fmean(scores) - EXAMPLES.usual_agreement)
    return round(usual + min(max(shift, -EXAMPLES.most_shift), EXAMPLES.most_shift / 2), 4)


def _mean_view(examples: Sequence[Example]) -> Tensor:
    return normalize(torch.stack([example.view for example in examples]).mean(dim=0), dim=0)


def _mean_patch(examples: Sequence[Example]) -> Tensor:
    return normalize(torch.stack([example.region.vectors.mean(dim=0) for example in examples]).mean(dim=0), dim=0)


def _is_same_place(region: Region, better: Region) -> bool:
    """Or the better region and more, or a part of it."""
    smaller = min(area(region.box), area(better.box))
    is_nested = shared_area(region.box, better.box) >= FINDING.inside * smaller
    return is_nested or iou(region.box, better.box) > EXAMPLES.same_region_iou
