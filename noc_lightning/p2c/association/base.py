"""What an association model is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from torch import Tensor

from noc_lightning.data.batch import Batch
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.parts import Part

if TYPE_CHECKING:
    from noc_lightning.p2c.module import P2CModule


class Association(Part):
    """A(x, y): how well a caption fits a photo. The gate and the association reward both ask it."""

    def prepare(self, module: "P2CModule", data: CaptionDataModule) -> None:
        """Called before training, perhaps more than once."""

    def __call__(self, batch: Batch, photos: Sequence[int], captions: Sequence[str]) -> Tensor:
        """(captions,). `photos` gives each caption's row in the batch."""
        raise NotImplementedError
