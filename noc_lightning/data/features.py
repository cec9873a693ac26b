"""Joining a split's records with their features, which are extracted where they are missing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from noc_lightning.core.errors import InputError, PhotoError
from noc_lightning.core.messages import a_few, warn
from noc_lightning.data.extraction import Extractor, Work
from noc_lightning.data.formats.region_features import RegionFiles
from noc_lightning.data.records import TRAINING, Records, Split
from noc_lightning.data.sources import Entries, FromEntries, Live, Photos, Stored
from noc_lightning.vision.image_text import ImageTextModel


@dataclass(frozen=True)
class ImageVectors:
    """Further vectors that a module needs of the training photos, such as CLIP's: models by key, and the splits."""

    models: Mapping[str, ImageTextModel] = field(default_factory=dict)
    splits: tuple[Split, ...] = TRAINING


@dataclass(frozen=True)
class Extraction:
    """`CaptionDataModule`'s settings for where features are kept. It documents them."""

    store: Path
    use_store: bool
    extract_batch_size: int
    max_unreadable: float

    def join(
        self, records: Records, split: Split, regions: Work | RegionFiles, vectors: Mapping[str, Work], training: bool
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

        works = {"regions": regions, **vectors} if isinstance(regions, Work) else vectors
        usable, entries = np.ones(len(records), bool), dict[str, Entries]()
        if works:
            extractor = Extractor(self.store, records, split, self.extract_batch_size, on_unreadable)
            for name, work in works.items():
                entries[name] = Stored(*extractor.fill(work)) if self.use_store else Live(work)
            stored = [source.locations["size"] > 0 for source in entries.values() if isinstance(source, Stored)]
            usable = np.all(stored, axis=0) if stored else extractor.readable()
        if skipped:
            warn(f"Skipped {(~usable).sum():,} of {len(records):,} {split} photos: {a_few(skipped)}")
        features = FromEntries(entries.pop("regions")) if isinstance(regions, Work) else regions
        return Photos(records, np.flatnonzero(usable), features, entries)
