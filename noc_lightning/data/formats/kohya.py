"""Captions as kohya's trainers keep them: a text file beside each photo, or one JSON file by photo."""

from pathlib import Path
from typing import Any

from noc_lightning.files import fields
from noc_lightning.files.text import read_lines

SUFFIXES = (".txt", ".caption")
FILE_NAMES = ("meta_cap.json",)


def sidecars_of(photo: Path) -> list[Path]:
    """`rex.txt`, `rex.caption` or `rex.jpg.txt`."""
    endings = [*SUFFIXES, *(suffix.upper() for suffix in SUFFIXES)]
    paths = [*map(photo.with_suffix, endings), *(photo.with_name(photo.name + ending) for ending in endings)]
    # A file system that ignores letter case finds one file under two names.
    return list({path.name.lower(): path for path in paths if path.is_file()}.values())


def captions_beside(photo: Path) -> list[str]:
    """The lines of the photo's text files."""
    captions = []
    for path in sidecars_of(photo):
        lines = [fields.caption(text, path, photo.name, line=line) for line, text in read_lines(path)]
        captions += [text for text in lines if text not in captions]
    return captions


def rows_of_metadata(content: Any) -> list[Any]:
    """From `{"rex.jpg": {"caption": ...}}` or `{"rex.jpg": "a dog"}`; nothing if this is another kind of file."""
    if not isinstance(content, dict) or any(fields.is_file_title(key) for key in content):
        return []
    if all(isinstance(value, str | list) and "." in key for key, value in content.items()):
        return [{"file": key, "caption": value} for key, value in content.items()]
    entries = [value for value in content.values() if isinstance(value, dict)]
    if len(entries) < len(content) or any(map(fields.is_file_title, entries[0] if entries else ())):
        return []
    has_captions = any("caption" in entry for entry in entries)
    return [{"file": key, "caption": value.get("caption")} for key, value in content.items() if has_captions]
