"""What CRN's visual matching lets through, by the number of detections that it chooses from.

    python experiments/benchmarks/matching.py RUN... [--split val]

Visual matching only decides which detected classes are proposed. It helps if it proposes the classes that a photo's
references name more often than the others. Figures are the mean of the runs; shares and scores are x 100.
"""

import argparse
from collections import defaultdict
from statistics import fmean

import noc_lightning as noc
from noc_lightning.cli.training import TrainingCLI
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import Split
from noc_lightning.metrics.base import Sample
from noc_lightning.metrics.suite import ENTIRE
from noc_lightning.metrics.tables import percent, print_table
from noc_lightning.names.mentions import Mentions
from noc_lightning.training.evaluation import suite_for

_CLASSES = "classes a photo"


def measure(module: noc.CRNModule, data: CaptionDataModule, split: Split) -> dict[str, float]:
    variants = {"with III": "full", "without III": "without_visual"}
    revisions = {title: noc.Revision(**module.revision.arguments | {"variant": v}) for title, v in variants.items()}
    mentions = Mentions(data.classes.values())
    samples, proposed, classes = defaultdict(list), defaultdict(list), []
    for batch in data.eval_loader(split):
        for record, draft in zip(batch.records, module.drafts(batch.without_truth()), strict=True):
            revised = {title: revision(draft, module.lexicon) for title, revision in revisions.items()}
            for title, (text, _) in revised.items():
                samples[title].append(Sample(record.id, text, record.captions))
            detected = draft.detections.distinct().names
            classes.append(len(detected))
            if len(detected) < 2:  # there is nothing to choose
                continue
            named = {name for caption in record.captions for name in mentions.named_in(caption)}
            chosen = {proposal.name for proposal in revised["with III"][1].proposals}
            for name in detected:
                kind = f"{'novel' if module.is_novel(name) else 'known'}, {'named' if name in named else 'not named'}"
                proposed[f"proposed: {kind}"].append(name in chosen)
    figures = {_CLASSES: fmean(classes)}
    figures |= {kind: fmean(outcomes) for kind, outcomes in sorted(proposed.items())}
    suite = suite_for(data, java=False)
    for title, captions in samples.items():
        scores = suite.scores(captions)[ENTIRE]
        figures |= {f"{metric} {title}": scores[metric] for metric in ("CIDEr", "F1")}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", help="CRN's checkpoints or runs, one for each seed")
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--detections", type=int, nargs="+", default=[3, 10, 20])
    options = parser.parse_args()
    by_count = defaultdict(list)
    for run in options.runs:
        cli = TrainingCLI("test", ["--ckpt_path", run])
        cli.datamodule.setup("validate" if options.split == "val" else "test")
        for count in options.detections:
            cli.model.detections = count
            by_count[f"{count} detections"].append(measure(cli.model.eval(), cli.datamodule, options.split))
    columns = {}
    for title, runs in by_count.items():
        means = {name: fmean(run[name] for run in runs) for name in runs[0]}
        columns[title] = {name: f"{mean:.1f}" if name == _CLASSES else percent(mean) for name, mean in means.items()}
    print_table(columns)


if __name__ == "__main__":
    main()
