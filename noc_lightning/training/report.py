"""The report of `lightning test`: each caption beside its references and scores."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from noc_lightning.captioning.card import Card, thumbnail
from noc_lightning.core import PhotoError
from noc_lightning.data.records import Record
from noc_lightning.metrics.base import Corpus
from noc_lightning.metrics.cider import cider_scores
from noc_lightning.metrics.rouge import rouge_l
from noc_lightning.outputs.report import Shown, write_report
from noc_lightning.photos.detections import Detections
from noc_lightning.training.evaluation import Results, samples_of


def write_scored_report(path: Path, results: Results) -> None:
    """With references and scores, the lowest CIDEr first. Photos without references come last."""
    rows = [row for row, (record, _) in enumerate(results) if record.captions]
    corpus = Corpus(samples_of([results[row] for row in rows]))
    ciders = cider_scores(corpus.overlap).tolist() if rows else []
    rouges = map(rouge_l, corpus.captions, corpus.references)
    scores = {row: {"CIDEr": cider, "ROUGE-L": rouge} for row, cider, rouge in zip(rows, ciders, rouges, strict=True)}
    order = sorted(range(len(results)), key=lambda row: scores[row]["CIDEr"] if row in scores else float("inf"))
    shown = []
    for row in order:
        record, caption = results[row]
        card = Card.of(caption, Path(record.path).name, Detections(), ())
        card = replace(card, references=record.captions, scores=scores.get(row, {}))
        shown.append(Shown(card, partial(_picture, record), record.path))
    write_report(path, "Captions, the worst first" if rows else "Captions", shown)


def _picture(record: Record) -> bytes | None:
    try:
        return thumbnail(record.load())
    except PhotoError:  # a run on ready region features needs no photos
        return None
