"""`lightning calibrate`: how well each name is found in your photos, and a threshold for each."""

import argparse
import math
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from noc_lightning.captioning.batches import Job, run_batches
from noc_lightning.cli.arguments import Parser
from noc_lightning.cli.photo_files import list_photos, say_what_was_taught, skipping_errors
from noc_lightning.core import DEFAULT_FINDER, DEFAULT_MATCHER, FormatError, InputError, say
from noc_lightning.files.atomic import check_writable
from noc_lightning.files.outputs import check_output
from noc_lightning.names.requests import read_requests
from noc_lightning.names.thresholds import thresholds_path, write_thresholds
from noc_lightning.names.truth import read_truth

if TYPE_CHECKING:
    from noc_lightning.finding.calibration import Calibration

_BATCH_SIZE = 8


def _above_zero(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not above 0")
    return float(text)


def _parse(command: str, arguments: list[str]) -> argparse.Namespace:
    parser = Parser(command, "Measure how well each name is found, and save thresholds that `caption` then uses.")
    add = parser.add_argument
    add("photos", nargs="+", type=Path, metavar="PHOTO_OR_FOLDER", help="other photos than the examples")
    add("--objects", required=True, help="as for `lightning caption`")
    add("--truth", required=True, type=Path, metavar="TABLE", help="with the columns file and name; empty for none")
    add("--plot", type=Path, metavar="OUT.png", help="by default beside the truth table")
    cost = "how many missed names one wrong name is worth; below 1, more are found and more are wrong (default: 1)"
    add("--wrong-cost", type=_above_zero, default=1.0, metavar="N", help=cost)
    parser.add_shared("--finder", "--detector", "--matcher", "--device")
    return parser.parse_intermixed_args(parser.spelled(arguments))


def run(command: str, arguments: list[str]) -> int:
    options = _parse(command, arguments)
    finder_name, saved = options.finder or DEFAULT_FINDER, thresholds_path(options.objects)
    check_writable(saved)
    asked = read_requests([options.objects], (), finder_name).wanted
    truth = read_truth(options.truth, list_photos(options.photos), [item.name for item in asked])
    plot = options.plot or options.truth.with_suffix(".calibration.png")
    check_writable(plot)
    if plot.suffix.lower() != ".png":
        raise FormatError(plot, "must end in .png.")

    from noc_lightning.finding.calibration import Calibration, look_at
    from noc_lightning.finding.object_finder import ObjectFinder
    from noc_lightning.outputs.plots import is_our_plot, plot_calibration

    check_output(plot, is_our_plot, {"--truth": options.truth}, "Choose another --plot.")
    matcher = options.matcher or DEFAULT_MATCHER
    finder = ObjectFinder(finder_name, options.detector, device=options.device, matcher=matcher)
    names, skipped = finder.prepare(asked), list[InputError]()
    say_what_was_taught(names.taught)
    look = partial(look_at, finder=finder, names=names, truth=truth)
    batches = run_batches(
        lambda photos: partial(look, photos), list(map(Job, truth)), _BATCH_SIZE, return_errors=True, show_progress=True
    )
    calibration = Calibration(finder, list(chain.from_iterable(skipping_errors(batches, skipped))), options.wrong_cost)
    thresholds = calibration.thresholds()
    _print(calibration, thresholds)
    plot_calibration(calibration, thresholds, plot)
    write_thresholds(saved, finder.name, thresholds, asked)
    say(f"Wrote {plot}, and {saved}, which `lightning caption --objects {options.objects}` now uses.")
    return 2 if skipped else 0


def _print(calibration: "Calibration", thresholds: dict[str, float]) -> None:
    from noc_lightning.metrics.tables import percent, print_table

    before, after = calibration.counts({}), calibration.counts(thresholds)
    names = list(after | before)
    columns = {"photos": {name: str((after | before)[name].shown) for name in names}}
    for title, counts in (("before", before), ("now", after)):
        columns[f"precision {title}"] = {n: percent(c.precision) for n, c in counts.items() if c.precision is not None}
        columns[f"recall {title}"] = {n: percent(c.recall) for n, c in counts.items() if c.recall is not None}
    columns["threshold"] = {name: f"{thresholds[name]:.3f}" for name in names if name in thresholds}
    print_table(columns, "name")
    print("The figures for now are from the photos that the thresholds were chosen on, so they lean high.")
    confused = calibration.confusions(thresholds).most_common()
    print("\nWhat is still confused (shown -> named):" if confused else "\nNothing is confused.")
    for (shown, named), count in confused:
        print(f"  {count:>4} x  {shown} -> {named}")
