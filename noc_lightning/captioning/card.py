"""One photo with its caption and how that came about, as a report or a notebook shows it."""

import base64
import io
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import groupby, product
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from PIL import Image

from noc_lightning.captioning.caption import Caption
from noc_lightning.core.trace import TraceItem
from noc_lightning.files.text import as_text
from noc_lightning.finding.findings import Finding
from noc_lightning.photos.detections import Detections
from noc_lightning.photos.loading import load_photo

_PHOTO_SIDE, _EXAMPLE_SIDE = 480, 160
_MOST_BOXES = 6
_LEAST_RUNNER_UP = 0.005  # a lower score would be shown as 0.00


class Verdict(NamedTuple):
    """A finding in words, with the example that matched as a base64 JPEG."""

    text: str
    score: float
    notes: list[str]
    example: str | None


@dataclass(frozen=True)
class Card:
    """All that `card.html` shows.

    Attributes:
        picture: A base64 JPEG.
        width: Of the picture, in percent of the square that it is fitted into.
        pieces: The caption, each piece with whether it is a novel object's name, and whether it is in doubt.
        names: Those objects.
        stages: How the caption came about.
    """

    file: str
    text: str
    picture: str | None
    width: float
    boxes: list[dict[str, Any]]
    pieces: list[tuple[str, bool, bool]]
    names: list[str]
    verdicts: list[Verdict]
    is_unsure: bool
    stages: Mapping[str, list[TraceItem]]
    references: Sequence[str] = ()
    scores: Mapping[str, float] = field(default_factory=dict)
    confidence: float | None = None
    is_doubtful: bool = False

    @classmethod
    def of(
        cls,
        caption: Caption,
        file: str,
        photo: Image.Image | None,
        found: Detections,
        findings: Sequence[Finding],
        doubtful: Sequence[str] = (),
    ) -> "Card":
        return cls(
            file=file,
            text=caption.text,
            picture=None if photo is None else _embedded(photo, _PHOTO_SIDE),
            width=100 if photo is None else min(100, 100 * photo.width / photo.height),
            boxes=_boxes(caption, found),
            pieces=_pieces(caption, doubtful),
            names=[item.name for item in caption.novel],
            verdicts=list(map(_verdict, findings)),
            is_unsure=not all(finding.is_sure for finding in findings),
            stages={title: items for title, items in caption.trace.explain().items() if items},
        )


@cache
def templates() -> jinja2.Environment:
    """The package's pages, by their paths in it."""
    loader = jinja2.PackageLoader("noc_lightning", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["readable"] = as_text
    return environment


def render_card(card: Card) -> str:
    """With its styles, for a notebook."""
    page = '{% from "captioning/card.html" import styles, article %}{{ styles() }}{{ article(card, is_open=true) }}'
    return templates().from_string(page).render(card=card)


def _pieces(caption: Caption, doubtful: Sequence[str]) -> list[tuple[str, bool, bool]]:
    names = [item.written(many) for item, many in product(caption.novel, (False, True))]
    in_name, in_doubt = (_characters_of(phrases, caption.text) for phrases in (names, doubtful))
    runs = groupby(range(len(caption.text)), lambda at: (at in in_name, at in in_doubt))
    return [("".join(caption.text[at] for at in run), *marks) for marks, run in runs]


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
    text, notes, example, picture = finding.name, [], finding.example, None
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
        picture = _embedded_example(os.fspath(example))
        notes.append(f"Nearest example: {'/'.join(Path(example).parts[-2:])}")
    elif example is not None and not hasattr(example, "read"):
        picture = _embedded(load_photo(example), _EXAMPLE_SIDE)
    if others := [f"{other.name} {other.score:.2f}" for other in finding.runners_up if other.score >= _LEAST_RUNNER_UP]:
        notes.append(f"Runners-up: {', '.join(others)}")
    return Verdict(text, finding.score, notes, picture)


def _embedded(photo: Image.Image, side: int) -> str:
    small, content = photo.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(content, "JPEG", quality=85)
    return base64.b64encode(content.getvalue()).decode()


@lru_cache(maxsize=256)
def _embedded_example(path: str) -> str:
    return _embedded(load_photo(path), _EXAMPLE_SIDE)
