"""`lightning ladder`, with its stages in this process."""

import numpy as np
import pytest
import torch

from noc_lightning.cli import stages
from noc_lightning.cli.main import main
from noc_lightning.metrics.comparison import least_effect
from tests.helpers import EXPERIMENTS, QUIET, read, write

DEMO = EXPERIMENTS / "p2c/demo"
SHORT = ["--trainer.max_epochs=1", "--trainer.limit_train_batches=1", "--trainer.check_val_every_n_epoch=1", *QUIET]


@pytest.fixture
def calls(monkeypatch):
    made = []
    monkeypatch.setattr(stages, "_lightning", lambda *arguments: made.append(arguments) or main(arguments))
    return made


def parts_of(run):
    arguments = torch.load(run / "checkpoints/last.ckpt")["noc_lightning"]["module"]["init_args"]
    return [
        name.removesuffix("_reward") for name in arguments if name.endswith(("_reward", "sing")) and arguments[name]
    ]


def test_each_rung_adds_one_part_and_the_weights_are_chosen_on_val(lightning, calls, demo, p2c_run, tmp_path):
    ruined = write(
        tmp_path / "ruined.yaml", f"extends: {DEMO}/3_reward.yaml\nmodel: {{init_args: {{learning_rate: 9.0}}}}"
    )
    configs = [DEMO / "2_paraphrase.yaml", ruined, "--try", DEMO / "3_reward.yaml"]
    flags = [f"--data.root={demo}", f"--output={tmp_path}", f"--model.init_from={p2c_run}", "--resamples=20"]
    call = ["ladder", *configs, *flags, "--format=markdown", "--model.max_constraints=0", *SHORT]
    outcome, runs = lightning(*call), tmp_path / "seed-0"
    assert outcome.status == 0, outcome.err
    assert {path.parents[1].name: parts_of(path.parents[1]) for path in runs.glob("*/test/metrics.json")} == {
        "2_paraphrase-without-paraphrasing": [],
        "2_paraphrase": ["paraphrasing"],
        "3_reward-cider": ["cider"],
        "3_reward-cider-association": ["cider", "association"],
        "3_reward": ["cider", "association", "repetition"],
    }
    below, top = (
        read(runs / name / "test/metrics.json")["entire"] for name in ("3_reward-cider-association", "3_reward")
    )
    row = f"| + repetition reward | 1 | {100 * top['CIDEr']:.1f} | {100 * (top['CIDEr'] - below['CIDEr']):+.1f} ["
    assert row in outcome.out and "four times in five: CIDEr" in outcome.err
    assert all(name in outcome.out for name in ("Fluency_CIDEr", "Object_recall", "CHAIRs", "Repeats", "novel-objects"))

    calls.clear()
    assert row in lightning(*call).out and not calls
    assert lightning(*call, "--model.beam_size=2").refused("beam_size", "--overwrite")


def test_a_stage_that_lacks_a_part_is_named_before_any_training(lightning, calls, tmp_path):
    flags = [f"--output={tmp_path}"]
    assert lightning("ladder", DEMO / "3_reward.yaml", *flags).refused("two stages")
    assert lightning("ladder", DEMO / "1_vivo.yaml", DEMO / "3_reward.yaml", *flags).refused("1_vivo", "cross_entropy")
    assert lightning("ladder", DEMO, *flags, "--model.repetition_reward=null").refused("3_reward", "repetition_reward")
    assert not calls


def test_the_least_effect_shows_four_times_in_five():
    effect, error = least_effect((-1.0, 3.0)), 2 / 1.96
    assert (np.random.default_rng(0).normal(effect, error, 100_000) - 2 > 0).mean() == pytest.approx(0.8, abs=0.005)
