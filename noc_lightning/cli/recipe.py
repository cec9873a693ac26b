"""`lightning recipe`: all stages of a training for one seed, each from the one before, and then the test."""

import argparse
from pathlib import Path

from noc_lightning.cli.arguments import Parser
from noc_lightning.cli.stages import StageFailed, plan_in_turn, stage_configs, usual_output


def _parse(command: str, arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = Parser(
        command,
        "Train all stages for one seed, then test the last. A rerun carries on. Other flags go to every stage's "
        "`lightning fit`, but --model.init_from only to the first.",
    )
    add = parser.add_argument
    add("configs", nargs="+", type=Path, metavar="FOLDER_OR_CONFIG", help="a folder of 1_*.yaml, 2_*.yaml, or files")
    add("--seed", "--seed_everything", type=int, default=0, help="default: 0")
    add("--output", "--trainer.default_root_dir", type=Path, metavar="DIR", help="stages go to DIR/seed-N/STAGE")
    add("--overwrite", action="store_true", help="train every stage afresh")
    add("--no-test", action="store_true", help="stop after the last stage")
    return parser.parse_known_args(parser.spelled(arguments))


def run(command: str, arguments: list[str]) -> int:
    options, flags = _parse(command, arguments)
    configs = stage_configs(options.configs)
    folder = (options.output or usual_output(configs[0])) / f"seed-{options.seed}"
    stages = plan_in_turn(configs, folder, options.seed, flags)
    if not options.overwrite:
        stages[0].check_unchanged()
    try:
        for stage in stages:
            stage.train(options.overwrite)
        if not options.no_test:
            stages[-1].run("test")
    except StageFailed as failure:
        return failure.status
    return 0
