"""Scoring a split's captions, and the files that `test` and `predict` write."""

from collections.abc import Sequence
from pathlib import Path

from noc_lightning.captioning.caption import Caption
from noc_lightning.core import printable, say
from noc_lightning.core.ranks import gather_batches
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import Record
from noc_lightning.files.atomic import write_json
from noc_lightning.files.outputs import IsOurs, check_output, has_rows_with, has_scores
from noc_lightning.metrics.base import Corpus, Sample
from noc_lightning.metrics.saved import read_statistics, write_statistics
from noc_lightning.metrics.suite import ENTIRE, Measured, Scores, Suite
from noc_lightning.metrics.tables import print_scores

Results = list[tuple[Record, Caption]]

RESULT_FILES: dict[str, IsOurs] = {
    "captions.json": has_rows_with(["image_id", "caption"]),
    "metrics.json": has_scores,
    "statistics.npz": lambda path: bool(read_statistics(path)),
}


def check_result_files(folder: Path) -> None:
    """A data set, too, may have a `test/captions.json`."""
    for name, is_ours in RESULT_FILES.items():
        check_output(folder / name, is_ours, advice="Choose another --trainer.default_root_dir.")


def gather(batches: list[Results]) -> Results:
    """All ranks' results in the data's order. The photos that pad DDP's last batches count once."""
    return list({record.id: (record, caption) for record, caption in gather_batches(batches)}.values())


def samples_of(results: Results, before: bool = False) -> list[Sample]:
    samples = []
    for record, caption in results:
        text = (caption.trace.before or "") if before else caption.text
        samples.append(Sample(record.id, text, record.captions, record.labels, record.domain))
    return samples


def suite_for(data: CaptionDataModule, java: bool) -> Suite:
    return Suite(data.novel_objects, data.f1_rule, list(data.classes.values()), java)


def measure(samples: Sequence[Sample], suite: Suite) -> dict[str, Measured]:
    """On the photos that have references; where none has, on what true labels alone can tell."""
    if captioned := [sample for sample in samples if sample.references]:
        if len(captioned) < len(samples):
            say(f"Scored {len(captioned):,} of {len(samples):,} photos: the others have no references.")
        return suite.measure(captioned)
    if suite.objects is None or all(sample.labels is None for sample in samples):
        return {}
    return {ENTIRE: Measured(len(samples), [(suite.objects, suite.objects.statistics(Corpus(samples)))])}


def score(samples: Sequence[Sample], suite: Suite) -> Scores:
    return {group: measured.scores() for group, measured in measure(samples, suite).items()}


def examples(results: Results, count: int) -> str:
    """A few captions, those that revision or constraints changed first."""
    lines = []
    for record, caption in sorted(results, key=lambda result: not result[1].novel)[:count]:
        before = "" if caption.trace.before in (None, caption.text) else f"{caption.trace.before}  ->  "
        lines.append(f"  {record.id}: {before}{caption.text}")
    return "\n".join(lines)


def write_captions(folder: Path, results: Results) -> None:
    """COCO's results format, which is also nocaps' submission format."""
    rows = [{"image_id": record.id, "caption": caption.text} for record, caption in results]
    write_json(folder / "captions.json", rows)
    say(f"Wrote {len(results):,} captions to {folder / 'captions.json'}")


def write_scores(folder: Path, results: Results, suite: Suite) -> Scores:
    """Write the captions, `metrics.json` and `statistics.npz`, and show people the scores with a few captions."""
    samples = samples_of(results)
    groups = measure(samples, suite)
    scores = {group: measured.scores() for group, measured in groups.items()}
    write_captions(folder, results)
    write_statistics(folder / "statistics.npz", groups, samples, suite)
    write_json(folder / "metrics.json", scores)
    print(printable(f"\nSome captions (before  ->  after):\n{examples(results, 6)}"))
    if not scores:
        say("These photos have no references, so there are no scores.")
        return scores
    shown = dict(scores)
    if suite.f1 and all(record.captions and caption.trace.before is not None for record, caption in results):
        before = Suite(suite.f1.objects, suite.f1.rule, java=False).scores(samples_of(results, before=True))
        shown = {results[0][1].trace.before_title: before[ENTIRE], **scores}
    print_scores(shown)
    print(suite.signature)
    return scores
