"""A report's files: `out.html`, `out-2.html` and so on. Each page ends on a comment for the next run."""

import base64
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError
from noc_lightning.files.outputs import check_output, first_bytes, may_replace

PHOTOS_A_PAGE = 100
_VERSION = 2
# Every release's pages begin so.
_START = re.compile(rb"\s*<!doctype html>.*img-src data:; style-src 'unsafe-inline'.*max-width: 1080px", re.DOTALL)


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
        if not (file.exists() and may_replace(file, is_a_page)) or (
            pages and b'">next</a>' not in pages[-1].read_bytes()
        ):
            break
        pages.append(file)
    return pages


def as_comment(content: Mapping[str, Any]) -> str:
    return f"<!-- noc-lightning {_VERSION} {base64.b64encode(json.dumps(content).encode()).decode()} -->"


def comment_of(page: Path) -> dict[str, Any]:
    """Empty for a page that has none, or is of an earlier release."""
    with suppress(OSError, ValueError):
        version, content, *_ = page.read_bytes().rpartition(b"<!-- noc-lightning ")[2].split(b" ", 2)
        if int(version) == _VERSION and isinstance(comment := json.loads(base64.b64decode(content)), dict):
            return comment
    return {}
