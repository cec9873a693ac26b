"""Self-contained HTML pages that show each photo, its caption, and how that came about."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from html import escape
from itertools import chain
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from markupsafe import Markup

from noc_lightning.captioning.card import Card, templates
from noc_lightning.captioning.result import Result
from noc_lightning.core import PhotoError, say
from noc_lightning.files.atomic import replacing, write_text
from noc_lightning.files.outputs import check_output
from noc_lightning.files.text import read_text
from noc_lightning.outputs.journal import place_of, short_digest
from noc_lightning.outputs.report_files import (
    PHOTOS_A_PAGE,
    as_comment,
    earlier_pages,
    is_a_page,
    listing_of,
    page_file,
)
from noc_lightning.photos.loading import load_photo

_NO_NAME = "No name"
_TOTALS = re.compile(r'(?<=<p class="totals">)[^\n]*(?=</p>)')


class ReportWriter:
    """Writes pages as cards come, so its memory does not grow. Leaving it as a context finishes the report.

    Args:
        is_resumable: Pages appear at once, and an interrupted run keeps them. Otherwise they wait as drafts, and an
            earlier report stays whole until this one is.
        taught: What each object that has examples is taken for.
    """

    def __init__(self, path: Path, title: str, is_resumable: bool = False, taught: Sequence[str] = ()) -> None:
        self.path, self.title, self.is_resumable, self.taught = path, title, is_resumable, taught
        self._earlier, self._pages, self._drafts = earlier_pages(path), 0, ExitStack()
        self._written: dict[int, Path] = {}
        self._cards: list[Card] = []
        self._totals: Counter[str] = Counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is None or self.is_resumable:
            self.close()
        else:
            self._drafts.__exit__(*failure)

    def carry_on(self, done: Iterable[Result]) -> None:
        """Keep the earlier pages as far as they show these results of an earlier run. The others get new cards."""
        waiting = {_key(result.file or "", result.text): result for result in done}
        for page in self._earlier:
            if not (listing := listing_of(page)) or any(key not in waiting for key, _ in listing):
                break
            self._pages += 1
            self._written[self._pages] = page
            for key, names in listing:
                waiting.pop(key, None)
                self._totals.update(names)
        for result in waiting.values():
            with suppress(PhotoError):
                result = replace(result, photo=load_photo(result.file or ""))
            self.add(result.card())

    def add(self, card: Card) -> None:
        self._cards.append(card)
        self._totals.update(_names(card))
        if len(self._cards) == PHOTOS_A_PAGE:
            self._write_page()

    def close(self) -> None:
        with self._drafts:
            if self._cards:
                self._write_page()
            if self._pages > 1 and self._totals.keys() - {_NO_NAME}:  # only now are the first page's totals known
                totals = escape(", ".join(f"{name} ({count:,})" for name, count in _by_count(self._totals)))
                self._change(1, lambda page: _TOTALS.sub(lambda _: f"On all pages: {totals}", page, 1))
        if self._pages:
            self._link(self._pages, has_next=False)
            for page in self._earlier[self._pages :]:
                page.unlink()
            say(f"Wrote the report to {self.path}" + (f" ({self._pages} pages)" if self._pages > 1 else ""))

    def _write_page(self) -> None:
        number, file = self._pages + 1, page_file(self.path, self._pages + 1)
        check_output(file, is_a_page, advice="Choose another --report.")
        counts = _by_count(Counter(chain.from_iterable(map(_names, self._cards))))
        template = templates().get_template("outputs/report.html")
        page = template.render(
            counts=[] if [name for name, _ in counts] == [_NO_NAME] else counts,
            cards=self._cards,
            no_name=_NO_NAME,
            title=self.title,
            taught=self.taught,
            navigation=Markup(self._navigation(number, has_next=False)),
            listing=Markup(as_comment([(_key(card.file, card.text), _names(card)) for card in self._cards])),
        )
        self._written[number] = file if self.is_resumable else self._drafts.enter_context(replacing(file))
        write_text(self._written[number], page)
        self._pages, self._cards = number, []
        if number > 1:
            self._link(number - 1, has_next=True)

    def _navigation(self, page: int, has_next: bool) -> str:
        neighbours = {"previous": page - 1, "next": page + 1 if has_next else 0}
        files = {label: page_file(self.path, number).name for label, number in neighbours.items() if number}
        links = "".join(f'<a href="{quote(os.fsencode(file))}">{label}</a>' for label, file in files.items())
        return f"<nav>{f'Page {page}' if links else ''}{links}</nav>"

    def _link(self, page: int, has_next: bool) -> None:
        self._change(page, lambda text: re.sub("<nav>.*?</nav>", lambda _: self._navigation(page, has_next), text))

    def _change(self, page: int, change: Callable[[str], str]) -> None:
        file = self._written[page] if self._written[page].exists() else page_file(self.path, page)
        if (changed := change(text := read_text(file))) != text:
            write_text(file, changed)


def _key(file: str, caption: str) -> str:
    return short_digest(place_of(file)) + short_digest(caption)


def _names(card: Card) -> list[str]:
    return card.names or [_NO_NAME]


def _by_count(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda pair: (pair[0] == _NO_NAME, -pair[1], pair[0].lower()))
