"""The DataModule that all others extend. It knows no model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from noc_lightning.core import InputError, cache_folder, say
from noc_lightning.core.parts import Part
from noc_lightning.core.ranks import gather
from noc_lightning.data.batch import Batch
from noc_lightning.data.extraction import Work, detection_work, region_work, token_work, vector_of, vector_work
from noc_lightning.data.features import Extraction, PhotoNeeds
from noc_lightning.data.formats.detections import AnyDetections, open_detections
from noc_lightning.data.formats.region_features import RegionFiles
from noc_lightning.data.loading import Batching
from noc_lightning.data.records import TRAINING, Records, Split, note_long_captions
from noc_lightning.data.sources import Photos
from noc_lightning.data.vision import VisionPipeline
from noc_lightning.networks.detectors import Detector, FasterRCNNDetector
from noc_lightning.networks.devices import usable_device
from noc_lightning.networks.encoders import Encoder, VGG16Encoder
from noc_lightning.text.catalog import COCO_CLASSES, open_images_ancestors
from noc_lightning.text.word_rules import WordRule


class CaptionDataModule(LightningDataModule, Part):
    """Photos and captions as batches of features. A subclass writes `read`, and perhaps `fetch` and `classes`.

    Args:
        root: The data's folder; by default one in the user's cache. Other files may be named relative to it.
        download: Fetch missing files. `auto` does so only when no root is given.
        mirror: A server to download from in place of the official ones, with the same paths.
        encoder: By default VGG16's fc7.
        detector: By default Faster R-CNN. The checkpoint keeps it for new photos, even when `detections` is given.
        detections: Ready detections: COCO results, a folder of YOLO labels, a label TSV, or a table of file and names.
        regions: Encode each box as a `crop` (the CRN paper), or pool it from one feature map (`roi`, faster).
        max_detections: The most boxes kept for a photo.
        min_score: The least score of a kept box.
        region_features: Oscar, VinVL or bottom-up files, read in place of the encoder.
        store: The feature store's folder; by default one in the user's cache.
        use_store: With false, the frozen networks run on the photos in the training loop.
        batch_size: Captioned photos in a batch, on each device.
        uncaptioned_batch_size: Uncaptioned photos in a training batch, on each device.
        eval_batch_size: Photos in a batch for validation, test and prediction.
        extract_batch_size: Photos in a batch when the store is filled.
        captions_per_photo: Captions that a training photo brings to an epoch; by default all.
        num_workers: Loader processes.
        max_unreadable: The share of training photos that may be skipped as unreadable.
        f1_rule: The word lists for novel-object F1.
        predict_on: The split that `predict` captions.
        subset: Use only this many evenly spaced photos of some splits, as in `{train: 500, val: 50}`.
    """

    home = "data"
    """The name of its default folder."""
    novel_objects: list[str] = []  # noqa: RUF012
    """The objects whose F1 is reported."""
    validation_split: Split = "val"
    """The photos that `fit` validates on, and so chooses its best checkpoint by."""
    subset: dict[str, int] | None = None

    def __init__(
        self,
        root: str | Path | None = None,
        download: bool | Literal["auto"] = False,
        mirror: str | None = None,
        encoder: Encoder | None = None,
        detector: Detector | None = None,
        detections: str | Path | None = None,
        regions: Literal["crop", "roi"] = "crop",
        max_detections: int = 20,
        min_score: float = 0.3,
        region_features: list[str] | None = None,
        store: str | Path | None = None,
        use_store: bool = True,
        batch_size: int = 32,
        uncaptioned_batch_size: int = 0,
        eval_batch_size: int = 32,
        extract_batch_size: int = 32,
        captions_per_photo: int | None = None,
        num_workers: int = 0,
        max_unreadable: float = 0.05,
        f1_rule: WordRule = "inclusive",
        predict_on: Split = "test",
        subset: dict[str, int] | None = None,
    ) -> None:
        super().__init__()
        if min(batch_size, uncaptioned_batch_size) < 0 or not batch_size + uncaptioned_batch_size:
            raise InputError("batch_size and uncaptioned_batch_size must be 0 or more, and not both 0.")
        sizes = [eval_batch_size, extract_batch_size, max_detections, captions_per_photo]
        if any(size is not None and size < 1 for size in sizes):
            raise InputError(
                "eval_batch_size, extract_batch_size, max_detections and captions_per_photo must be 1 or more."
            )
        if any(split not in get_args(Split) or count < 1 for split, count in (subset or {}).items()):
            raise InputError(f"subset must give 1 or more photos for some of {', '.join(get_args(Split))}.")
        self.root = Path(root).expanduser() if root else cache_folder() / "data" / self.home
        self.download, self.mirror = (root is None if download == "auto" else download), mirror
        encoder, detector = encoder or VGG16Encoder(), detector or FasterRCNNDetector()
        self.vision = VisionPipeline(encoder, detector, regions, max_detections, min_score)
        self.detections, self.region_features = detections, region_features
        self.store, self.use_store = Path(store).expanduser() if store else cache_folder() / "store", use_store
        self.batch_sizes = {"train": batch_size, "uncaptioned": uncaptioned_batch_size}
        self.eval_batch_size, self.extract_batch_size = eval_batch_size, extract_batch_size
        self.captions_per_photo, self.num_workers, self.max_unreadable = captions_per_photo, num_workers, max_unreadable
        self.f1_rule, self.predict_on, self.subset = f1_rule, predict_on, subset
        self.seed: int | None = None
        self.needs = PhotoNeeds()
        self._records: dict[Split, Records] = {}
        self._photos: dict[tuple[Split, str], Photos] = {}

    def read(self, split: Split) -> Records:
        """The split's photos; none where the data has no such split."""
        raise NotImplementedError

    def fetch(self) -> None:
        """Download the files that are missing."""

    @property
    def classes(self) -> Mapping[Any, str]:
        """The names of the true labels, by the ids that a detections file uses."""
        return COCO_CLASSES

    @property
    def ancestors(self) -> dict[str, list[str]]:
        """For each class, the more general classes that it belongs to."""
        return open_images_ancestors()

    def check(self, stage: str) -> None:
        """Refuse or warn about settings that do not fit the data, before any long work."""

    def locate(self, name: str | Path) -> Path:
        """A file as it is named, or else under `root`."""
        path = Path(name).expanduser()
        return self.root / path if not path.exists() and (self.root / path).exists() else path

    def records(self, split: Split) -> Records:
        if split not in self._records:
            records = self.read(split)
            self._records[split] = records.with_captions() if split == "train" else records
            if without := len(records) - len(self._records[split]):
                say(f"Left out {without:,} training photos that have no caption.")
            self._records[split] = self._records[split].at_most((self.subset or {}).get(split))
        return self._records[split]

    def note_long_captions(self, limit: int, length: Callable[[str], int]) -> None:
        """Say how many training captions a model will cut."""
        note_long_captions(self.records("train"), limit, length)

    def idle_settings(self) -> dict[str, str]:
        idle = {}
        if not self.download:
            idle["mirror"] = "nothing is downloaded"
        if not self.use_store:
            idle["num_workers"] = "without the store, the frozen networks run in the main process"
        if self.region_features:
            idle["regions"] = "the regions come from data.region_features"
        if not self.batch_sizes["train"]:
            idle["captions_per_photo"] = "the batches hold no captioned photos"
        return idle

    def splits(self, stage: str) -> list[Split]:
        """What a stage reads. Validation comes first, as a bad photo there stops the run."""
        if stage == "fit":
            return [self.validation_split, *(split for split in TRAINING if self.batch_sizes[split])]
        return [self.predict_on if stage == "predict" else self.validation_split if stage == "validate" else "test"]

    def provide(self, needs: PhotoNeeds) -> None:
        """From now on, batches hold what a module has declared."""
        self.needs = needs

    def needs_photos(self, split: Split) -> bool:
        """Region files take the photos' place, unless the module also wants a model such as CLIP to see them."""
        return not self.region_features or (split in self.needs.splits and bool(self.needs.models))

    def splits_to_fetch(self) -> list[Split]:
        """Those of the trainer's present stage; outside one, all that training and testing read."""
        stage = self.trainer.state.fn if self.trainer else None
        return self.splits(stage) if stage else list(dict.fromkeys([*self.splits("fit"), *self.splits("test")]))

    @cached_property
    def given(self) -> AnyDetections | None:
        return (
            None if self.detections is None else open_detections(self.locate(self.detections), self.classes, self.store)
        )

    def given_for(self, split: Split) -> AnyDetections | None:
        """The split's ready detections. Without any, the detector runs."""
        return self.given

    @cached_property
    def region_files(self) -> RegionFiles | None:
        if not self.region_features:
            return None
        paths = [self.locate(name) for name in self.region_features]
        return RegionFiles(paths, self.store, self.given, self.vision.max_detections, self.vision.min_score)

    @cached_property
    def detected_classes(self) -> list[str]:
        """The names that detections can have."""
        source = self.given or self.region_files or self.vision.detector
        return source.class_names

    @property
    def feature_width(self) -> int:
        return (self.region_files or self.vision.encoder).width

    def prepare_data(self) -> None:
        if self.download:
            self.fetch()

    def setup(self, stage: str) -> None:
        """Read and check the annotations. Features wait until a loader is asked for."""
        if not self.root.is_dir():
            raise InputError(
                f"{self.root}: no such folder. Check --data.root, or fetch the data with --data.download true."
            )
        for split in self.splits(stage):
            records = self.records(split)
            if not len(records) and not (stage == "fit" and split == self.validation_split):
                size = {"train": "batch_size", "uncaptioned": "uncaptioned_batch_size"}.get(split)
                advice = f"Check the layout, or set {size} to 0" if size else "Check the folder's layout"
                raise InputError(f"{self.root} has no {split} photos for {type(self).__name__}. {advice}.")
            if source := self.region_files or self.given_for(split):
                source.check_covers(records, split)
            if self.region_features and self.needs_photos(split) and not Path(records[0].path).exists():
                raise InputError(
                    f"{records[0].path}: no such photo. Beside data.region_features, model.association still looks at "
                    "the training photos. Fetch them with --data.download true, or use VifidelAssociation."
                )
        self.check(stage)
        first_seed = gather(torch.initial_seed())[0]  # the ranks meet here, however long one of them has indexed
        self.seed = first_seed if self.seed is None else self.seed

    def photos(self, split: Split, training: bool = False) -> Photos:
        """The split with its features, which are extracted now where they are missing."""
        works = self._works(split, self.needs)
        key = (split, repr([training, {name: work.settings for name, work in works.items()}]))
        if key not in self._photos:
            extraction = self.group(Extraction)
            self._photos[key] = extraction.join(self.records(split), split, works, self.region_files, training)
        return self._photos[key]

    def _works(self, split: Split, wanted: PhotoNeeds) -> dict[str, Work]:
        device, works = self.trainer.strategy.root_device if self.trainer else usable_device(), {}
        if wanted.tower:
            works["tokens"] = token_work(wanted.tower.to(device))
            if split in wanted.detected:
                works["detections"] = detection_work(self.vision.to(device), self.given_for(split))
        elif not self.region_files:
            works["regions"] = region_work(self.vision.to(device), self.given_for(split))
        models = wanted.models if split in wanted.splits else {}
        for name, model in models.items():
            is_encoded = "regions" in works and self.vision.encoder.is_image_tower_of(model)
            works[name] = replace(works["regions"], read=vector_of) if is_encoded else vector_work(model.to(device))
        return works

    def train_dataloader(self) -> DataLoader[Batch]:
        if self.trainer and self.trainer.enable_validation and len(self.records(self.validation_split)):
            self.photos(self.validation_split)
        sizes = {split: self.batch_sizes[split] for split in TRAINING if self.batch_sizes[split]}
        parts = [self.photos(split, training=True) for split in sizes]
        return self.group(Batching).train_loader(parts, list(sizes.values()), self.seed or 0)

    def val_dataloader(self) -> DataLoader[Batch] | list[DataLoader[Batch]]:
        return self.eval_loader(self.validation_split) if len(self.records(self.validation_split)) else []

    def test_dataloader(self) -> DataLoader[Batch]:
        return self.eval_loader(self.splits("test")[0])

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self.eval_loader(self.splits("predict")[0])

    def eval_loader(self, split: Split, training: bool = False) -> DataLoader[Batch]:
        """The split in its order. For `training`, unreadable photos are skipped."""
        return self.group(Batching).eval_loader(self.photos(split, training))

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.seed}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seed = state_dict["seed"]
