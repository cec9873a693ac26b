"""Which photo belongs to which split: held-out COCO's two published forms, and Karpathy's."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from noc_lightning.core import FormatError
from noc_lightning.files import fields
from noc_lightning.files.fields import id_key
from noc_lightning.files.text import read_json, read_lines

# In split_noc_coco.json, `val` and `test` are only the photos with a novel object.
_WHOLE_SETS = {"train": "train", "val": "val_train", "test": "test_train"}
_DCC_ENDINGS = {"train": "no_caption_rm_eightCluster_train.txt", "val": "val_val.txt", "test": "val_test.txt"}


def read_held_out_split(path: Path) -> dict[str, set[str]]:
    """Ids by split, from `split_noc_coco.json`, one of DCC's lists, or a folder of them. A split may be absent.

    A single list is the test half, unless it has the name of DCC's list of the val half.
    """
    if path.is_dir():
        found = {split: next(path.glob(f"[!.]*{ending}"), None) for split, ending in _DCC_ENDINGS.items()}
        if not (found["val"] or found["test"]):
            raise FormatError(path, "holds neither coco2014_cocoid.val_val.txt nor coco2014_cocoid.val_test.txt.")
        return {split: _read_ids(file) for split, file in found.items() if file}
    if path.suffix.lower() != ".json":
        return {"val" if path.name.endswith(_DCC_ENDINGS["val"]) else "test": _read_ids(path)}
    content = read_json(path)
    ids = {split: fields.get(content, key, path, "the split file") for split, key in _WHOLE_SETS.items()}
    if not all(isinstance(listed, dict | list) for listed in ids.values()):
        raise FormatError(path, "each split must be a list of ids, or a mapping from ids.")
    return {split: set(map(id_key, listed)) for split, listed in ids.items()}


def _read_ids(path: Path) -> set[str]:
    ids = set()
    for line, text in read_lines(path):
        if not re.fullmatch(r"[0-9]+", text):
            raise FormatError(path, f"expected one photo id, found {text[:40]!r}.", line)
        ids.add(id_key(text))
    if not ids:
        raise FormatError(path, "lists no ids.")
    return ids


class KarpathyPhoto(NamedTuple):
    id: int | str
    file: str
    captions: list[str]


def read_karpathy(path: Path) -> dict[str, list[KarpathyPhoto]]:
    """`dataset_coco.json`. Its `restval` photos are for training, and `cocoid` is the id, not `imgid`."""
    splits = defaultdict(list)
    for row in fields.listed(fields.get(read_json(path), "images", path, "the file"), path, "'images'"):
        photo_id = fields.photo_id(fields.get(row, "cocoid", path, "an image"), path)
        where = f"photo {photo_id}"
        sentences = fields.listed(fields.get(row, "sentences", path, where), path, "'sentences'")
        captions = [fields.caption(fields.get(sentence, "raw", path, where), path, where) for sentence in sentences]
        file = f"{fields.get(row, 'filepath', path, where)}/{fields.get(row, 'filename', path, where)}"
        split = fields.split(fields.get(row, "split", path, where), path)
        splits[split].append(KarpathyPhoto(photo_id, file, captions))
    return splits
