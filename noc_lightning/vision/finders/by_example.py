"""Finding objects by example photos, with no training. Two questions are asked of each view of a photo.

Which of the objects is it? Views and examples are compared after whitening, z = (x - mean) (C + s I)^(-1/2), where C
is the covariance of each object's examples around their own mean. That mutes pose, light and background, in which one
object's photos differ, and leaves what tells objects apart. Counter-examples compete too.

Is it that one at all? Its plain cosine with the object's mean example must reach a threshold. That is higher for an
animal or a person, since any two dogs are far more alike than any two backpacks.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from noc_lightning.core.errors import InputError
from noc_lightning.core.messages import warn
from noc_lightning.text.catalog import COCO_CLASSES, is_living, open_images_ancestors
from noc_lightning.text.names import ObjectName
from noc_lightning.vision.finders.by_name import ScoringFinder, everyday_classes
from noc_lightning.vision.finders.examples import ExampleVectors
from noc_lightning.vision.finders.finding import RUNNERS_UP, Finding, Match
from noc_lightning.vision.finders.views import Views, embed_views

# Chosen on validation photos with the default finder. `lightning calibrate` replaces them.
_THRESHOLD, _THRESHOLD_IF_LIVING = 0.8, 0.895
_LOWER_FOR_ONE_EXAMPLE = 0.02  # a single example is noisier than a mean
_TIE = 0.01  # in whitened cosine
_SHRINKAGE = 3.0  # s, in mean eigenvalues of C
_SAME_EXAMPLES = 0.995
_BOXES, _MIN_BOX_SCORE, _MIN_BOX_AREA = 4, 0.3, 0.01


class ExampleFinder:
    """It shares its model, and the vectors of a photo's views, with the finder of names."""

    def __init__(self, by_name: ScoringFinder, encoder: ExampleVectors) -> None:
        self.by_name, self.encoder = by_name, encoder
        self._lesson: object = None

    def teach(self, items: Sequence[ObjectName]) -> list[ObjectName]:
        """Learn those of the objects that have examples. Returns all, with their kind filled in where it was not."""
        taught = [item for item in items if item.examples]
        keys = [list(map(self.encoder.key, item.examples)) for item in taught]
        counter_keys = [list(map(self.encoder.key, item.counter_examples)) for item in taught]
        if (lesson := (taught, keys, counter_keys)) != self._lesson:
            self._learn(taught, keys, counter_keys)
            self._lesson = lesson
        completed = iter(self._items)
        return [next(completed) if item.examples else item for item in items]

    def findings(self, photos: Sequence[Views]) -> list[list[Finding]]:
        """For each view of each photo the nearest objects, unless a counter-example is nearer still."""
        boxes = [photo.boxes(_BOXES, _MIN_BOX_SCORE, _MIN_BOX_AREA, distinct=True) for photo in photos]
        results = []
        for photo_boxes, views in zip(boxes, embed_views(self.by_name.model, photos, boxes), strict=True):
            findings = (self._finding(box, view) for box, view in zip(photo_boxes, views, strict=True))
            results.append(list(filter(None, findings)))
        return results

    def _finding(self, box: Any, view: Tensor) -> Finding | None:
        whitened = self._whiten(view)
        nearness, rows = (
            part.tolist() for part in (self._centres @ whitened).topk(min(RUNNERS_UP + 1, len(self._items)))
        )
        if len(self._counter_examples) and (self._counter_examples @ whitened).max() > nearness[0]:
            return None
        matches = []
        for row in rows:
            nearest = int(torch.stack([(example @ view).max() for example in self._vectors[row]]).argmax())
            score = float((self._means[row] @ view).clamp(0, 1))
            matches.append(Match(self._items[row], score, self._items[row].examples[nearest]))
        close = [match.object for match, value in zip(matches, nearness, strict=True) if nearness[0] - value < _TIE]
        threshold = self._thresholds[rows[0]]
        return Finding(matches, box, threshold, close if len(close) > 1 else [], view, matches[0].score + nearness[0])

    def _learn(self, items: list[ObjectName], keys: list[list[str]], counter_keys: list[list[str]]) -> None:
        by_key = self.encoder.vectors(_each_photo_once(items, keys, counter_keys))
        self._vectors = [[by_key[key] for key in of_item] for of_item in keys]
        groups = [torch.cat(vectors) for vectors in self._vectors]
        # Another object's example competes already, as that object.
        counters = [by_key[key] for key in sorted(set().union(*counter_keys) - set().union(*keys))]
        everything = torch.cat([*groups, *counters])

        residuals = torch.cat([group - group.mean(dim=0) for group in groups])
        variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
        self._mean = everything.mean(dim=0) if len(groups) + len(counters) > 1 else torch.zeros(everything.shape[1])
        self._whitening = axes / (variances.clamp(min=0) + _SHRINKAGE * variances.mean() + 1e-9).sqrt()
        self._centres = normalize(torch.stack([self._whiten(group).mean(dim=0) for group in groups]), dim=1)
        self._counter_examples = self._whiten(everything[len(residuals) :])
        self._means = normalize(torch.stack([group.mean(dim=0) for group in groups]), dim=1)

        self._items, self._thresholds = [], []
        for item, mean in zip(items, self._means, strict=True):
            kind = item.stands_for or self.by_name.nearest(mean, everyday_classes())
            is_alive = self._is_alive(kind.lower(), mean)
            is_individual = is_alive and item.name[0].isupper() if item.individual is None else item.individual
            self._items.append(replace(item, stands_for=kind, individual=is_individual))
            usual = (_THRESHOLD_IF_LIVING if is_alive else _THRESHOLD) - _LOWER_FOR_ONE_EXAMPLE * (
                len(item.examples) == 1
            )
            self._thresholds.append(usual if item.threshold is None else item.threshold)
        for first, second in (self._means @ self._means.T > _SAME_EXAMPLES).triu(1).nonzero().tolist()[:5]:
            warn(f"Nothing tells {items[first].name} and {items[second].name} apart: their examples look the same.")

    def _whiten(self, vectors: Tensor) -> Tensor:
        return normalize((vectors - self._mean) @ self._whitening, dim=-1)

    def _is_alive(self, kind: str, vector: Tensor) -> bool:
        """By its kind where Open Images' hierarchy has that word, and otherwise by its looks."""
        if kind not in open_images_ancestors():
            kind = self.by_name.nearest(vector, [*COCO_CLASSES.values(), "toy", "product", "drawing"])
        return is_living(kind)


def _each_photo_once(items: list[ObjectName], keys: list[list[str]], counter_keys: list[list[str]]) -> dict[str, Any]:
    photos: dict[str, Any] = {}
    owners: dict[str, str] = {}
    for item, of_item in zip(items, keys, strict=True):
        for key, example in zip(of_item, item.examples, strict=True):
            if owners.setdefault(key, item.name) != item.name:
                raise InputError(
                    f"{_told(example)} and {_told(photos[key])} are the same photo, under the names {item.name} and "
                    f"{owners[key]}. Keep it under one, or crop each copy to its object."
                )
            photos[key] = example
    for item, of_item in zip(items, counter_keys, strict=True):
        for key, example in zip(of_item, item.counter_examples, strict=True):
            if owners.get(key) == item.name:
                raise InputError(f"{_told(example)} is both an example and a counter-example of {item.name}.")
            photos.setdefault(key, example)
    return photos


def _told(example: Any) -> str:
    return str(example) if isinstance(example, str) or hasattr(example, "__fspath__") else "an example"
