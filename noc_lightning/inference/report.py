"""Self-contained HTML pages that show each photo, its caption, and how that came about."""

import base64
import io
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from html import escape
from itertools import chain, product
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from PIL import Image

from noc_lightning.base.caption import Caption
from noc_lightning.base.evaluation import Results, samples_of
from noc_lightning.core.errors import PhotoError
from noc_lightning.core.messages import say
from noc_lightning.files.atomic import write_text
from noc_lightning.files.text import read_text
from noc_lightning.metrics.base import Corpus
from noc_lightning.metrics.cider import cider_scores
from noc_lightning.metrics.rouge import rouge_l
from noc_lightning.vision.detections import Detections
from noc_lightning.vision.finders.finding import Finding
from noc_lightning.vision.photos import load_photo

PHOTOS_A_PAGE = 100
_PHOTO_SIDE, _EXAMPLE_SIDE = 480, 160
_NO_NAME = "No name"
_TOTALS = "<!-- totals -->"
_MOST_BOXES = 6


@dataclass
class Entry:
    title: str
    photo: Image.Image | None
    caption: Caption
    found: Detections = field(default_factory=Detections)
    references: Sequence[str] = ()
    scores: dict[str, float] = field(default_factory=dict)
    findings: Sequence[Finding] = ()


def marked_pieces(caption: Caption) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is a novel object's name."""
    forms = sorted({item.written(many) for item, many in product(caption.novel, (False, True))}, key=len, reverse=True)
    pieces = re.split(rf"(?<!\w)({'|'.join(map(re.escape, forms))})(?!\w)", caption.text) if forms else [caption.text]
    return [(piece, position % 2 == 1) for position, piece in enumerate(pieces) if piece]


def shown_boxes(entry: Entry) -> list[dict[str, Any]]:
    """The named objects' boxes and the best others, with the novel ones last, so that they lie on top."""
    novel, found = {item.name for item in entry.caption.novel}, entry.caption.detections
    rows = [
        row
        for row, name in enumerate(found.names)
        if name not in entry.found.names and (row < _MOST_BOXES or (name in novel and row == found.names.index(name)))
    ]
    boxes = [{**row, "novel": row["name"] in novel} for row in (found.take(rows) + entry.found).rows()]
    return sorted(boxes, key=lambda box: bool(box["novel"]))


def render_entry(entry: Entry) -> str:
    """One entry with its styles, for a notebook."""
    return _template().render(entries=[_prepared(entry)], whole_page=False, counts=[])


class ReportWriter:
    """Writes `out.html`, `out-2.html` and so on as entries come, so its memory does not grow."""

    def __init__(self, path: Path, title: str) -> None:
        self.path, self.title, self._page = path, title, 1
        self._entries: list[dict[str, Any]] = []
        self._totals: Counter[str] = Counter()

    def add(self, entry: Entry) -> None:
        if len(self._entries) == PHOTOS_A_PAGE:
            self._write(has_next=True)
            self._page, self._entries = self._page + 1, []
        self._entries.append(_prepared(entry))
        self._totals.update(self._entries[-1]["names"])

    def close(self) -> None:
        self._write(has_next=False)
        if self._page > 1 and self._totals.keys() - {_NO_NAME}:  # only now are the first page's totals known
            totals = escape(", ".join(f"{name} ({count:,})" for name, count in _by_count(self._totals)))
            write_text(self.path, read_text(self.path).replace(_TOTALS, f"On all pages: {totals}", 1))
        say(f"Wrote the report to {self.path}" + (f" ({self._page} pages)" if self._page > 1 else ""))

    def _file(self, page: int) -> Path:
        return self.path if page == 1 else self.path.with_stem(f"{self.path.stem}-{page}")

    def _write(self, has_next: bool) -> None:
        neighbours = {"previous": self._page - 1, "next": self._page + 1 if has_next else 0}
        links = {label: quote(self._file(page).name, errors="replace") for label, page in neighbours.items() if page}
        counts = _by_count(Counter(chain.from_iterable(entry["names"] for entry in self._entries)))
        page = _template().render(
            counts=[] if [name for name, _ in counts] == [_NO_NAME] else counts,
            entries=self._entries,
            whole_page=True,
            title=self.title,
            page=self._page,
            links=links,
        )
        write_text(self._file(self._page), page)


def write_scored_report(path: Path, results: Results) -> None:
    """With references and scores, the lowest CIDEr first. Photos without references come last."""
    rows = [row for row, (record, _) in enumerate(results) if record.captions]
    corpus = Corpus(samples_of([results[row] for row in rows]))
    pairs = (
        zip(cider_scores(corpus.overlap).tolist(), map(rouge_l, corpus.captions, corpus.references), strict=True)
        if rows
        else []
    )
    scores = {row: {"CIDEr": cider, "ROUGE-L": rouge} for row, (cider, rouge) in zip(rows, pairs, strict=True)}
    writer = ReportWriter(path, "Captions, the worst first" if rows else "Captions")
    for row in sorted(range(len(results)), key=lambda row: scores[row]["CIDEr"] if row in scores else float("inf")):
        record, caption = results[row]
        try:
            photo = record.load()
        except PhotoError:  # a run on ready region features needs no photos
            photo = None
        writer.add(
            Entry(Path(record.path).name, photo, caption, references=record.captions, scores=scores.get(row, {}))
        )
    writer.close()


def _by_count(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda pair: (pair[0] == _NO_NAME, -pair[1], pair[0].lower()))


def _embedded(photo: Image.Image, side: int) -> str:
    small, content = photo.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(content, "JPEG", quality=85)
    return base64.b64encode(content.getvalue()).decode()


@lru_cache(maxsize=256)
def _embedded_example(path: str) -> str:
    return _embedded(load_photo(path), _EXAMPLE_SIDE)


def _described(finding: Finding) -> dict[str, Any]:
    (_, _, example), *runners_up = finding.matches
    verdict, notes, picture = finding.name, [], None
    if finding.score < finding.threshold:
        verdict = f"Perhaps {finding.name}"
        notes.append(f"It needs {finding.threshold:.2f} to be named.")
    elif finding.tied:
        verdict = " or ".join(item.name for item in finding.tied)
        notes.append("They fit equally well, so neither is named.")
    if isinstance(example, str | os.PathLike):
        picture = _embedded_example(os.fspath(example))
        notes.append(f"Nearest example: {'/'.join(Path(example).parts[-2:])}")
    elif example is not None and not hasattr(example, "read"):
        picture = _embedded(load_photo(example), _EXAMPLE_SIDE)
    if runners_up := [match for match in runners_up if match.score >= 0.005]:
        notes.append(f"Runners-up: {', '.join(f'{match.object.name} {match.score:.2f}' for match in runners_up)}")
    return {"verdict": verdict, "score": finding.score, "example": picture, "notes": notes}


def _prepared(entry: Entry) -> dict[str, Any]:
    return {
        "title": entry.title,
        "text": entry.caption.text,
        "picture": None if entry.photo is None else _embedded(entry.photo, _PHOTO_SIDE),
        "names": [item.name for item in entry.caption.novel] or [_NO_NAME],
        "findings": list(map(_described, entry.findings)),
        "is_unsure": not all(finding.is_sure for finding in entry.findings),
        "width": min(100, 100 * entry.photo.width / entry.photo.height) if entry.photo else 100,
        "boxes": shown_boxes(entry),
        "pieces": marked_pieces(entry.caption),
        "stages": {title: items for title, items in entry.caption.trace.explain().items() if items},
        "references": entry.references,
        "scores": entry.scores,
    }


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("noc_lightning.inference", ".")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True).get_template(
        "report.html"
    )
