"""Which detections constrained beam search is to name."""

from collections.abc import Callable, Collection, Mapping

import torch

from noc_lightning.core.parts import Part
from noc_lightning.photos.detections import Detections
from noc_lightning.text.catalog import is_general


class ConstraintFilter(Part):
    """The nocaps baselines' class filter, and some options beyond it.

    Args:
        must_meet: How many of the constraints a caption must meet, if there are that many.
        drop_general: Leave out classes such as person, tree and clothing.
        overlap: The IoU above which a box gives way to one of a more specific class.
        min_score: The least score of a box.
        min_area: The least share of the photo that a box covers.
        novel_only: Force only objects that no training caption names.
    """

    def __init__(
        self,
        must_meet: int = 2,
        drop_general: bool = True,
        overlap: float = 0.85,
        min_score: float = 0.0,
        min_area: float = 0.0,
        novel_only: bool = False,
    ) -> None:
        self.must_meet, self.drop_general, self.overlap = must_meet, drop_general, overlap
        self.min_score, self.min_area, self.novel_only = min_score, min_area, novel_only

    def __call__(
        self, detections: Detections, ancestors: Mapping[str, Collection[str]], is_novel: Callable[[str], bool]
    ) -> list[str]:
        """Distinct names, the best first."""
        from torchvision.ops import box_iou

        found = detections.best(None, self.min_score, self.min_area)
        found = found.take(row for row, name in enumerate(found.names) if not (self.drop_general and is_general(name)))
        boxes = torch.tensor(found.boxes)
        pairs = (box_iou(boxes, boxes) > self.overlap).nonzero().tolist()
        outranked = {row for row, other in pairs if found.names[row] in ancestors.get(found.names[other], ())}
        names = dict.fromkeys(name for row, name in enumerate(found.names) if row not in outranked)
        return [name for name in names if not self.novel_only or is_novel(name)]
