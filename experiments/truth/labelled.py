"""The model-labelled captions of nocaps' photos. README.md says how they were labelled."""

import csv
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from noc_lightning import NocapsDataModule, Record

DATA = Path(os.environ.get("NOC_SHARED", Path(__file__).resolve().parents[3] / "shared"))


def photos_of(split: str, data: Path) -> list[Record]:
    """In the order of their ids, the photos go to the val half and the test half in turn."""
    records = sorted(NocapsDataModule(data / "nocaps-sample").records("val"), key=lambda record: record.id)
    return records[split == "test" :: 2]


def read_labels(split: str) -> dict[str, dict[str, bool]]:
    """By a photo's file name and then by caption: whether it is true."""
    labels = defaultdict(dict)
    with Path(__file__).with_name(f"{split}.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            labels[row["file"]][row["caption"]] = row["true"] == "yes"
    return labels


def area_under_roc(scores: Sequence[float], truth: Sequence[bool]) -> float:
    """The chance that a true caption scores above a false one."""
    scores, truth = np.array(scores), np.array(truth)
    return mannwhitneyu(scores[truth], scores[~truth]).statistic / (truth.sum() * (~truth).sum())
