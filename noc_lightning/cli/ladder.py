"""`lightning ladder`: P2C's parts are added one by one, as in its paper's Table 7."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from noc_lightning.cli.arguments import Parser
from noc_lightning.cli.stages import Stage, StageFailed, add_stage_arguments, plan_in_turn, stage_configs, usual_output
from noc_lightning.core import FormatError, InputError, say
from noc_lightning.files.text import read_json

RUNGS = ("cross-entropy", "+ paraphrasing", "+ CIDEr reward", "+ association reward", "+ repetition reward")
_REWARDS = ("cider_reward", "association_reward", "repetition_reward")


@dataclass(frozen=True)
class _Ladder:
    """One seed's stages.

    Attributes:
        shared: Those before the first rung.
        lower: The first two rungs.
        upper: For each config of the last stage, its three rungs. All start from the second.
    """

    shared: list[Stage]
    lower: list[Stage]
    upper: dict[Path, list[Stage]]

    @classmethod
    def plan(cls, earlier: list[Path], last: list[Path], folder: Path, seed: int, flags: list[str]) -> "_Ladder":
        *shared, paraphrasing = plan_in_turn(earlier, folder, seed, flags)
        _require(paraphrasing, earlier[-1], ["cross_entropy", "paraphrasing"])
        without, before = [*flags, "--model.paraphrasing=null"], shared[-1] if shared else None
        plain = Stage.plan(earlier[-1], folder / f"{earlier[-1].stem}-without-paraphrasing", seed, without, before)
        upper: dict[Path, list[Stage]] = {}
        for config in last:
            upper[config] = []
            for count, ending in enumerate(("-cider", "-cider-association", ""), 1):
                without = [*flags, *(f"--model.{reward}=null" for reward in _REWARDS[count:])]
                upper[config].append(Stage.plan(config, folder / f"{config.stem}{ending}", seed, without, paraphrasing))
            _require(upper[config][-1], config, ["self_critical", *_REWARDS])
        return cls(shared, [plain, paraphrasing], upper)


def _parse(command: str, arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = Parser(
        command,
        "Add paraphrasing and each reward in turn, test each rung, and say what it changed. The last two stages are "
        "those with paraphrasing and with the rewards. A rerun carries on. Other flags go to every `lightning fit`.",
    )
    add_stage_arguments(parser)
    add = parser.add_argument
    tried = "other last stages, such as other weights; of all, that with the best val CIDEr is taken"
    add("--try", dest="tried", nargs="+", type=Path, default=[], metavar="CONFIG", help=tried)
    add("--seeds", "--seed", "--seed_everything", nargs="+", type=int, default=[0], metavar="N", help="default: 0")
    parser.add_shared("--format", "--resamples")
    return parser.parse_known_args(parser.spelled(arguments))


def run(command: str, arguments: list[str]) -> int:
    options, flags = _parse(command, arguments)
    configs = stage_configs(options.configs)
    if len(configs) < 2:
        raise InputError("A ladder needs two stages or more: one with paraphrasing, and then one with the rewards.")
    earlier, last = configs[:-1], stage_configs([*configs, *options.tried])[len(configs) - 1 :]
    output, seeds = options.output or usual_output(configs[0]), dict.fromkeys(options.seeds)
    ladders = [_Ladder.plan(earlier, last, output / f"seed-{seed}", seed, flags) for seed in seeds]
    for ladder in () if options.overwrite else ladders:
        for stage in ladder.shared[:1] or ladder.lower:
            stage.check_unchanged()
    try:
        rungs = _climb(ladders, options.overwrite)
    except StageFailed as failure:
        return failure.status

    from noc_lightning.cli.ladder_tables import print_ladder

    folders = [[stage.folder for stage in of_seeds] for of_seeds in zip(*rungs, strict=True)]
    print_ladder(dict(zip(RUNGS, folders, strict=True)), options.resamples, options.format)
    return 0


def _climb(ladders: list[_Ladder], overwrite: bool) -> list[list[Stage]]:
    """Each seed's five rungs, trained and tested."""
    trained: set[Stage] = set()

    def train(*stages: Stage) -> None:
        for stage in stages:
            if stage not in trained:
                stage.train(overwrite)
                trained.add(stage)

    # 1. The rewards' weights are chosen together: by the top rung, on val, with the first seed.
    first, ciders = ladders[0], {}
    for config, (*_, top) in first.upper.items() if len(first.upper) > 1 else ():
        train(*first.shared, first.lower[1], top)
        ciders[config] = _cider(top, "validate")
    chosen = max(ciders, key=ciders.__getitem__, default=next(iter(first.upper)))
    for config, cider in ciders.items():
        say(f"{config}: val CIDEr {100 * cider:.1f}{', which is taken' if config == chosen else ''}")

    # 2. Only that choice sees the test photos.
    rungs = [[*ladder.lower, *ladder.upper[chosen]] for ladder in ladders]
    for ladder, stages in zip(ladders, rungs, strict=True):
        for stage in stages:
            train(*ladder.shared, stage)
            _cider(stage, "test")
    return rungs


def _cider(stage: Stage, command: str) -> float:
    """It is scored unless that has been done since its training."""
    scores, checkpoint = stage.folder / command / "metrics.json", stage.folder / "checkpoints" / "last.ckpt"
    if not scores.exists() or scores.stat().st_mtime < checkpoint.stat().st_mtime:
        stage.run(command)
    if (cider := read_json(scores).get("entire", {}).get("CIDEr")) is None:
        raise FormatError(scores, "has no CIDEr. A ladder needs photos with references.")
    return cider


def _require(stage: Stage, config: Path, parts: list[str]) -> None:
    stated = {key.removeprefix("model.init_args.").partition(".")[0] for key, value in stage.settings.items() if value}
    if missing := [part for part in parts if part not in stated]:
        raise FormatError(config, f"has no model.{missing[0]}, which the ladder needs in this stage.")
