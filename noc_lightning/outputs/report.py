"""Self-contained HTML pages that show each photo, its caption, and how that came about."""

import base64
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from markupsafe import Markup

from noc_lightning import __version__
from noc_lightning.captioning.card import Card, templates
from noc_lightning.core import say
from noc_lightning.files.atomic import replacing
from noc_lightning.files.digests import short_digest
from noc_lightning.files.outputs import check_output
from noc_lightning.outputs.report_files import (
    PHOTOS_A_PAGE,
    as_comment,
    comment_of,
    earlier_pages,
    is_a_page,
    page_file,
)

_NO_NAME, _UNSURE = "No name", "Unsure of a name"


class Shown(NamedTuple):
    """One card.

    Attributes:
        picture: Gives the photo as a small JPEG. It is called only for a page that has changed.
        photo: What identifies that picture.
        data: What the page's script needs to take a correction. Without it, none can be made.
    """

    card: Card
    picture: Callable[[], bytes | None]
    photo: str
    data: Mapping[str, Any] = {}


def write_report(
    path: Path,
    title: str,
    shown: Sequence[Shown],
    taught: Sequence[str] = (),
    teachable: Sequence[str] = (),
    kept: Sequence[Any] = (),
    taken: Sequence[int] = (),
) -> None:
    """In the given order. An earlier report stays whole until this one is, and so does a page that would not change.

    Args:
        taught: What each object that has examples is taken for.
        teachable: The names of which a reader can say that a photo shows them.
        kept: Corrections, for the first page's comment.
        taken: The times of the corrections that were last brought back. The browser then drops its copies.
    """
    pages = [shown[start : start + PHOTOS_A_PAGE] for start in range(0, len(shown), PHOTOS_A_PAGE)]
    earlier, script = earlier_pages(path), Path(__file__).with_name("report.js").read_text(encoding="utf-8")
    common = {
        "title": title,
        "taught": taught,
        "teachable": teachable,
        "taken": list(taken),
        "report": {"id": short_digest(os.path.realpath(path)), "name": path.stem},
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "pages": len(pages),
    }
    with ExitStack() as drafts:
        for number, page in enumerate(pages, 1):
            file, cards = page_file(path, number), [one.card for one in page]
            neighbours = {"previous": number - 1, "next": number + 1 if number < len(pages) else 0}
            own = {
                "number": number,
                "links": {rel: quote(os.fsencode(page_file(path, to).name)) for rel, to in neighbours.items() if to},
                "counts": _counts(cards),
                "totals": _counts(one.card for one in shown) if number == 1 and len(pages) > 1 else [],
            }
            key = short_digest([__version__, common, own, [(one.card, one.photo, one.data) for one in page]])
            comment = {"key": key, "corrections": list(kept) if number == 1 else []}
            if comment_of(file) != comment:
                check_output(file, is_a_page, advice="Choose another --report.")
                template = templates().get_template("outputs/report.html")
                text = template.render(common | own, shown=page, labels=_labels, comment=Markup(as_comment(comment)))
                drafts.enter_context(replacing(file)).write_text(text, encoding="utf-8", errors="replace")
    if pages:
        for file in earlier[len(pages) :]:
            file.unlink()
        say(f"The report is in {path}" + (f" ({len(pages)} pages)" if len(pages) > 1 else ""))


def _labels(card: Card) -> list[str]:
    """What it can be filtered by."""
    return [*(card.names or [_NO_NAME]), *([_UNSURE] if card.is_unsure else [])]


def _counts(cards: Iterable[Card]) -> list[tuple[str, int]]:
    counts = Counter(label for card in cards for label in _labels(card))
    ordered = sorted(counts.items(), key=lambda pair: (pair[0] in (_NO_NAME, _UNSURE), -pair[1], pair[0].lower()))
    return ordered if counts.keys() != {_NO_NAME} else []
