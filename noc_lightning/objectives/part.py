"""What losses, rewards and association models share: they declare their needs, are handed them, and are called."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from noc_lightning.core.parts import Part
from noc_lightning.data.batch import Batch
from noc_lightning.data.records import Records
from noc_lightning.data.sources import Photos
from noc_lightning.networks.encoders import Encoder
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.objectives.writer import Writer
from noc_lightning.photos.detections import Detections

PhotoKind = Literal["all", "captioned", "uncaptioned"]


@dataclass(frozen=True)
class Needs:
    """What a part cannot work without.

    Attributes:
        photos: The training photos that it learns from. `all` takes whatever there is.
        word_vectors: Vectors for the captioner's words and the class names.
        image_vectors: Models whose vector of each photo is to be in `batch.vectors`, by key.
        association: The photos for which it asks the association model, if any.
        rewards: Whether it calls the rewards.
        detections: Whether it reads its photos' detections. CRN and P2C always have them.
    """

    photos: PhotoKind = "all"
    word_vectors: bool = False
    image_vectors: Mapping[str, ImageTextModel] = field(default_factory=dict)
    association: PhotoKind | None = None
    rewards: bool = False
    detections: bool = False


@dataclass(frozen=True)
class TrainingData:
    """What a part may read of the data. The defaults are those of data with no photo.

    Attributes:
        captioned: The training photos that have captions, if the batches hold any.
        has_uncaptioned: Whether the batches hold photos without captions.
        detected_classes: The names that detections can have.
        label_classes: The names that true labels can have.
        is_novel: Whether no training caption names an object.
        constraint_names: The detections of a photo that a search may be made to name, the best first.
        locate: A file as it is named, or else under the data's folder.
        photos: The training photos with the image vectors that were declared. Only once training has begun.
        uncaptioned_batches: This rank's share of the uncaptioned photos, in order. Only once training has begun.
    """

    captioned: Records = field(default_factory=Records)
    has_uncaptioned: bool = False
    detected_classes: Sequence[str] = ()
    label_classes: Sequence[str] = ()
    encoder: Encoder | None = None
    feature_width: int = 0
    is_novel: Callable[[str], bool] = lambda name: True
    constraint_names: Callable[[Detections], list[str]] = lambda detections: list(detections.names)
    locate: Callable[[str], Path] = Path
    photos: Callable[[], list[Photos]] = list
    uncaptioned_batches: Callable[[], Iterable[Batch]] = list


@dataclass(frozen=True)
class Resources:
    """What a part is handed before training. The last three are there only for a part that declared the need."""

    writer: Writer
    data: TrainingData
    length_penalty: float = 1.0
    word_vectors: Any = None
    association: Any = None
    rewards: Mapping[str, Any] = field(default_factory=dict)


class Objective(Part):
    """A loss, a reward or an association model. Its life is `needs`, `setup`, then one call for each batch."""

    def needs(self) -> Needs:
        return Needs()

    def setup(self, resources: Resources) -> None:
        """Keep what is needed, and load models. Called before every fit, fresh or resumed."""

    def state_dict(self) -> dict[str, Any]:
        """Plain data that a checkpoint keeps for a resumed run."""
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take back what `state_dict` gave."""
