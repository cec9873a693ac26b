"""Conceptual Captions as people keep it: img2dataset's photo beside a `.txt`, in folders or in tar shards."""

import os
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from noc_lightning.core import FormatError, first_line, slow_work
from noc_lightning.data.formats.kohya import captions_beside
from noc_lightning.data.indexes import index_path, kept_table
from noc_lightning.data.records import Record, Records
from noc_lightning.data.store import file_stamp
from noc_lightning.files import fields
from noc_lightning.files.text import decode
from noc_lightning.photos.folders import find_photos, is_photo_name


def read_img2dataset(folder: Path, store: Path) -> Records:
    """A shard's listing is kept in the store, since it takes a pass over the whole shard."""
    if not folder.is_dir():
        raise FormatError(folder, "no such folder.")

    def name_of(path: Path) -> str:
        return f"{folder.name}/{path.relative_to(folder).as_posix()}"

    def listing(shard: Path) -> pa.Table:
        depends_on = file_stamp(shard), os.fsencode(shard), os.fsencode(name_of(shard))
        kept = index_path(store, "shards", *depends_on)
        return kept_table(kept, lambda: Records.of(_read_shard(shard, name_of(shard))).table)

    photos, shards = find_photos(folder), sorted(folder.rglob("[!.]*.tar"))
    loose = slow_work(photos, len(photos), f"Reading the captions in {folder.name}", "photo")
    tables = [Records.of(Record(name_of(photo), str(photo), captions_beside(photo)) for photo in loose).table]
    tables += map(listing, slow_work(shards, len(shards), f"Indexing the shards in {folder.name}", "shard"))
    return Records(pa.concat_tables(tables))


def _read_shard(shard: Path, name: str) -> Iterator[Record]:
    photos, captions = {}, defaultdict(list)
    try:
        with tarfile.open(shard, "r:") as members:
            for member in filter(tarfile.TarInfo.isfile, members):
                stem, suffix = os.path.splitext(member.name)
                is_caption = suffix.lower() == ".txt" and not os.path.basename(stem).startswith(".")
                if is_photo_name(os.path.basename(member.name)):
                    photos[stem] = (member.offset_data, member.size)
                elif is_caption and (file := members.extractfile(member)):
                    captions[stem].append(fields.caption(decode(file.read(1 << 20), "utf-8"), shard, member.name))
    except tarfile.TarError as error:
        raise FormatError(shard, f"is no whole, uncompressed tar file ({first_line(error)}).") from error
    for stem, span in photos.items():
        yield Record(f"{name}/{stem}", str(shard), list(filter(None, captions[stem])), span=span)
