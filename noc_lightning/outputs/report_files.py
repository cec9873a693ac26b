"""A report's files: `out.html`, `out-2.html` and so on. Each page lists its cards in a comment, for a resumed run."""

import base64
import json
import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError
from noc_lightning.files.outputs import check_output, first_bytes, may_replace
from noc_lightning.files.text import read_text

PHOTOS_A_PAGE = 100
_VERSION = 1
_LISTING = re.compile(r"<!-- noc-lightning (\d+) ([\w+/=]*) -->")
# Every release's pages begin so.
_START = re.compile(rb"\s*<!doctype html>.*img-src data:; style-src 'unsafe-inline'.*max-width: 1080px", re.DOTALL)

Listing = list[tuple[str, list[str]]]
"""Each card's key, and the names that it counts for."""


def page_file(path: Path, page: int) -> Path:
    return path if page == 1 else path.with_stem(f"{path.stem}-{page}")


def is_a_page(path: Path) -> bool:
    return _START.match(first_bytes(path, 600)) is not None


def check_report(path: Path, photos: int, inputs: Mapping[str, Any] | None = None) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise FormatError(path, "must end in .html or .htm.")
    for page in range(1, 2 + max(photos - 1, 0) // PHOTOS_A_PAGE):
        check_output(page_file(path, page), is_a_page, inputs, "Choose another --report.")


def earlier_pages(path: Path) -> list[Path]:
    """Those that follow from the first. `out-2.html` may be a report of its own, to which the first has no link."""
    pages: list[Path] = []
    for file in (page_file(path, number) for number in count(1)):
        if not (file.exists() and may_replace(file, is_a_page)) or (pages and '">next</a>' not in read_text(pages[-1])):
            break
        pages.append(file)
    return pages


def as_comment(listing: Listing) -> str:
    return f"<!-- noc-lightning {_VERSION} {base64.b64encode(json.dumps(listing).encode()).decode()} -->"


def listing_of(page: Path) -> Listing:
    """Empty for a page that has none."""
    found = _LISTING.search(read_text(page))
    try:
        listed = json.loads(base64.b64decode(found[2])) if found and int(found[1]) == _VERSION else []
        return [(str(key), list(map(str, names))) for key, names in listed]
    except (ValueError, TypeError):
        return []
