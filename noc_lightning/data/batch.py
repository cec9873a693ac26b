"""The one batch that every module takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from noc_lightning.data.records import Record
from noc_lightning.data.vision import Features
from noc_lightning.files.fields import PhotoId
from noc_lightning.photos.detections import Detections


@dataclass
class Batch:
    """Photos, as features.

    Attributes:
        records: Ids, references and true labels. The last two are for training and scoring only.
        image: (photos, width).
        regions: (photos, regions, width), padded with zeros.
        boxes: (photos, regions, 4), corners as fractions.
        region_counts: How many regions of each photo are no padding.
        detections: Each photo's detected names, scores and boxes, best first.
        vectors: Further image vectors that the module asked for, each (photos, its width); NaN for other photos.
        image_tokens: (photos, tokens, width), for a captioner with an image tower of its own. `image` and `regions`
            are then empty.
    """

    records: list[Record]
    image: Tensor
    regions: Tensor
    boxes: Tensor
    region_counts: list[int]
    detections: list[Detections]
    vectors: dict[str, Tensor] = field(default_factory=dict)
    image_tokens: Tensor | None = None

    @classmethod
    def of(cls, records: Sequence[Record], features: Sequence[Features]) -> "Batch":
        counts = [len(photo.regions) for photo in features]
        regions = np.zeros((len(features), max([*counts, 1]), len(features[0].image)), np.float32)
        boxes = np.zeros((*regions.shape[:2], 4), np.float32)
        unknown: dict[str, np.ndarray] = {}
        for row, (photo, count) in enumerate(zip(features, counts, strict=True)):
            regions[row, :count], boxes[row, :count] = photo.regions, photo.boxes
            unknown |= {name: np.full_like(vector, np.nan) for name, vector in photo.vectors.items()}
        tokens = [photo.image_tokens for photo in features if photo.image_tokens is not None]
        return cls(
            records=list(records),
            image=_stack([photo.image for photo in features]),
            regions=torch.from_numpy(regions),
            boxes=torch.from_numpy(boxes),
            region_counts=counts,
            detections=[photo.detections for photo in features],
            vectors={
                name: _stack([photo.vectors.get(name, absent) for photo in features])
                for name, absent in unknown.items()
            },
            image_tokens=_stack(tokens) if tokens else None,
        )

    def __len__(self) -> int:
        return len(self.records)

    @property
    def device(self) -> torch.device:
        return self.image.device

    @property
    def ids(self) -> list[PhotoId]:
        return [record.id for record in self.records]

    @property
    def references(self) -> list[Sequence[str]]:
        """Empty for an uncaptioned photo."""
        return [record.captions for record in self.records]

    def flat_references(self) -> tuple[list[int], list[str]]:
        """Every reference's row in the batch, and the references, photo after photo."""
        rows, texts = [], list[str]()
        for row, references in enumerate(self.references):
            rows += [row] * len(references)
            texts += references
        return rows, texts

    @property
    def labels(self) -> list[Sequence[str] | None]:
        return [record.labels for record in self.records]

    def without_truth(self) -> "Batch":
        """What a model may see of a photo that it is to caption."""
        return replace(self, records=[replace(record, captions=(), labels=None) for record in self.records])

    def take(self, rows: Sequence[int]) -> "Batch":
        chosen = list(rows)
        return replace(
            self._with_tensors(lambda tensor: tensor[chosen]),
            records=[self.records[row] for row in chosen],
            region_counts=[self.region_counts[row] for row in chosen],
            detections=[self.detections[row] for row in chosen],
        )

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Batch":
        return self._with_tensors(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> "Batch":
        return self._with_tensors(Tensor.pin_memory)

    def _with_tensors(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        vectors = {name: change(vector) for name, vector in self.vectors.items()}
        tokens = None if self.image_tokens is None else change(self.image_tokens)
        image, regions, boxes = map(change, (self.image, self.regions, self.boxes))
        return replace(self, image=image, regions=regions, boxes=boxes, vectors=vectors, image_tokens=tokens)


def _stack(vectors: list[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(vectors).astype(np.float32))
