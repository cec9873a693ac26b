"""The papers' analyses. Each gives scores by row and then by metric."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from noc_lightning.captioner import Captioner
from noc_lightning.core import FormatError, InputError, say
from noc_lightning.crn.module import CRNModule
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import Split
from noc_lightning.metrics import NovelObjectF1, ObjectNaming
from noc_lightning.metrics.base import Corpus, Sample
from noc_lightning.metrics.suite import ENTIRE, Suite
from noc_lightning.photos.folders import find_photos
from noc_lightning.text.catalog import caption_name, imagenet_classes
from noc_lightning.training.evaluation import Results, samples_of
from noc_lightning.training.module import CaptioningModule

Rows = dict[str, dict[str, float]]

_VARIANTS = {
    "I": "primary",
    "I + II": "random",
    "without II": "without_perplexity",
    "without IV": "without_semantic",
    "without III": "without_visual",
    "full": "full",
}
_THRESHOLDS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 0.9)


def ablations(module: CaptioningModule, data: CaptionDataModule, split: Split) -> Rows:
    return _with_revisions(module, data, split, {row: {"variant": variant} for row, variant in _VARIANTS.items()})


def threshold_sweep(module: CaptioningModule, data: CaptionDataModule, split: Split) -> Rows:
    return _with_revisions(module, data, split, {f"{value:g}": {"threshold": value} for value in _THRESHOLDS})


def known_objects(module: CaptioningModule, data: CaptionDataModule, split: Split, objects: Sequence[str]) -> Rows:
    metric, samples = NovelObjectF1(objects, data.f1_rule), _samples(module, data, split)
    scores = metric.scores(Corpus(samples))
    return {name: {"F1": scores[f"F1_{name.replace(' ', '_')}"]} for name in objects} | {"mean": {"F1": scores["F1"]}}


def fluency(module: CaptioningModule, data: CaptionDataModule, split: Split) -> Rows:
    """Fluency, fidelity and adequacy, by domain where there are domains."""
    classes, samples = list(data.classes.values()), _samples(module, data, split)
    if all(sample.labels is None for sample in samples):
        say(
            "Fidelity and adequacy not computed: these photos have no true labels. For nocaps, Open Images' "
            "validation boxes give them."
        )
    suite = Suite(classes=classes, java=False)
    shown = {
        "Fluency_Bleu_4": "Fluency BLEU-4",
        "Fluency_CIDEr": "Fluency CIDEr",
        "Object_precision": "Fidelity",
        "Object_recall": "Adequacy",
        "Object_F1": "F1",
    }
    return {
        group: {title: scores[name] for name, title in shown.items() if name in scores}
        for group, scores in suite.scores(samples).items()
    }


def naming(captioner: Captioner, folder: Path) -> Rows:
    """Novel, F1 and Accuracy on one folder a class, named by the class or by its WordNet id."""
    photos = [photo for photo in find_photos(folder) if photo.parent != folder]
    if not photos:
        raise FormatError(folder, "has no photos in subfolders. Give a folder with one subfolder for each class.")
    folders = [photo.relative_to(folder).parts[0] for photo in photos]
    names = {name: imagenet_classes().get(name) or caption_name(name) for name in folders}
    metric, rows = ObjectNaming(list(names.values())), {}
    for row, objects in (("detector alone", []), ("with the class names", list(dict.fromkeys(names.values())))):
        results = captioner(photos, objects)
        samples = [Sample(None, one.text, labels=[names[name]]) for one, name in zip(results, folders, strict=True)]
        scores = metric.scores(Corpus(samples))
        rows[row] = {"Novel": scores["Novel"], "F1": scores["Naming_F1"], "Accuracy": scores["Accuracy"]}
    return rows


def _with_revisions(
    module: CaptioningModule, data: CaptionDataModule, split: Split, changes: Mapping[str, Mapping[str, Any]]
) -> Rows:
    if not (isinstance(module, CRNModule) and module.pseudo_objects):
        raise InputError("This analysis is of CRN's revision, and the checkpoint has none.")
    usual, suite = module.revision, Suite(data.novel_objects, data.f1_rule, java=module.java_metrics)
    rows: Rows = {}
    try:
        for row, change in changes.items():
            module.revision = type(usual)(**{**usual.arguments, **change})
            scores = suite.scores(_samples(module, data, split))[ENTIRE]
            rows[row] = {name: scores[name] for name in ("METEOR", "CIDEr", "F1") if name in scores}
    finally:
        module.revision = usual
    return rows


def _samples(module: CaptioningModule, data: CaptionDataModule, split: Split) -> list[Sample]:
    if not len(data.records(split).with_captions()):
        raise InputError(f"The {split} photos of {data.root} have no references to score against.")
    module.eval()
    results: Results = []
    data.provide(module.photo_needs)
    for batch in data.eval_loader(split):
        results += zip(batch.records, module.caption(batch.to(module.device)), strict=True)
    return [sample for sample in samples_of(results) if sample.references]
