"""What an association model is."""

from collections.abc import Sequence

from torch import Tensor

from noc_lightning.data.batch import Batch
from noc_lightning.objectives.part import Objective


class Association(Objective):
    """A(x, y): how well a caption fits a photo. The gate and the association reward both ask it."""

    def __call__(self, batch: Batch, photos: Sequence[int], captions: Sequence[str]) -> Tensor:
        """(captions,). `photos` gives each caption's row in the batch."""
        raise NotImplementedError
