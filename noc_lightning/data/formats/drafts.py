"""The captions that `lightning caption --revise` is given."""

from collections.abc import Sequence
from pathlib import Path

from noc_lightning.core import FormatError, a_few, warn
from noc_lightning.data.formats import kohya
from noc_lightning.data.formats.caption_tables import CaptionRow, read_caption_file
from noc_lightning.files import fields
from noc_lightning.files.text import read_text
from noc_lightning.photos.folders import find_files
from noc_lightning.photos.matching import match_rows


def read_captions_of(photos: Sequence[str], source: Path) -> dict[str, list[str]]:
    """The photos' captions as they were typed, from a file, or from a folder with a text file for each photo."""
    if source.is_dir():
        paths = [path for path in find_files(source) if path.suffix.lower() in kohya.SUFFIXES]
        rows = []
        for path in paths:
            caption = fields.caption(read_text(path).strip(), path, path.stem, as_typed=True)
            rows.append(CaptionRow(path.relative_to(source).with_suffix("").as_posix(), [caption]))
    else:
        rows = read_caption_file(source, as_typed=True)
    photo_of, captions = match_rows((row.file for row in rows), photos, source), dict[str, list[str]]()
    for row in rows:
        if any(row.captions) and row.file in photo_of:
            captions.setdefault(photo_of[row.file], []).extend(row.captions)
    if not captions:
        raise FormatError(source, f"has a caption for none of the photos, which are {a_few(photos)}")
    if without := [photo for photo in photos if photo not in captions]:
        warn(f"Left out {len(without):,} photos that {source} has no caption for: {a_few(without)}")
    return {photo: captions[photo] for photo in photos if photo in captions}
