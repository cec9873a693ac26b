"""A trained CRN or P2C as a drafter."""

from collections.abc import Callable, Sequence

import torch

from noc_lightning.captioning.caption import Caption
from noc_lightning.data.batch import Batch
from noc_lightning.data.records import Record
from noc_lightning.data.vision import VisionPipeline
from noc_lightning.drafting.drafter import Draft, Drafter
from noc_lightning.finding.findings import Finding, Found
from noc_lightning.finding.proposer import Proposer
from noc_lightning.photos.photo import Photo
from noc_lightning.training.learned import LearnedWords

WriteCaptions = Callable[[Batch, Sequence[Sequence[Finding]]], list[Caption]]


class TrainedDrafter(Drafter):
    """It sees a photo as in training. The module puts the names in, by its own paper's method."""

    def __init__(
        self, write: WriteCaptions, vision: VisionPipeline, learned: LearnedWords, device: torch.device
    ) -> None:
        self.write, self.vision = write, vision.to(device)
        self.classes, self.category_ids = learned.classes, learned.category_ids
        self.device: torch.device = device
        self.proposer = Proposer(vision.detector, vision.max_detections, vision.min_score)

    def draft(self, photos: Sequence[Photo], found: Sequence[Found]) -> list[Draft]:
        features = self.vision([photo.image for photo in photos], [own.detections for own in found])
        batch = Batch.of([Record(row, photo.file or "") for row, photo in enumerate(photos)], features)
        captions = self.write(batch.to(self.device), [own.to_name for own in found])
        return [
            Draft(one.text, is_final=True, trace=one.trace, novel=[item.name for item in one.novel]) for one in captions
        ]
