"""What revision is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from noc_lightning.photos.detections import Detections
from noc_lightning.text.tagging import BUILT_IN
from noc_lightning.text.vectors import WordVectors


@dataclass(frozen=True)
class PrimaryCaption:
    """A captioner's first caption of a photo. One that has only words can still be given the user's names.

    Attributes:
        perplexities: m_t for each word: how much the captioner doubts it, from 0 to 1.
        matches: O_t for each word: how well each detected class fits its place.
        detections: The detections that were matched.
    """

    words: list[str]
    perplexities: list[float] = field(default_factory=list)
    matches: list[dict[str, float]] = field(default_factory=list)
    detections: Detections = field(default_factory=Detections)


@dataclass(frozen=True)
class Lexicon:
    """What revision knows about words.

    Attributes:
        originals: For each pseudo word, the name that it hides.
        is_novel: Whether no training caption names an object.
    """

    vectors: WordVectors
    originals: Mapping[str, str]
    is_novel: Callable[[str], bool]
    tagger: str = BUILT_IN
