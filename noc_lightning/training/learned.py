"""What a module learns from its data before any gradient: enough to build its networks again from a checkpoint."""

from dataclasses import dataclass, fields
from typing import Any

from noc_lightning.data.module import CaptionDataModule
from noc_lightning.text.vocabulary import split_words


@dataclass(kw_only=True)
class Learned:
    """Its fields are plain data or tensors, so that a checkpoint loads without running code.

    Attributes:
        width: Of the image features.
    """

    width: int

    def as_plain(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(kw_only=True)
class LearnedWords(Learned):
    """What every captioner keeps.

    Attributes:
        caption_words: All words of the training captions. An object that none of them names is *novel*.
        classes: The names that detections can have.
        ancestors: For each class, the more general classes that it belongs to.
        category_ids: The classes by the ids of the data's COCO files. Format 1 did not keep them.
    """

    caption_words: list[str]
    classes: list[str]
    ancestors: dict[str, list[str]]
    category_ids: dict[int, str] | None = None

    @staticmethod
    def fields_from(
        data: CaptionDataModule, width: int | None = None, classes: list[str] | None = None
    ) -> dict[str, Any]:
        """Those that the DataModule knows without reading a caption. One that is given spares loading a model."""
        by_id = data.given.category_ids if data.given else data.classes
        return {
            "width": data.feature_width if width is None else width,
            "classes": data.detected_classes if classes is None else classes,
            "ancestors": data.ancestors,
            "category_ids": {number: name for number, name in by_id.items() if isinstance(number, int)},
        }


def caption_words(data: CaptionDataModule, earlier_words: list[str]) -> list[str]:
    """The words of the stage before, then those of the training captions."""
    words = dict.fromkeys(earlier_words)
    for caption in data.records("train").captions():
        words.update(dict.fromkeys(split_words(caption)))
    return list(words)
