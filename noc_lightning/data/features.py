"""Joining a split's records with their features, which are extracted where they are missing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from noc_lightning.core import InputError, PhotoError, a_few, warn
from noc_lightning.data.extraction import Extractor, Work
from noc_lightning.data.formats.region_features import RegionFiles
from noc_lightning.data.records import TRAINING, Records, Split
from noc_lightning.data.sources import Entries, Live, Photos, Stored
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.networks.image_to_text.model import PretrainedModel


@dataclass(frozen=True)
class PhotoNeeds:
    """What a module declares that it needs of the photos, beside or in place of the encoder's features.

    Attributes:
        models: Those whose vector of each photo is wanted, such as CLIP, by key.
        splits: The splits for which they are.
        tower: A captioner with an image tower of its own. With it, the encoder does not run.
        detected: Beside a tower, the splits whose detections are wanted.
    """

    models: Mapping[str, ImageTextModel] = field(default_factory=dict)
    splits: tuple[Split, ...] = TRAINING
    tower: PretrainedModel | None = None
    detected: tuple[Split, ...] = ()


@dataclass(frozen=True)
class Extraction:
    """`CaptionDataModule`'s settings for where features are kept. It documents them."""

    store: Path
    use_store: bool
    extract_batch_size: int
    max_unreadable: float

    def join(
        self, records: Records, split: Split, works: Mapping[str, Work], files: RegionFiles | None, training: bool
    ) -> Photos:
        """For `training`, a few unreadable photos are skipped. Otherwise each is an error."""
        skipped: dict[str, None] = {}

        def on_unreadable(error: PhotoError) -> None:
            if not training:
                raise InputError(f"{error} No {split} photo is skipped, since scores would change: mend or unlist it.")
            skipped[str(error)] = None
            if len(skipped) > self.max_unreadable * len(records):
                raise InputError(
                    f"More than {self.max_unreadable:.0%} of the {split} photos cannot be read "
                    f"(--data.max_unreadable). {error}"
                )

        usable, entries = np.ones(len(records), bool), dict[str, Entries]()
        if works:
            extractor = Extractor(self.store, records, split, self.extract_batch_size, on_unreadable)
            for name, work in works.items():
                entries[name] = Stored(*extractor.fill(work), work.read) if self.use_store else Live(work)
            stored = [source.locations["size"] > 0 for source in entries.values() if isinstance(source, Stored)]
            usable = np.all(stored, axis=0) if stored else extractor.readable()
        if skipped:
            warn(f"Skipped {(~usable).sum():,} of {len(records):,} {split} photos: {a_few(skipped)}")
        return Photos(records, np.flatnonzero(usable), entries, files)
