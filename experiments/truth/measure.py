"""How true a captioner is on nocaps' labelled photos, and how well `confidence` tells. See docs/results.md.

A caption that has no label yet is printed, with no word of who wrote it. Label it in the split's CSV, and run again.
"""

import argparse
from pathlib import Path
from statistics import fmean

import torch
from labelled import DATA, area_under_roc, photos_of, read_labels

from noc_lightning import Captioner, Result
from noc_lightning.captioning.batches import Job
from noc_lightning.cli.process import reuse_freed_memory
from noc_lightning.core import DEFAULT_MODEL, SMALL_MODEL
from noc_lightning.metrics import Cider
from noc_lightning.photos.photo import Photo


def describe(title: str, results: list[Result], truth: list[bool]) -> None:
    ranked = sorted(zip(results, truth, strict=True), key=lambda pair: -pair[0].confidence)
    marked = [is_true for result, is_true in ranked if result.is_doubtful]
    print(
        f"{title}: {fmean(truth):.0%} true, at {fmean(len(result.text.split()) for result in results):.1f} words. "
        f"Mean confidence {fmean(result.confidence for result in results):.2f}, "
        f"area {area_under_roc([result.confidence for result in results], truth):.2f}; "
        f"the more confident half is {fmean(is_true for _, is_true in ranked[: len(ranked) // 2]):.0%} true; "
        f"{len(marked)} are marked, with {marked.count(False)} of the {truth.count(False)} false ones."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--objects", default=(), help="for the default captioner")
    parser.add_argument("--pooled", action="store_true", help="have it check two untuned models' drafts too")
    parser.add_argument("--data", type=Path, default=DATA, help="holds nocaps-sample/")
    options = parser.parse_args()
    reuse_freed_memory()
    records, labels = photos_of(options.split, options.data), read_labels(options.split)

    captioner = Captioner.from_pretrained()
    results = {"default": captioner([record.path for record in records], options.objects)}
    for name in (SMALL_MODEL, DEFAULT_MODEL) if options.pooled else ():
        drafter, texts = Captioner.from_pretrained(name).drafter, []
        for start in range(0, len(records), captioner.batch_size):
            photos = [Photo(record.load()) for record in records[start : start + captioner.batch_size]]
            texts += [draft.text for draft in drafter.draft(photos, [])]
        jobs = [Job(record.path, texts=[text]) for record, text in zip(records, texts, strict=True)]
        batches = captioner.stream(jobs, captioner.prepare(), return_errors=False, show_progress=True)
        results[name] = [result for batch in batches for result in batch]
    for name, own in results.items():
        print(f"{name}: CIDEr {100 * Cider()(list(map(str, own)), [record.captions for record in records]):.1f}")
    if options.pooled:
        results["pooled"] = [result for own in results.values() for result in own]

    written = {(Path(result.file).name, result.text) for own in results.values() for result in own}
    if unlabelled := sorted((file, text) for file, text in written if text not in labels[file]):
        raise SystemExit("\n".join(["These have no label:", *map("\t".join, unlabelled)]))
    for name, own in results.items():
        describe(name, own, [labels[Path(result.file).name][result.text] for result in own])


if __name__ == "__main__":
    with torch.no_grad():
        main()
