"""Open Images: photos with labels and no captions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.open_images_folder import OpenImagesFolder, warn_if_only_coco
from noc_lightning.data.records import Records, Split

_SUBSETS = {"uncaptioned": "train", "val": "validation", "test": "test"}


class OpenImagesDataModule(CaptionDataModule):
    """Open Images V4 to V7, for VIVO and for prediction. Its training photos are the `uncaptioned` split.

    Args:
        max_photos: Use, and download, only this many of each subset.
        batch_size: Photos in a training batch, on each device.
    """

    home = "open-images"

    def __init__(
        self, root: str | Path | None = None, max_photos: int | None = None, batch_size: int = 32, **kwargs: Any
    ) -> None:
        uncaptioned = batch_size + kwargs.pop("uncaptioned_batch_size", 0)
        super().__init__(root, batch_size=0, uncaptioned_batch_size=uncaptioned, **kwargs)
        self.max_photos, self.folder = max_photos, OpenImagesFolder(self.root, self.store)

    @property
    def classes(self) -> Mapping[str, str]:
        return self.folder.classes

    @property
    def ancestors(self) -> dict[str, list[str]]:
        return self.folder.ancestors

    def fetch(self) -> None:
        for split in self.splits_to_fetch():
            self.folder.download(_SUBSETS[split], self.max_photos if self.needs_photos(split) else 0, self.mirror)

    def read(self, split: Split) -> Records:
        if split == "train":
            return Records()
        return self.folder.records(_SUBSETS[split], self.max_photos, self.needs_photos(split))

    def check(self, stage: str) -> None:
        warn_if_only_coco(self.detected_classes)
