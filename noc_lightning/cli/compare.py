"""`lightning compare`: tested runs as a table of means, spreads and intervals."""

from pathlib import Path

from noc_lightning.cli.arguments import Parser
from noc_lightning.core import InputError


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Compare tested runs with the first. Those that differ only in their seed share a row.")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's folder, or a folder of runs")
    parser.add_argument("--metrics", metavar="NAMES", help="as in CIDEr,F1; by default the headline ones")
    parser.add_argument("--group", default="entire", help="of photos, such as out-domain (default: entire)")
    parser.add_argument("--split", choices=("test", "validate"), default="test", help="the command that scored them")
    parser.add_shared("--format", "--resamples", "--seed")
    options = parser.parse_intermixed_args(parser.spelled(arguments))

    from noc_lightning.cli.compare_runs import read_systems
    from noc_lightning.cli.compare_tables import print_comparison
    from noc_lightning.metrics.comparison import compare
    from noc_lightning.metrics.suite import HEADLINE

    systems = read_systems(options.runs, options.split, options.group)
    runs = [scores for system in systems for scores in system.scores]
    shared = [name for name in runs[0] if all(name in scores for scores in runs)]
    metrics = [name for name in HEADLINE if name in shared] or shared
    if options.metrics:
        by_lower_case = {name.lower(): name for name in shared}
        asked = options.metrics.lower().replace(",", " ").split()
        if unknown := [name for name in asked if name not in by_lower_case]:
            raise InputError(f"Not every run has {unknown[0]}. They all have {', '.join(shared)}.")
        metrics = [by_lower_case[name] for name in asked]
    print_comparison(systems, compare(systems, metrics, options.resamples, options.seed), options.format)
