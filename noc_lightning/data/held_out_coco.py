"""Held-out COCO (Hendricks et al., 2016): some objects appear in no training caption."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from noc_lightning.core import FormatError, InputError, a_few, say
from noc_lightning.data.coco import coco_records, download_coco
from noc_lightning.data.formats.coco import read_instances
from noc_lightning.data.formats.splits import read_held_out_split
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import Record, Records, Split
from noc_lightning.files.fields import id_key
from noc_lightning.names.object_name import ObjectName
from noc_lightning.text.catalog import COCO_CLASSES, HELD_OUT_COCO
from noc_lightning.text.inflections import head_words, inflections
from noc_lightning.text.word_rules import LeakCheck

_SETS = {"trainval2014": ("train2014", "val2014"), "val2017": ("val2017",)}


class HeldOutCOCODataModule(CaptionDataModule):
    """COCO without the training photos whose captions mention a held-out object.

    `root` is an official COCO folder, or holds `images/` and `annotations/captions_{train,val,test}.json`, with
    `instances_{train,val,test,uncaptioned}.json` beside them if there are true labels.

    Args:
        held_out: The objects; by default the benchmark's eight.
        edition: The official files to use. `val2017` is 1 GB, and is cut 70/10/20 into train, val and test.
        split_file: `split_noc_coco.json`, one of DCC's lists, or a folder of them.
    """

    home = "coco"

    def __init__(
        self,
        root: str | Path | None = None,
        held_out: list[str] | None = None,
        edition: Literal["trainval2014", "val2017"] = "trainval2014",
        split_file: str | Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(root, **kwargs)
        names = HELD_OUT_COCO if held_out is None else held_out
        self.novel_objects = [ObjectName(name).name.strip().lower() for name in names]
        self.edition, self.split_file = edition, split_file

    @property
    def _has_own_splits(self) -> bool:
        return any(
            (self.root / "annotations" / f"captions_{split}.json").exists() for split in ("train", "val", "test")
        )

    def fetch(self) -> None:
        if not self._has_own_splits:
            download_coco(self.root, _SETS[self.edition], self.mirror)

    @cached_property
    def classes(self) -> Mapping[int, str]:
        instances = sorted(self.root.glob("annotations/instances_*.json"), key=lambda path: path.stat().st_size)
        return (instances and self._has_own_splits and read_instances(instances[0]).classes) or COCO_CLASSES

    def check(self, stage: str) -> None:
        known: set[str] = set()
        for name in self.detected_classes:
            known.update(head_words(name), map(" ".join, inflections(name)))
        if unknown := [name for name in self.novel_objects if name not in known]:
            raise InputError(
                f"The detector does not know {', '.join(unknown)}, so no caption could name it. Its classes are "
                f"{a_few(self.detected_classes, 8)}. Change --data.held_out or the detector."
            )

    def read(self, split: Split) -> Records:
        if split == "train":
            return Records.of(self._training[0])
        if split != "uncaptioned":
            return Records.of(self._listed(split))
        if (self.root / "annotations" / "instances_uncaptioned.json").exists():
            return Records.of(coco_records(self.root, split))
        return Records.of(replace(record, captions=()) for record in self._training[1])

    @cached_property
    def _training(self) -> tuple[list[Record], list[Record]]:
        """The training photos that are kept, and those that are dropped."""
        records, leaks = self._listed("train"), LeakCheck(self.novel_objects)
        published = self._published.get("train")
        listed = [published is None or id_key(record.id) in published for record in records]
        keep = [is_listed and not any(map(leaks, r.captions)) for r, is_listed in zip(records, listed, strict=True)]
        beyond = f", {sum(listed) - sum(keep):,} of them beyond the published split" if published else ""
        dropped = len(keep) - sum(keep)
        say(f"Dropped {dropped:,} of {len(keep):,} training photos for a held-out object in a caption{beyond}.")
        pairs = list(zip(records, keep, strict=True))
        return [record for record, kept in pairs if kept], [record for record, kept in pairs if not kept]

    @cached_property
    def _published(self) -> dict[str, set[str]]:
        if self.split_file is None:
            return {}
        if self._has_own_splits or self.edition != "trainval2014":
            raise FormatError(
                self.split_file, f"is for COCO 2014, and {self.root} is split otherwise. Leave out split_file."
            )
        return read_held_out_split(self.locate(self.split_file))

    def _listed(self, split: str) -> list[Record]:
        if self._has_own_splits:
            return coco_records(self.root, split)
        sets = _SETS[self.edition]
        if not (self.root / "annotations" / f"captions_{sets[-1]}.json").exists():
            raise InputError(
                f"{self.root} holds neither annotations/captions_{sets[-1]}.json (official COCO) nor "
                "annotations/captions_train.json (a folder with its own splits). Check --data.root and --data.edition, "
                "or fetch COCO with --data.download true."
            )
        if split == "train" and self.edition == "trainval2014":
            return coco_records(self.root, "train2014")
        return self._cut[split]

    @cached_property
    def _cut(self) -> dict[str, list[Record]]:
        """The official validation set, cut into splits."""
        records, published = coco_records(self.root, _SETS[self.edition][-1]), self._published
        cut: dict[str, list[Record]] = {"train": [], "val": [], "test": []}
        if not published:
            say("No split file: photos are split by a fixed rule, so scores are not comparable with published ones.")
            tenths = ["val", "test"] * 5 if self.edition == "trainval2014" else ["train"] * 7 + ["val"] + ["test"] * 2
            for record in records:
                cut[tenths[zlib.crc32(id_key(record.id).encode()) % 10]].append(record)
            return cut
        everything = {id_key(record.id) for record in records}
        for split, other in (("val", "test"), ("test", "val")):
            ids = published.get(split) or everything - published[other]
            if absent := ids - everything:
                raise FormatError(
                    self.split_file, f"{len(absent):,} of its {split} ids are not in val2014: {a_few(sorted(absent))}"
                )
            cut[split] = [record for record in records if id_key(record.id) in ids]
        return cut
