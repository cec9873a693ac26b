"""Fit the check's weights to the labelled val photos, and print them for noc_lightning/checking/settings.py."""

import argparse
import csv
from pathlib import Path

import numpy as np
import torch
from labelled import DATA, area_under_roc, photos_of, read_labels
from scipy.optimize import minimize
from scipy.special import expit

from noc_lightning import Captioner
from noc_lightning.checking.checker import call_witnesses
from noc_lightning.checking.confidence import Evidence, margin
from noc_lightning.checking.other_drafts import alternatives
from noc_lightning.cli.process import reuse_freed_memory
from noc_lightning.photos.loading import load_photo
from noc_lightning.photos.photo import Photo

FOLDS = 5
NAMES = {
    "by_name": {"breeds": "names.csv", "imagenet": None},
    "by_example": {"things": "examples", "products": "examples"},
}


def logistic_regression(features: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The bias, then a weight for each feature. A unit normal prior holds those of the standardised features."""
    spread, signs = features.std(axis=0), np.where(truth, 1, -1)

    def loss(weights: np.ndarray) -> float:
        log_odds = weights[0] + features / spread @ weights[1:]
        return np.logaddexp(0, -signs * log_odds).sum() + weights[1:] @ weights[1:] / 2

    never_negative = [(None, None), *[(0, None)] * features.shape[1]]  # stronger evidence must not lower confidence
    return minimize(loss, np.zeros(len(never_negative)), bounds=never_negative).x / [1, *spread]


def labelled_evidence(captioner: Captioner, data: Path) -> list[tuple[int, Evidence, bool]]:
    """For each labelled caption: its photo's number, the evidence, and whether it is true."""
    records, labels, rows = photos_of("val", data), read_labels("val"), []
    for start in range(0, len(records), captioner.batch_size):
        photos = [Photo(record.load(), record.path) for record in records[start : start + captioner.batch_size]]
        found = captioner.object_finder.find(photos, captioner.prepare())
        drafts = captioner.drafter.draft(photos, found)
        called = call_witnesses(photos, found, drafts, captioner.object_finder)
        for number, (photo, draft, witnesses) in enumerate(zip(photos, drafts, called, strict=True), start):
            truth = {text.rstrip("."): is_true for text, is_true in labels[Path(photo.file).name].items()}
            own = {draft.text.rstrip("."), *alternatives(draft, witnesses)}
            for are_own in (True, False):
                texts = [text for text in truth if (text in own) == are_own]
                pairs = zip(texts, witnesses.on(texts, are_own), strict=True)
                rows += [(number, heard._replace(fit=witnesses.fit(text)), truth[text]) for text, heard in pairs]
    return rows


def fit_sentences(captioner: Captioner, data: Path) -> None:
    photos, evidence, truth = zip(*labelled_evidence(captioner, data), strict=True)
    evidence, truth, folds = np.array(evidence, float), np.array(truth), np.array(photos) % FOLDS
    usual = np.nanmean(evidence, axis=0)
    features = np.nan_to_num(evidence - usual)
    bias, *weights = logistic_regression(features, truth)
    print(f"bias: float = {bias:.2f}")
    for name, weight, mean in zip(Evidence._fields, weights, usual, strict=True):
        print(f"{name}: tuple[float, float] = ({weight:.3g}, {mean:.3g})")

    confidences = np.zeros(len(truth))
    for fold in range(FOLDS):
        bias, *weights = logistic_regression(features[folds != fold], truth[folds != fold])
        confidences[folds == fold] = expit(bias + features[folds == fold] @ weights)
    print(f"{len(truth)} captions. Cross-validated by photo, the area is {area_under_roc(confidences, truth):.2f}.")
    for fifth in np.array_split(np.argsort(confidences), 5):
        print(f"  confidence {confidences[fifth].mean():.2f}: {truth[fifth].mean():.0%} true")


def fit_names(captioner: Captioner, data: Path) -> None:
    for way, sets in NAMES.items():
        margins, truth = [], []
        for name, objects in sets.items():
            folder = data / "own-objects" / name
            names = captioner.prepare(folder / objects if objects else name)
            for row in csv.DictReader((folder / "truth.csv").read_text(encoding="utf-8").splitlines()):
                if row["file"].startswith("val"):
                    (found,) = captioner.object_finder.find([Photo(load_photo(folder / row["file"]))], names)
                    for finding in [one for one in found.findings if one.is_sure and one.view is not None][:1]:
                        margins.append([margin(finding)])
                        truth.append(finding.name.lower() == row["name"].lower())
        bias, weight = logistic_regression(np.array(margins), np.array(truth))
        print(f"{way}: tuple[float, float] = ({bias:.2f}, {weight:.2f})  # {sum(truth)} of {len(truth)} are right")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("sentences", "names"))
    parser.add_argument("--data", type=Path, default=DATA, help="holds nocaps-sample/ and own-objects/")
    options = parser.parse_args()
    reuse_freed_memory()
    with torch.no_grad():
        (fit_sentences if options.what == "sentences" else fit_names)(Captioner.from_pretrained(), options.data)
