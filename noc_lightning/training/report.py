"""The report of `lightning test`: each caption beside its references and scores."""

from dataclasses import replace
from pathlib import Path

from noc_lightning.captioning.card import Card
from noc_lightning.core import PhotoError
from noc_lightning.metrics.base import Corpus
from noc_lightning.metrics.cider import cider_scores
from noc_lightning.metrics.rouge import rouge_l
from noc_lightning.outputs.report import ReportWriter
from noc_lightning.photos.detections import Detections
from noc_lightning.training.evaluation import Results, samples_of


def write_scored_report(path: Path, results: Results) -> None:
    """With references and scores, the lowest CIDEr first. Photos without references come last."""
    rows = [row for row, (record, _) in enumerate(results) if record.captions]
    corpus = Corpus(samples_of([results[row] for row in rows]))
    ciders = cider_scores(corpus.overlap).tolist() if rows else []
    rouges = map(rouge_l, corpus.captions, corpus.references)
    scores = {row: {"CIDEr": cider, "ROUGE-L": rouge} for row, cider, rouge in zip(rows, ciders, rouges, strict=True)}
    with ReportWriter(path, "Captions, the worst first" if rows else "Captions") as writer:
        for row in sorted(range(len(results)), key=lambda row: scores[row]["CIDEr"] if row in scores else float("inf")):
            record, caption = results[row]
            try:
                photo = record.load()
            except PhotoError:  # a run on ready region features needs no photos
                photo = None
            card = Card.of(caption, Path(record.path).name, photo, Detections(), ())
            writer.add(replace(card, references=record.captions, scores=scores.get(row, {})))
