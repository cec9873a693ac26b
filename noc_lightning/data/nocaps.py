"""nocaps (Agrawal et al., 2019): trained on COCO's captions and Open Images' labels, judged by domain."""

from collections.abc import Mapping
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import Any, Literal

from noc_lightning.core import FormatError, cache_folder, say
from noc_lightning.data.coco import coco_records, download_coco, photo_record
from noc_lightning.data.formats.coco import CocoPhoto, read_captions
from noc_lightning.data.formats.detections import AnyDetections, open_detections
from noc_lightning.data.formats.img2dataset import read_img2dataset
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.open_images_folder import OpenImagesFolder, warn_if_only_coco
from noc_lightning.data.records import Records, Split
from noc_lightning.files.download import download_files, download_photos, mirrored
from noc_lightning.text.catalog import COCO_CLASSES

_FILES = {
    "val": "https://nocaps.s3.amazonaws.com/nocaps_val_4500_captions.json",
    "test": "https://s3.amazonaws.com/nocaps/nocaps_test_image_info.json",
}
_SUBSETS = {"val": "validation", "test": "test"}
_FROM_COCO = {"train": "train", "dev": "val"}
_TYPICAL_PHOTO_BYTES = 300_000


class NocapsDataModule(CaptionDataModule):
    """nocaps, with COCO and Open Images for training.

    `root` holds `nocaps_val*captions.json`, perhaps `nocaps_test*.json`, and photos in `val/` and `test/` or `images/`.

    nocaps' test references are not public, so `test` scores the val photos, and `predict` writes the submission for
    the test photos (for the val photos with `predict_on: val`, or where the folder has no test file).

    Args:
        coco: COCO 2017's folder, or one with `annotations/captions_train.json`.
        open_images: Open Images' folder. Its validation boxes, where present, are the val photos' true labels.
        extra_captions: Folders of img2dataset output, such as Conceptual Captions (the "XD" setting).
        max_photos: Use, and download, only this many Open Images training photos.
        coco_detections: Ready detections for the captioned photos alone. COCO's ids overlap nocaps', so one file in
            COCO's results format cannot serve both.
        validate_on: With `coco`, `fit` and `validate` use COCO's val photos. The best checkpoint is then not chosen on
            the photos that `test` scores.
    """

    home = "nocaps"

    def __init__(
        self,
        root: str | Path | None = None,
        coco: str | Path | None = None,
        open_images: str | Path | None = None,
        extra_captions: list[str] | None = None,
        max_photos: int | None = None,
        coco_detections: str | Path | None = None,
        validate_on: Literal["nocaps", "coco"] = "nocaps",
        **kwargs: Any,
    ) -> None:
        super().__init__(root, **kwargs)
        self.coco = self.locate(coco) if coco else cache_folder() / "data" / "coco"
        folder = self.locate(open_images) if open_images else cache_folder() / "data" / "open-images"
        self.folder = OpenImagesFolder(folder, self.store)
        self.extra_captions, self.max_photos = extra_captions or [], max_photos
        self.coco_detections = coco_detections
        self.validation_split = "dev" if validate_on == "coco" else "val"

    @cached_property
    def _given_for_coco(self) -> AnyDetections | None:
        if self.coco_detections is None:
            return self.given
        return open_detections(self.locate(self.coco_detections), COCO_CLASSES, self.store)

    def given_for(self, split: Split) -> AnyDetections | None:
        return self._given_for_coco if split in _FROM_COCO else self.given

    @cached_property
    def classes(self) -> Mapping[Any, str]:
        return {**COCO_CLASSES, **self.folder.classes}

    @property
    def ancestors(self) -> dict[str, list[str]]:
        return self.folder.ancestors

    def splits(self, stage: str) -> list[Split]:
        if stage == "predict" and self.predict_on == "test" and self._file("test") is None and not self.download:
            say(f"{self.root} has no nocaps_test*.json: predicting on the val photos.")
            self.predict_on = "val"
        return ["val"] if stage == "test" else super().splits(stage)

    def fetch(self) -> None:
        splits = self.splits_to_fetch()
        if "dev" in splits:  # nothing else would make `root`
            self._fetch_listing("val")
        # A stage without captioned photos still learns its words from their captions.
        for split in ["train"] * ("uncaptioned" in splits and "train" not in splits) + splits:
            with_photos = split in splits and self.needs_photos(split)
            if split in _FROM_COCO:
                if self._coco_set(split).endswith("2017"):
                    download_coco(self.coco, [self._coco_set(split)], self.mirror, with_photos)
            elif split == "uncaptioned":
                self.folder.download("train", self.max_photos if with_photos else 0, self.mirror)
            else:
                self._fetch_nocaps(split)

    def _fetch_listing(self, split: str) -> None:
        if self._file(split) is None:
            download_files({self.root / _FILES[split].rpartition("/")[2]: mirrored(_FILES[split], self.mirror)})

    def _fetch_nocaps(self, split: str) -> None:
        self._fetch_listing(split)
        if split == "val":
            self.folder.download("validation", 0, self.mirror)
        if not self.region_features:
            listed = [
                photo for photo in self._photos_of(split) if photo.file_name and str(photo.url).startswith("http")
            ]
            urls = {
                self._photo_folder(split) / Path(str(p.file_name)).name: mirrored(str(p.url), self.mirror)
                for p in listed
            }
            download_photos(urls, _TYPICAL_PHOTO_BYTES)

    def read(self, split: Split) -> Records:
        if split in _FROM_COCO:
            folders = self.extra_captions if split == "train" else []
            extra = (read_img2dataset(self.locate(folder), self.store) for folder in folders)
            if not (self.coco / "annotations").is_dir():
                raise FormatError(
                    self.coco, "is no COCO folder: it has no annotations/. Check --data.coco, or download it."
                )
            return sum(extra, Records.of(coco_records(self.coco, self._coco_set(split))))
        if split == "uncaptioned":
            return self.folder.records("train", self.max_photos, self.needs_photos(split))
        photos = self._photos_of(split)
        ids = [photo.open_images_id or "" for photo in photos]
        labels = self.folder.labels_of(_SUBSETS[split], ids) if photos else {}
        folder, source = self._photo_folder(split), self._file(split) or self.root
        return Records.of(
            photo_record(photo, folder, source, labels.get(photo.open_images_id or "")) for photo in photos
        )

    def check(self, stage: str) -> None:
        warn_if_only_coco(self.detected_classes)

    def _coco_set(self, split: str) -> str:
        has_own_splits = (self.coco / "annotations" / "captions_train.json").exists()
        return _FROM_COCO[split] + ("" if has_own_splits else "2017")

    def _file(self, split: str) -> Path | None:
        patterns = [f"nocaps_{split}*{ending}.json" for ending in ("captions", "references", "image_info")]
        places = product(patterns, (self.root, self.root / "annotations"))
        return next(chain.from_iterable(place.glob(pattern) for pattern, place in places), None)

    def _photos_of(self, split: str) -> list[CocoPhoto]:
        if (path := self._file(split)) is None and split == "val":
            raise FormatError(self.root, "has no nocaps_val*captions.json. Check --data.root, or download it.")
        return list(read_captions(path).values()) if path else []

    def _photo_folder(self, split: str) -> Path:
        places = (self.root / split, self.root / "images" / split, self.root / "images")
        return next((place for place in places if place.is_dir()), places[0])
