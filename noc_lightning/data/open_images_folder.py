"""A folder of Open Images files, indexed once."""

import os
from collections.abc import Collection
from functools import cached_property
from itertools import chain, product
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from noc_lightning.core import FormatError, say, warn
from noc_lightning.data.formats.open_images import read_class_names, read_labels, read_parents, read_rotations
from noc_lightning.data.indexes import kept_table
from noc_lightning.data.records import Records
from noc_lightning.data.store import STORE_VERSION, digest, file_stamp
from noc_lightning.files.download import download_files, download_photos, mirrored
from noc_lightning.photos.folders import is_photo_name
from noc_lightning.text.catalog import COCO_CLASSES, ancestors_by_name, open_images_ancestors, open_images_classes

_ANNOTATIONS = "https://storage.googleapis.com/openimages/2018_04"
_PHOTOS = "https://open-images-dataset.s3.amazonaws.com"
_TYPICAL_PHOTO_BYTES = 300_000


class OpenImagesFolder:
    """Files are found by the names that V4 to V7 give them, in `root` or `root/annotations`.

    Photos lie in `root/<subset>/` or `root/images/<subset>/`. The subsets are train, validation and test.
    """

    def __init__(self, root: Path, store: Path) -> None:
        self.root, self.store = root, store

    def _find(self, *patterns: str) -> Path | None:
        places = (self.root, self.root / "annotations")
        found = chain.from_iterable(
            sorted(place.glob(pattern), reverse=True) for pattern, place in product(patterns, places)
        )
        return next((path for path in found if not path.name.startswith(".")), None)

    def _label_files(self, subset: str) -> list[Path]:
        found = (
            self._find(*(f"*{name}-annotations-bbox.csv" for name in _names_of(subset))),
            self._find(*(f"*{name}-annotations-human-imagelabels*.csv" for name in _names_of(subset))),
        )
        return [path for path in found if path]

    @cached_property
    def classes(self) -> dict[str, str]:
        path = self._find("*class-descriptions-boxable.csv")
        return read_class_names(path) if path else open_images_classes()

    @cached_property
    def ancestors(self) -> dict[str, list[str]]:
        path = self._find("bbox_labels_600_hierarchy.json")
        return ancestors_by_name(read_parents(path), self.classes) if path else open_images_ancestors()

    def index(self, subset: str) -> pa.Table | None:
        """Ids in sorted order, labels and rotations; memory-mapped from the store after the first time."""
        if not (files := self._label_files(subset)):
            return None
        rotations = self._find(f"*{subset}-images*with-rotation.csv")
        name = digest(*(file_stamp(path) for path in [*files, rotations] if path), repr(self.classes).encode())

        def read() -> pa.Table:
            say(f"Indexing {', '.join(path.name for path in files)}")
            ids, labels = read_labels(files, self.classes)
            turns = read_rotations(rotations, ids) if rotations else pa.repeat(pa.scalar(0, pa.int16()), len(ids))
            return pa.table({"id": ids, "labels": labels, "rotation": turns})

        return kept_table(self.store / f"v{STORE_VERSION}" / "open-images" / f"{subset}-{name.decode()}", read)

    def _photo_folder(self, subset: str) -> Path:
        nested = self.root / "images" / subset
        return nested if nested.is_dir() else self.root / subset

    def records(self, subset: str, most: int | None, need_photos: bool) -> Records:
        """The labelled photos that are on disk, or all of them where features come from files."""
        folder, table = self._photo_folder(subset), self.index(subset)
        if table is None:
            if subset == "train" or folder.is_dir():
                raise FormatError(
                    self.root,
                    f"has no {subset}-annotations-bbox.csv and no image labels. Check the folder, or download them.",
                )
            return Records()
        names = pc.binary_join_element_wise(table["id"], ".jpg", "")
        if need_photos:
            on_disk = pa.array(filter(is_photo_name, os.listdir(folder) if folder.is_dir() else ()), pa.string())
            names = on_disk.take(pc.index_in(table["id"], pc.replace_substring_regex(on_disk, r"\.[^.]*$", "")))
            if names.null_count:
                if subset != "train" or most is None:
                    present = len(table) - names.null_count
                    say(f"{present:,} of the {len(table):,} labelled Open Images {subset} photos are in {folder}.")
                table, names = table.filter(names.is_valid()), names.drop_null()
        table, names = table.slice(0, most), names[:most]
        paths = pc.binary_join_element_wise(str(folder), names, os.sep)
        return Records.from_columns(id=table["id"], path=paths, labels=table["labels"], rotation=table["rotation"])

    def labels_of(self, subset: str, ids: Collection[str]) -> dict[str, list[str]]:
        if (table := self.index(subset)) is None:
            return {}
        chosen = table.filter(pc.is_in(table["id"], pa.array(list(ids), pa.string())))
        return dict(zip(chosen["id"].to_pylist(), chosen["labels"].to_pylist(), strict=True))

    def download(self, subset: str, most: int | None, mirror: str | None) -> None:
        """V4's annotation files where there are none, and the first `most` photos by id."""
        names = {
            "*class-descriptions-boxable.csv": "class-descriptions-boxable.csv",
            "*hierarchy.json": "bbox_labels_600_hierarchy.json",
        }
        if not self._label_files(subset):
            rotation = (
                "train-images-boxable-with-rotation.csv" if subset == "train" else f"{subset}-images-with-rotation.csv"
            )
            # The boxes come last: once they are there, the subset counts as present.
            names |= {name: f"{subset}/{name}" for name in (rotation, f"{subset}-annotations-bbox.csv")}
        missing = [name for pattern, name in names.items() if not self._find(pattern)]
        download_files(
            {self.root / name.rpartition("/")[2]: mirrored(f"{_ANNOTATIONS}/{name}", mirror) for name in missing}
        )
        if most != 0 and (table := self.index(subset)) is not None:
            folder, ids = self._photo_folder(subset), table["id"][:most].to_pylist()
            plain = [name for name in ids if name.isalnum()]
            urls = {folder / f"{name}.jpg": mirrored(f"{_PHOTOS}/{subset}/{name}.jpg", mirror) for name in plain}
            download_photos(urls, _TYPICAL_PHOTO_BYTES)


def _names_of(subset: str) -> list[str]:
    """V7 calls the validation set "val" in some of its files' names."""
    return [subset, "val"] if subset == "validation" else [subset]


def warn_if_only_coco(detected_classes: Collection[str]) -> None:
    if set(detected_classes) <= set(COCO_CLASSES.values()):
        warn(
            "The detections cover only COCO's 80 classes, so no tag can name Open Images' other objects. Give a label "
            "TSV as --data.detections, or use an Open Images detector or noc_lightning.OpenVocabularyDetector."
        )
