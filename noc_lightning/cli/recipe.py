"""`lightning recipe`: all stages of a training for one seed, each from the one before, and then the test."""

import argparse

from noc_lightning.cli.arguments import Parser
from noc_lightning.cli.stages import StageFailed, add_stage_arguments, plan_in_turn, stage_configs, usual_output


def _parse(command: str, arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = Parser(
        command,
        "Train all stages for one seed, then test the last. A rerun carries on. Other flags go to every stage's "
        "`lightning fit`, but --model.init_from only to the first.",
    )
    add_stage_arguments(parser)
    add = parser.add_argument
    add("--seed", "--seed_everything", type=int, default=0, help="default: 0")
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
