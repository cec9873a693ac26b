"""Hugging Face's ImageFolder: a `metadata.*` table in any folder, and folders that are named after their split."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from noc_lightning.files.fields import SPLITS

_NAMES = tuple(f"metadata.{ending}" for ending in ("csv", "tsv", "jsonl", "json", "parquet"))


def tables_below(root: Path, photos: Iterable[Path]) -> list[Path]:
    """Those in the folders between `root` and its photos."""
    folders = {folder for parent in {photo.parent for photo in photos} for folder in (parent, *parent.parents)}
    below = sorted(folder for folder in folders if root in folder.parents)
    return [folder / name for folder in below for name in _NAMES if (folder / name).is_file()]


def split_of(photo: str) -> str | None:
    """By the first folder in its path under the root that is called train, validation, test_set or the like."""
    for folder in PurePosixPath(photo).parent.parts:
        if (word := re.sub(r"[-_ ]?(set|data|images|\d+)$", "", folder.lower())) in SPLITS:
            return SPLITS[word]
    return None
