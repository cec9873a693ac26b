"""One photo with its caption and how that came about, as a report or a notebook shows it."""

import base64
import io
import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import groupby, product
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from PIL import Image

from noc_lightning.captioning.caption import Caption
from noc_lightning.checking.settings import CHECK
from noc_lightning.core import PhotoError
from noc_lightning.core.trace import TraceItem
from noc_lightning.files.text import as_text
from noc_lightning.finding.findings import Finding
from noc_lightning.names.example_photos import load_example
from noc_lightning.photos.detections import Detections
from noc_lightning.photos.loading import as_jpeg

_PHOTO_SIDE, _EXAMPLE_SIDE = 480, 160
_MOST_BOXES = 6
_LEAST_RUNNER_UP = 0.005  # a lower score would be shown as 0.00


class Verdict(NamedTuple):
    """A finding in words, with the example that matched."""

    text: str
    score: float
    notes: list[str]
    example: Any = None


@dataclass(frozen=True)
class Card:
    """All that `card.html` shows beside a photo.

    Attributes:
        names: The novel objects that the caption names.
        spellings: Of those names, to be marked in it.
        doubtful: Its words that are in doubt.
        candidates: The objects that the photo may show, the likeliest first.
        stages: How the caption came about.
        note: What else a reader should know of the caption.
    """

    file: str
    text: str
    names: Sequence[str] = ()
    spellings: Sequence[str] = ()
    doubtful: Sequence[str] = ()
    boxes: Sequence[dict[str, Any]] = ()
    verdicts: Sequence[Verdict] = ()
    candidates: Sequence[str] = ()
    is_unsure: bool = False
    stages: Mapping[str, list[TraceItem]] = field(default_factory=dict)
    references: Sequence[str] = ()
    scores: Mapping[str, float] = field(default_factory=dict)
    confidence: float | None = None
    note: str | None = None

    @classmethod
    def of(cls, caption: Caption, file: str, found: Detections, findings: Sequence[Finding]) -> "Card":
        return cls(
            file=file,
            text=caption.text,
            names=[item.name for item in caption.novel],
            spellings=[item.written(many) for item, many in product(caption.novel, (False, True))],
            boxes=_boxes(caption, found),
            verdicts=list(map(_verdict, findings)),
            candidates=list(dict.fromkeys(item.name for one in findings for item in one.tied or [one.object])),
            is_unsure=not all(finding.is_sure for finding in findings),
            stages={title: items for title, items in caption.trace.explain().items() if items},
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Card":
        """From its `vars`, which as JSON have lists for tuples."""
        verdicts = [Verdict(*verdict) for verdict in stored["verdicts"]]
        stages = {title: [TraceItem(*item) for item in items] for title, items in stored["stages"].items()}
        return replace(cls(**stored), verdicts=verdicts, stages=stages)

    @property
    def is_doubtful(self) -> bool:
        return self.confidence is not None and self.confidence < CHECK.worth_a_look

    @property
    def pieces(self) -> list[tuple[str, bool, bool]]:
        """The caption, each piece with whether it is a name, and whether it is in doubt."""
        in_name, in_doubt = (_characters_of(phrases, self.text) for phrases in (self.spellings, self.doubtful))
        runs = groupby(range(len(self.text)), lambda at: (at in in_name, at in in_doubt))
        return [("".join(self.text[at] for at in run), *marks) for marks, run in runs]


def thumbnail(photo: Image.Image, side: int = _PHOTO_SIDE) -> bytes:
    return as_jpeg(photo, side)


@cache
def templates() -> jinja2.Environment:
    """The package's pages, by their paths in it."""
    loader = jinja2.PackageLoader("noc_lightning", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"readable": as_text, "data_url": _data_url, "width": _width, "example": _example}
    return environment


def render_card(card: Card, photo: Image.Image | None) -> str:
    """With its styles, for a notebook."""
    page = '{% from "captioning/card.html" import styles, article %}{{ styles() }}'
    page += "{{ article(card, picture, is_open=true) }}"
    return templates().from_string(page).render(card=card, picture=photo and thumbnail(photo))


def _characters_of(phrases: Sequence[str], text: str) -> set[int]:
    found = (match for phrase in phrases for match in re.finditer(rf"(?<!\w){re.escape(phrase)}(?!\w)", text))
    return {at for match in found for at in range(*match.span())}


def _boxes(caption: Caption, found: Detections) -> list[dict[str, Any]]:
    """The named objects' boxes and the best others, with the novel ones last, so that they lie on top."""
    novel, detected, rows = {item.name for item in caption.novel}, caption.detections, []
    for row, name in enumerate(detected.names):
        is_best_of_a_novel_name = name in novel and row == detected.names.index(name)
        if name not in found.names and (row < _MOST_BOXES or is_best_of_a_novel_name):
            rows.append(row)
    boxes = [{**box, "novel": box["name"] in novel} for box in (detected.take(rows) + found).rows()]
    return sorted(boxes, key=lambda box: bool(box["novel"]))


def _verdict(finding: Finding) -> Verdict:
    text, notes, example = finding.name, [], finding.example
    if finding.score < finding.threshold:
        text = f"Perhaps {finding.name}"
        if math.isfinite(finding.threshold):  # a row does not keep it
            notes.append(f"It needs {finding.threshold:.2f} to be named.")
    elif finding.tied:
        text = " or ".join(item.name for item in finding.tied)
        notes.append("They fit equally well, so neither is named.")
    elif finding.is_held_back:
        notes.append("It was found, but the caption has no sure place for it.")
    if isinstance(example, str | os.PathLike):
        notes.append(f"Nearest example: {'/'.join(Path(example).parts[-2:])}")
        example = os.path.abspath(example)
    if others := [f"{other.name} {other.score:.2f}" for other in finding.runners_up if other.score >= _LEAST_RUNNER_UP]:
        notes.append(f"Runners-up: {', '.join(others)}")
    return Verdict(text, finding.score, notes, example)


def _data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def _width(jpeg: bytes) -> float:
    """In percent of the square that it is fitted into."""
    width, height = Image.open(io.BytesIO(jpeg)).size
    return round(min(100, 100 * width / height), 1)


def _example(example: Any) -> bytes | None:
    """None if it has moved since."""
    with suppress(PhotoError):
        if example is not None:
            return _example_at(example) if isinstance(example, str) else thumbnail(load_example(example), _EXAMPLE_SIDE)
    return None


@lru_cache(maxsize=256)
def _example_at(path: str) -> bytes:
    return thumbnail(load_example(path), _EXAMPLE_SIDE)
