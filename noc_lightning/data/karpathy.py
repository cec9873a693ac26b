"""COCO by Karpathy and Fei-Fei's split, the usual test of captioners on known objects."""

from functools import cached_property
from pathlib import Path
from typing import Any

from noc_lightning.data.coco import download_coco
from noc_lightning.data.formats.coco import read_instances
from noc_lightning.data.formats.img2dataset import read_img2dataset
from noc_lightning.data.formats.splits import KarpathyPhoto, read_karpathy
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.open_images_folder import OpenImagesFolder
from noc_lightning.data.records import Record, Records, Split
from noc_lightning.files.download import download_archives, mirrored
from noc_lightning.files.fields import id_key

_SPLIT_ARCHIVE = "https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip"


class KarpathyDataModule(CaptionDataModule):
    """`root` is COCO 2014's folder.

    Args:
        split_file: Karpathy's `dataset_coco.json`.
        open_images: Open Images' folder, for uncaptioned photos.
        extra_captions: Folders of img2dataset output, such as Conceptual Captions.
        max_photos: Use, and download, only this many Open Images photos.
    """

    home = "coco"

    def __init__(
        self,
        root: str | Path | None = None,
        split_file: str | Path = "dataset_coco.json",
        open_images: str | Path | None = None,
        extra_captions: list[str] | None = None,
        max_photos: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(root, **kwargs)
        self.split_file, self.extra_captions, self.max_photos = split_file, extra_captions or [], max_photos
        self.folder = OpenImagesFolder(self.locate(open_images), self.store) if open_images else None

    def fetch(self) -> None:
        download_coco(self.root, ["train2014", "val2014"], self.mirror, photos=self.needs_photos("train"))
        if not self.locate(self.split_file).exists():
            download_archives(self.root, {"dataset_coco.json": mirrored(_SPLIT_ARCHIVE, self.mirror)})
        if self.folder and "uncaptioned" in self.splits_to_fetch():
            self.folder.download("train", self.max_photos if self.needs_photos("uncaptioned") else 0, self.mirror)

    @cached_property
    def _splits(self) -> dict[str, list[KarpathyPhoto]]:
        return read_karpathy(self.locate(self.split_file))

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        files = sorted(self.root.glob("annotations/instances_*2014.json"))
        labels: dict[str, list[str]] = {}
        for path in files:
            labels |= read_instances(path).labels
        return labels

    def read(self, split: Split) -> Records:
        if split == "uncaptioned":
            return self.folder.records("train", self.max_photos, self.needs_photos(split)) if self.folder else Records()
        photos = self._splits[split]
        folder = self.root / "images" if photos and (self.root / "images" / photos[0].file).exists() else self.root
        records = Records.of(
            Record(p.id, str(folder / p.file), p.captions, self._labels.get(id_key(p.id))) for p in photos
        )
        extra = self.extra_captions if split == "train" else []
        return sum((read_img2dataset(self.locate(name), self.store) for name in extra), records)
