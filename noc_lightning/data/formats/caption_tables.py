"""A file of captions for loose photos: a table with a row for each caption or photo, or one of the known layouts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError, a_few, warn
from noc_lightning.data.formats import coco, flickr, kohya
from noc_lightning.files import fields
from noc_lightning.files.fields import PhotoId
from noc_lightning.files.rows import Rows, read_rows, rows_of_json
from noc_lightning.files.tables import from_cell, simplify_title
from noc_lightning.files.text import read_json

_COLUMNS = {
    "file": fields.FILE_TITLES,
    "caption": ("caption", "captions", "text", "description", "sentence", "sentences", "comment", "raw"),
    "split": ("split", "subset"),
}
_LAYOUT = _COLUMNS, ("file", "caption"), ("caption",)
_LIKE_A_CAPTION = re.compile(r".*(caption|text|description|sentence)(?!.*(id|ids|number|index|length|count|score)$).*")


@dataclass
class CaptionRow:
    """One photo's captions. `file` is as the table gives it."""

    file: str
    captions: list[str] = field(default_factory=list)
    split: str | None = None
    id: PhotoId | None = None
    line: int | None = None

    def add(self, other: "CaptionRow", source: Path) -> None:
        """Take in another row of the same photo."""
        if self.split and other.split and self.split != other.split:
            raise FormatError(source, f"the rows of {self.file} give it different splits.", other.line)
        self.split = self.split or other.split
        self.captions += other.captions


def read_caption_file(path: Path, as_typed: bool = False) -> list[CaptionRow]:
    """One row a photo, in the file's order. Unless `as_typed`, each caption is put on one line with single spaces."""
    if path.suffix.lower() != ".json":
        rows = flickr.read_rows(path) or _checked(read_rows(path, *_LAYOUT), path)
    elif coco.is_coco_captions(content := read_json(path)):
        photos = coco.captions_in(content, path, as_typed).values()
        return [CaptionRow(p.file_name or str(p.id), list(filter(None, p.captions)), id=p.id) for p in photos]
    else:
        listed = flickr.rows_of_karpathy(content) or kohya.rows_of_metadata(content) or content
        rows = _checked(rows_of_json(listed, path, *_LAYOUT), path)
    by_file: dict[str, CaptionRow] = {}
    for row in _caption_rows(rows, path, as_typed):
        if by_file.setdefault(row.file, row) is not row:
            by_file[row.file].add(row, path)
    return list(by_file.values())


def _checked(table: Rows, path: Path) -> list[tuple[int | None, dict[str, Any]]]:
    if others := [title for title in dict.fromkeys(table.unread) if _LIKE_A_CAPTION.fullmatch(simplify_title(title))]:
        warn(
            f"{path}: the captions are read from {table.titles['caption']!r}, and not from {a_few(map(repr, others))}. "
            "To read several columns, call them caption_1, caption_2 and so on."
        )
    return table.rows


def _caption_rows(
    rows: Iterable[tuple[int | None, dict[str, Any]]], path: Path, as_typed: bool
) -> Iterator[CaptionRow]:
    for line, row in rows:
        file, texts = fields.file(row["file"], path, line), []
        for name in (name for name in row if name.startswith("caption")):
            cell = from_cell(row[name]) if isinstance(row[name], str) and path.suffix.lower() == ".csv" else row[name]
            texts += [fields.caption(text, path, file, as_typed, line) for text in fields.items(cell, path, line)]
        split = fields.split(row["split"], path, line) if str(row.get("split", "")).strip() else None
        yield CaptionRow(file, [text for text in texts if text.strip()], split, line=line)
