"""Mixed precision and several processes."""

import csv
import math
import subprocess
import sys

import pytest
import torch

import noc_lightning as noc
from noc_lightning.training.module import CaptioningModule
from tests.helpers import EXPERIMENTS, ROOT, read, succeed, weights

STAGES = ["crn/demo", "p2c/demo/1_vivo", "p2c/demo/2_paraphrase", "p2c/demo/3_reward", "vlm"]
gpu = pytest.mark.gpu


@pytest.mark.parametrize(
    ("accelerator", "precision"),
    [("cpu", "bf16-mixed"), pytest.param("cuda", "bf16-mixed", marks=gpu), pytest.param("cuda", "16-mixed", marks=gpu)],
)
@pytest.mark.parametrize("stage", STAGES)
def test_every_stage_in_mixed_precision(demo, p2c_run, vlm_config, tmp_path, stage, accelerator, precision):
    settings = {"accelerator": accelerator, "precision": precision, "max_epochs": 1, "limit_train_batches": 3}
    settings |= {"log_every_n_steps": 1, "check_val_every_n_epoch": 1, "gradient_clip_val": 1}
    flags = [f"--trainer.{name}={value}" for name, value in settings.items()]
    if "p2c" in stage:
        flags.append(f"--model.init_from={p2c_run}/checkpoints/last.ckpt")
    if "paraphrase" in stage:
        flags += [f"--model.{loss}.from_epoch=0" for loss in ("paraphrasing", "self_training")]
    succeed("fit", vlm_config if stage == "vlm" else EXPERIMENTS / f"{stage}.yaml", demo, tmp_path, *flags)
    rows = list(csv.DictReader(next(tmp_path.glob("logs/*/metrics.csv")).read_text().splitlines()))
    assert sum(bool(row["train/loss"]) for row in rows) == 3
    assert all(math.isfinite(float(value)) for row in rows for value in row.values() if value)
    assert all(weight.isfinite().all() for weight in weights(tmp_path / "checkpoints/last.ckpt").values())


def test_masks_hold_in_half_precision(checkpoint, demo):
    module = CaptioningModule.load_from_checkpoint(checkpoint)
    batch = next(iter(noc.DemoDataModule(demo, eval_batch_size=6).eval_loader("val")))
    batch.detections[0], batch.region_counts[0] = noc.Detections(), 0  # a row in which everything is masked
    exact = sum(module.losses(batch).values())
    with torch.autocast("cpu", torch.float16):
        loss = sum(module.losses(batch).values())
        assert all(caption.text for caption in module.caption(batch))
    loss.backward()
    assert loss.item() == pytest.approx(exact.item(), rel=0.02)
    assert all(p.grad.isfinite().all() for p in module.parameters() if p.grad is not None)


def test_search_asks_the_device_only_every_few_tokens(checkpoint, demo, monkeypatch):
    """A model that never ends its caption is asked for eight more tokens."""
    batch, waits = next(iter(noc.DemoDataModule(demo, eval_batch_size=2).eval_loader("val"))), []
    module = CaptioningModule.load_from_checkpoint(checkpoint, beam_size=2, max_constraints=0)
    if isinstance(module, noc.CRNModule):
        module.network.captioner.output.bias.data[module.vocabulary.END] = -1e3
    else:
        module.writer.network.bias.data[module.writer.pieces.end] = -1e3
    monkeypatch.setattr(module, "revision", noc.Revision("primary"), raising=False)
    for name in ("item", "tolist", "nonzero", "cpu", "numpy", "__bool__", "__int__", "__float__"):
        usual = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda *given, usual=usual: waits.append(0) or usual(*given))
    counts = []
    for module.max_length in (6, 14):
        waits.clear()
        module.caption(batch)
        counts.append(len(waits))
    assert counts[1] - counts[0] == 2


@pytest.fixture(scope="module")
def two_ranks(demo, crn_run, p2c_run, vlm_config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    program = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "tests.training.two_ranks"]
    subprocess.run([*launcher, *program, demo, crn_run, p2c_run, vlm_config, folder], cwd=ROOT, check=True, timeout=600)
    return folder


@pytest.mark.parametrize("stage", [*STAGES, "one_gate"])
def test_the_ranks_weights_move_and_stay_equal(two_ranks, stage):
    first, second = (torch.load(two_ranks / stage / f"rank-{rank}.pt") for rank in (0, 1))
    assert torch.equal(first["end"], second["end"])
    assert not torch.equal(first["end"], first["start"])
    assert first["ids"] != second["ids"]


def test_extraction_is_shared(two_ranks):
    sizes = [path.stat().st_size // 48 for path in two_ranks.glob("store/v1/regions-*/*.index")]
    assert sum(sizes) == 105 + 18 + 27
    assert max(sizes) < 0.6 * 105


@pytest.mark.parametrize("method", ["crn", "p2c"])
def test_two_ranks_give_one_ranks_captions_and_scores(two_ranks, demo, tmp_path, method, request):
    run = request.getfixturevalue(f"{method}_run")
    succeed("test", run / "config.yaml", demo, tmp_path, f"--ckpt_path={run}/checkpoints/best.ckpt")
    captions = read(tmp_path / "test/captions.json")
    assert len(captions) % 2
    assert read(two_ranks / method / "test/captions.json") == captions
    assert read(two_ranks / method / "predict/captions.json") == captions
    assert read(two_ranks / method / "test/metrics.json") == read(tmp_path / "test/metrics.json")


def test_a_rank_may_work_for_longer_than_ddps_timeout(two_ranks):
    assert read(two_ranks / "slow/test/metrics.json")["entire"]["CIDEr"] > 0
