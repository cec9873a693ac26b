"""`lightning analyze`: one of the papers' analyses, as a table, a plot and JSON."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from noc_lightning.cli.arguments import Parser
from noc_lightning.core import DEFAULT_FINDER, InputError, say
from noc_lightning.files.atomic import write_json
from noc_lightning.files.outputs import check_output, has_scores
from noc_lightning.names.reading import read_names

if TYPE_CHECKING:
    from noc_lightning.cli.analyses import Rows
    from noc_lightning.cli.training import TrainingCLI

_KNOWN_OBJECTS = ("bear", "cat", "dog", "elephant", "horse", "motorcycle")
_TITLES = {
    "ablations": "CRN's stages, left out in turn",
    "threshold": "CRN by perplexity threshold",
    "known-objects": "F1 on known objects",
    "naming": "Naming the classes of a folder-per-class set",
    "fluency": "Fluency, fidelity and adequacy",
}


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Run one of the papers' analyses. It also takes all flags of `lightning test`.")
    add = parser.add_argument
    add("analysis", choices=_TITLES, help="; ".join(f"{name}: {title}" for name, title in _TITLES.items()))
    add("--split", choices=("val", "test"), default="test")
    add("--output", type=Path, metavar="DIR", help="by default RUN/analyses")
    add("--objects", default=_KNOWN_OBJECTS, help="for known-objects; by default the paper's six")
    add("--photos", type=Path, metavar="DIR", help="for naming: one subfolder a class")
    parser.add_shared("--finder", "--detector", "--threshold")
    options, rest = parser.parse_known_args(arguments)
    if options.analysis == "naming" and options.photos is None:
        parser.error("naming needs --photos DIR")
    if options.analysis != "naming":
        parser.warn_of_idle(options, ["photos", "finder", "detector", "threshold"], "it is for the naming analysis")
    if options.analysis != "known-objects":
        parser.warn_of_idle(options, ["objects"], "it is for the known-objects analysis")

    from noc_lightning.cli.training import TrainingCLI
    from noc_lightning.metrics.tables import print_scores
    from noc_lightning.outputs.plots import is_our_plot, plot_rows

    cli = TrainingCLI("test", rest)
    folder = options.output or Path(cli.trainer.default_root_dir, "analyses")
    table, plot = (folder / f"{options.analysis}.{ending}" for ending in ("json", "png"))
    check_output(table, has_scores, {"--objects": options.objects}, "Choose another --output.")
    # Release 0.1 did not mark its plots, and always wrote the table beside them.
    check_output(plot, lambda path: is_our_plot(path) or table.exists(), advice="Choose another --output.")
    rows = _analyse(options, cli)
    by_metric: dict[str, dict[str, float]] = {}
    for row, scores in rows.items():
        for metric, score in scores.items():
            by_metric.setdefault(metric, {})[row] = score
    print_scores(by_metric)
    write_json(table, rows)
    x_label = "perplexity threshold" if options.analysis == "threshold" else None
    plot_rows(rows, _TITLES[options.analysis], plot, x_label)
    say(f"Wrote {folder / options.analysis}.json and .png")


def _analyse(options: argparse.Namespace, cli: "TrainingCLI") -> "Rows":
    from noc_lightning.captioner import Captioner
    from noc_lightning.cli import analyses
    from noc_lightning.training.module import CaptioningModule

    module, data = cli.model.to(cli.trainer.strategy.root_device), cli.datamodule
    if not isinstance(module, CaptioningModule):
        raise InputError(f"The checkpoint holds a {type(module).__name__}, which writes no captions.")
    if options.analysis == "naming":
        captioner = Captioner(module, options.finder or DEFAULT_FINDER, options.threshold, detector=options.detector)
        return analyses.naming(captioner, options.photos)
    stage = "validate" if options.split == "val" else "test"
    data.setup(stage)
    split = data.splits(stage)[0]
    if options.analysis == "known-objects":
        return analyses.known_objects(module, data, split, [item.name.lower() for item in read_names(options.objects)])
    chosen = {"ablations": analyses.ablations, "threshold": analyses.threshold_sweep, "fluency": analyses.fluency}
    return chosen[options.analysis](module, data, split)
