"""What the data layer knows of a captioner that reads photos itself."""

from collections.abc import Sequence

from PIL import Image
from torch import Tensor

from noc_lightning.networks.frozen import Frozen


class ImageTower(Frozen):
    """Turns a photo into some vectors, which a language model reads as tokens."""

    def image_tokens(self, photos: Sequence[Image.Image]) -> list[Tensor]:
        """For each photo, (its tokens, width)."""
        raise NotImplementedError
