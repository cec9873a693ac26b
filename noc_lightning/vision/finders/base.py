"""What a finder is."""

from collections.abc import Sequence

from PIL import Image

from noc_lightning.core.frozen import Frozen
from noc_lightning.vision.detections import Detections

PROMPT = "a photo of a {}."


class Finder(Frozen):
    def find(
        self, photos: Sequence[Image.Image], proposals: Sequence[Detections], queries: Sequence[str]
    ) -> list[Detections]:
        """For each photo the queries that it shows, best first. `proposals` are boxes that are worth a look."""
        raise NotImplementedError
