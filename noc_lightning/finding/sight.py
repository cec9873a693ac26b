"""What the finder makes of a draft's words, for one finding. Revision ties the finding to a noun phrase by this."""

from collections.abc import Sequence
from functools import cached_property

from PIL import Image
from torch import Tensor

from noc_lightning.finding.findings import Finding
from noc_lightning.finding.name_vectors import NameVectors
from noc_lightning.finding.settings import FINDING
from noc_lightning.finding.views import crop_around, without_box
from noc_lightning.photos.detections import area


class Sight:
    """Nothing is encoded until it is asked for.

    Args:
        image: The photo. Without it, words are compared only with words.
    """

    def __init__(self, vectors: NameVectors, finding: Finding, image: Image.Image | None = None) -> None:
        self.vectors, self.finding, self.image = vectors, finding, image
        self._is_located = image is not None and area(finding.box) < FINDING.most_located_area

    def similarities(self, nouns: Sequence[str]) -> list[float]:
        """CRN's semantic matching: each noun's cosine with the object's kind."""
        item = self.finding.object
        return self.vectors.similarities(item.stands_for or item.look_for, nouns)

    def advantage(self, phrase: str) -> float | None:
        """CRN's visual matching: how much better the object's kind fits the crop than a phrase does.

        A crop may show its neighbours too. So if the kind's advantage is larger in the object's examples, that counts.
        """
        if self._crop is None:
            return None
        item, pictures = self.finding.object, (self._crop, self.finding.appearance)
        words = [(item.stands_for or item.look_for).lower(), phrase]
        fits = (self.vectors.fits(picture, words) for picture in pictures if picture is not None)
        return max(of_kind - of_phrase for of_kind, of_phrase in fits)

    def leads(self, phrases: Sequence[str]) -> list[float] | None:
        """How much better each phrase fits the crop than the rest of the photo. None if there is no rest."""
        if not self._is_located or self._crop is None:
            return None
        return self.vectors.fits(self._crop - self._rest, phrases)

    @cached_property
    def _crop(self) -> Tensor | None:
        if self.finding.view is None and self.image is not None and self._is_located:
            return self._encoded(crop_around(self.image, self.finding.box))
        return self.finding.view

    @cached_property
    def _rest(self) -> Tensor:
        assert self.image is not None
        return self._encoded(without_box(self.image, self.finding.box))

    def _encoded(self, picture: Image.Image) -> Tensor:
        return self.vectors.model.embed_images([picture])[0].cpu()
