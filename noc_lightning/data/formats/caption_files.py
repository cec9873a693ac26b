"""Captions for a folder of photos: a table, JSON Lines, COCO JSON, or a `.txt` beside each photo."""

import os
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from noc_lightning.core.errors import FormatError, first_line
from noc_lightning.core.messages import a_few, warn
from noc_lightning.data.formats import coco, fields
from noc_lightning.data.formats.detections import FILE_TITLES
from noc_lightning.data.matching import PhotoIndex
from noc_lightning.data.records import Record
from noc_lightning.files.tables import read_table, simplify_title
from noc_lightning.files.text import decode, read_json, read_json_lines, read_lines, read_text
from noc_lightning.vision.photos import find_photos, is_photo_name

_COLUMNS = {
    "file": FILE_TITLES,
    "caption": ("caption", "captions", "text", "description", "sentence", "comment", "raw"),
    "split": ("split", "subset"),
}


class CaptionRow(NamedTuple):
    file: str
    captions: list[str]
    split: str | None = None
    id: int | str | None = None


def read_captions_of(photos: Sequence[str], source: Path) -> dict[str, list[str]]:
    """The photos' captions as they were typed, from a file, or from a folder with a `.txt` for each photo."""
    if source.is_dir():
        paths = sorted(source.rglob("[!.]*.txt"))
        rows = [
            CaptionRow(path.relative_to(source).with_suffix("").as_posix(), [read_text(path).strip()]) for path in paths
        ]
    else:
        rows = read_caption_file(source, as_typed=True)
    index, captions = PhotoIndex(photos), dict[str, list[str]]()
    for row in rows:
        if any(row.captions) and (photo := index.find(row.file, source)):
            captions.setdefault(photo, []).extend(row.captions)
    if not captions:
        raise FormatError(source, f"has a caption for none of the photos, which are {a_few(photos)}")
    if without := [photo for photo in photos if photo not in captions]:
        warn(f"Left out {len(without):,} photos that {source} has no caption for: {a_few(without)}")
    return {photo: captions[photo] for photo in photos if photo in captions}


def read_caption_file(path: Path, as_typed: bool = False) -> list[CaptionRow]:
    """One row a photo, in the file's order. Unless `as_typed`, each caption is put on one line with single spaces."""
    suffix = path.suffix.lower()
    rows: list[tuple[int | None, dict[str, Any]]]
    if suffix == ".json":
        content = read_json(path)
        if not isinstance(content, list):
            return [
                CaptionRow(p.file_name or str(p.id), list(filter(None, p.captions)), None, p.id)
                for p in coco.read_captions(path, as_typed).values()
            ]
        rows = [(None, _by_our_names(row, path, None)) for row in content]
    elif suffix in (".jsonl", ".ndjson"):
        rows = [(line, _by_our_names(row, path, line)) for line, row in read_json_lines(path)]
    else:
        rows = list(read_table(path, _COLUMNS, ["file", "caption"]))
    photos: dict[str, CaptionRow] = {}
    for line, row in rows:
        file = str(row["file"]).strip().replace("\\", "/").removeprefix("./")
        if not file:
            raise FormatError(path, "this row names no file.", line)
        split = fields.split(row["split"], path, line) if row["split"] else None
        photo = photos.setdefault(file, CaptionRow(file, [], split))
        if split and photo.split != split:
            raise FormatError(path, f"the rows of {file} give it different splits.", line)
        texts = row["caption"] if isinstance(row["caption"], list) else [row["caption"] or ""]
        photo.captions.extend(filter(None, (fields.caption(text, path, file, as_typed) for text in texts)))
    return list(photos.values())


def _by_our_names(row: Any, path: Path, line: int | None) -> dict[str, Any]:
    simple = {simplify_title(key): value for key, value in row.items()} if isinstance(row, dict) else {}
    found = {
        name: [simple[key] for key in map(simplify_title, titles) if key in simple] for name, titles in _COLUMNS.items()
    }
    if not (found["file"] and found["caption"]):
        raise FormatError(path, f'expected {{"file": ..., "caption": ...}}, found {str(row)[:60]}', line)
    return {name: values[0] if values else None for name, values in found.items()}


def captions_beside(photo: Path) -> list[str]:
    """The lines of the `.txt` of the photo's name."""
    path = next((path for path in map(photo.with_suffix, (".txt", ".TXT")) if path.is_file()), None)
    return [fields.caption(text, path, photo.name) for _, text in read_lines(path)] if path else []


def read_img2dataset(folder: Path) -> Iterator[Record]:
    """Conceptual Captions as people keep it: a photo beside a `.txt`, in folders or in tar shards."""
    if not folder.is_dir():
        raise FormatError(folder, "no such folder.")
    for photo in find_photos(folder):
        yield Record(f"{folder.name}/{photo.relative_to(folder).as_posix()}", str(photo), captions_beside(photo))
    for shard in sorted(folder.rglob("[!.]*.tar")):
        photos, captions = {}, defaultdict(list)
        try:
            with tarfile.open(shard, "r:") as members:
                for member in filter(tarfile.TarInfo.isfile, members):
                    stem, suffix = os.path.splitext(member.name)
                    if is_photo_name(os.path.basename(member.name)):
                        photos[stem] = (member.offset_data, member.size)
                    elif (
                        suffix.lower() == ".txt"
                        and not os.path.basename(stem).startswith(".")
                        and (file := members.extractfile(member))
                    ):
                        text = decode(file.read(1 << 20))
                        captions[stem].append(fields.caption(text, shard, member.name))
        except tarfile.TarError as error:
            raise FormatError(shard, f"is no whole, uncompressed tar file ({first_line(error)}).") from error
        for stem, span in photos.items():
            name = f"{folder.name}/{shard.relative_to(folder).as_posix()}/{stem}"
            yield Record(name, str(shard), list(filter(None, captions[stem])), span=span)
