"""Whether each of P2C's rewards raises what it rewards, on the val photos.

    python experiments/benchmarks/rewards.py RUN...

Rewards act on the captioner's own words, so it also writes freely: greedily, with no constraint and no repeat penalty.
Figures are x 100.
"""

import argparse
from statistics import fmean

import noc_lightning as noc
from noc_lightning.cli.training import TrainingCLI
from noc_lightning.data.batch import Batch
from noc_lightning.data.features import PhotoNeeds
from noc_lightning.metrics.base import Sample
from noc_lightning.metrics.suite import ENTIRE
from noc_lightning.metrics.tables import percent, print_table
from noc_lightning.training.evaluation import samples_of, suite_for


def measure(run: str, association: noc.ClipAssociation) -> dict[str, float]:
    cli = TrainingCLI("test", ["--ckpt_path", run])
    module, data = cli.model.eval(), cli.datamodule
    data.setup("validate")
    data.provide(PhotoNeeds(association.needs().image_vectors, ("val",)))
    batches = list(data.eval_loader("val"))
    suite = suite_for(data, java=False)

    def written(batch: Batch) -> list[Sample]:
        return samples_of(list(zip(batch.records, module.caption(batch), strict=True)))

    as_set = suite.scores([sample for batch in batches for sample in written(batch)])[ENTIRE]
    module.beam_size, module.max_constraints, module.repeat_penalty = 1, 0, 0
    samples, cosines = [], []
    for batch in batches:
        captions = written(batch)
        samples += captions
        cosines += association(batch, range(len(batch)), [sample.caption for sample in captions]).tolist()
    free = suite.scores(samples)[ENTIRE]
    return {
        "CIDEr": as_set["CIDEr"],
        "F1": as_set["F1"],
        "free: CIDEr": free["CIDEr"],
        "free: SigLIP's cosine": fmean(cosines),
        "free: Repeats": free["Repeats"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", help="P2C's checkpoints or runs")
    association = noc.ClipAssociation(noc.TransformersClip("google/siglip-base-patch16-224"))
    runs = parser.parse_args().runs
    print_table({run: {name: percent(value) for name, value in measure(run, association).items()} for run in runs})


if __name__ == "__main__":
    main()
