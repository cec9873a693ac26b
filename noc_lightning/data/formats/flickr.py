"""The caption files of Flickr8k and Flickr30k. They quote nothing, so a CSV reader would misread them."""

import re
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError
from noc_lightning.files.outputs import first_bytes
from noc_lightning.files.text import decode, read_lines

FILE_NAMES = ("Flickr8k.token.txt", "results_20130124.token")

_TOKEN = re.compile(r"(?P<file>[^\t#]+)#\d+(?:\s+(?P<caption>[^\t]*))?")
# One row of Flickr30k's results.csv lacks its second bar, and a spreadsheet may have padded the rows with commas.
_RESULT = re.compile(r"(?P<file>[^|]+?) *\| *\d+ *[| ] *(?P<caption>.*?),*")
_RESULTS_HEADER = re.compile(r"image_name *\| *comment_number *\| *comment,*", re.IGNORECASE)
_SPLIT_LISTS = {split: f"Flickr_8k.{split}Images.txt" for split in ("train", "dev", "test")}


def is_results_table(path: Path) -> bool:
    """Other programs write a `results.csv` too."""
    return (
        path.name.lower() == "results.csv"
        and _RESULTS_HEADER.match(decode(first_bytes(path, 200)).lstrip()) is not None
    )


def read_rows(path: Path) -> list[tuple[int | None, dict[str, Any]]]:
    """Nothing if this is another kind of file. Flickr8k's lists of photos, where they lie beside it, give the split."""
    lines = [] if path.suffix.lower() in (".parquet", ".jsonl", ".ndjson") else read_lines(path)
    if lines and _RESULTS_HEADER.fullmatch(lines[0][1]):
        pattern, example, lines = _RESULT, "photo.jpg| 0| A dog runs .", lines[1:]
    elif lines and re.match(r"[^\t#,;]+\.\w+#\d+\s", lines[0][1]):
        pattern, example = _TOKEN, "photo.jpg#0, a tab, and the caption"
    else:
        return []
    splits: dict[str, str] = {}
    for split, name in _SPLIT_LISTS.items():
        if (listing := path.with_name(name)).is_file():
            splits |= {file: split for _, file in read_lines(listing)}
    rows: list[tuple[int | None, dict[str, Any]]] = []
    for line, text in lines:
        if (found := pattern.fullmatch(text)) is None:
            raise FormatError(path, f"expected {example}", line)
        rows.append((line, found.groupdict("") | {"split": splits.get(found["file"], "")}))
    return rows


def rows_of_karpathy(content: Any) -> list[Any]:
    """The photos of Karpathy's `dataset_flickr8k.json` and its like; nothing if this is another kind of file."""
    photos = content.get("images") if isinstance(content, dict) else None
    if not (isinstance(photos, list) and all(isinstance(photo, dict) and "sentences" in photo for photo in photos)):
        return []
    rows = []
    for photo in photos:
        sentences = photo["sentences"] if isinstance(photo["sentences"], list) else [photo["sentences"]]
        texts = [sentence.get("raw", sentence) if isinstance(sentence, dict) else sentence for sentence in sentences]
        rows.append({"file": photo.get("filename"), "caption": texts, "split": photo.get("split")})
    return rows
