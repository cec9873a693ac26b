"""`recipe`, `compare`, loggers, and changing a part's class."""

import csv
import io
import statistics
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from noc_lightning.cli import stages
from noc_lightning.cli.compare_tables import print_comparison
from noc_lightning.cli.main import main
from noc_lightning.metrics.base import Sample
from noc_lightning.metrics.comparison import Estimate, System, compare
from noc_lightning.metrics.saved import write_statistics
from noc_lightning.metrics.suite import Suite
from noc_lightning.outputs.plots import plot_metrics
from tests.helpers import EXPERIMENTS, QUIET, ParsingOnly, read, succeed, write

HEADER = "# pytorch_lightning==2\n"
SHORT = ["--trainer.max_epochs=1", "--trainer.limit_train_batches=2", "--trainer.check_val_every_n_epoch=1"]


@pytest.fixture
def run_recipe(lightning, demo, tmp_path, monkeypatch):
    """Its stages run in this process, and `calls` lists them."""

    def run(*flags):
        run.calls.clear()
        usual = [EXPERIMENTS / "p2c/demo", f"--data.root={demo}", f"--output={tmp_path}", *SHORT, *QUIET]
        return lightning("recipe", *usual, *flags)

    run.calls = []
    monkeypatch.setattr(stages, "_lightning", lambda *arguments: run.calls.append(arguments) or main(arguments))
    return run


def test_a_recipe_runs_each_stage_from_its_own_seeds_and_carries_on(run_recipe, tmp_path):
    assert run_recipe("--seed=3").status == 0
    for before, stage in (("1_vivo", "2_paraphrase"), ("2_paraphrase", "3_reward")):
        saved = torch.load(tmp_path / "seed-3" / stage / "checkpoints/last.ckpt")["noc_lightning"]
        assert saved["seed"] == 3
        assert saved["module"]["init_args"]["init_from"] == str(tmp_path / "seed-3" / before / "checkpoints/last.ckpt")
    assert "CIDEr" in read(tmp_path / "seed-3/3_reward/test/metrics.json")["entire"]

    record = tmp_path / "seed-3/3_reward/recipe.json"
    write(record, read(record) | {"finished": False})
    assert run_recipe("--seed=3", "--no-test").status == 0
    assert [(call[0], call[-1]) for call in run_recipe.calls] == [("fit", "--ckpt_path=last")]
    assert run_recipe("--seed=3", "--model.learning_rate=1").refused("1_vivo", "learning_rate", "--overwrite")


def test_a_mistake_in_a_late_stage_stops_the_first(lightning, tmp_path):
    late = write(tmp_path / "late.yaml", f"extends: {EXPERIMENTS}/p2c/demo/3_reward.yaml\ntrainer: {{max_epoks: 1}}")
    assert lightning("recipe", EXPERIMENTS / "p2c/demo/1_vivo.yaml", late, f"--output={tmp_path}").refused("max_epoks")
    assert not (tmp_path / "seed-0").exists()


def test_a_recipe_passes_on_its_stages_exit_status(lightning, tmp_path):
    flags = [f"--output={tmp_path}", f"--data.root={tmp_path}", "--data.detections=absent.json"]
    assert lightning("recipe", EXPERIMENTS / "crn/coco_small.yaml", *flags).status == 2


def test_a_stage_from_another_seed_is_pointed_out(lightning, p2c_run, demo, tmp_path):
    flags = [f"--model.init_from={p2c_run}", f"--data.root={demo}", f"--trainer.default_root_dir={tmp_path}", *SHORT]
    outcome = lightning("fit", f"--config={EXPERIMENTS}/p2c/demo/3_reward.yaml", *flags, "--seed_everything=1")
    assert outcome.status == 0 and "trained with seed 0, and this run has seed 1" in outcome.err


@pytest.mark.parametrize("name", ["+ association reward", "long-" * 50])
def test_a_table_of_many_metrics_cuts_nothing_and_fits_a_terminal(capsys, name):
    metrics = ["CIDEr", "Fluency_CIDEr", "Object_precision", "Object_recall", "CHAIRs", "Repeats", "F1"]
    rows = [dict.fromkeys(metrics, Estimate(1.234, 0.1, -0.105, (-0.2, 0.1)))] * 2
    print_comparison([SimpleNamespace(name=own, scores=[{}, {}]) for own in ("base", name)], rows, "text")
    printed = capsys.readouterr().out
    assert all(f" {metric} difference" in printed for metric in metrics) and name in printed
    assert printed.count("123.4 ± 10.0") == printed.count("-10.5 [-20.0, +10.0]") == 2 * len(metrics)
    assert max(map(len, printed.splitlines())) <= len(name) + 110


def measured(right, photos=40):
    """The first `right` photos get their reference as their caption, so ROUGE-L is right / photos."""
    samples = [Sample(n, f"thing{n}" if n < right else "nothing", [f"thing{n}"]) for n in range(photos)]
    suite = Suite(java=False)
    return samples, suite, suite.measure(samples)


def scored_run(folder, right, seed, photos=40, **model):
    samples, suite, groups = measured(right, photos)
    write(folder / "test/metrics.json", {group: part.scores() for group, part in groups.items()})
    write_statistics(folder / "test/statistics.npz", groups, samples, suite)
    config = {"seed_everything": seed, "trainer": {"default_root_dir": str(folder)}, "model": {"init_args": model}}
    for place in (folder, folder / "test"):
        write(place / "config.yaml", HEADER + yaml.dump(config))
    return folder


def test_seeds_share_a_row_with_their_mean_and_spread(lightning, tmp_path):
    for seed, right in enumerate((10, 12, 17)):
        scored_run(tmp_path / f"runs/base/seed-{seed}", right, seed)
        scored_run(tmp_path / f"runs/=more_beams/seed-{seed}", right + 16, seed, beam_size=3)
    runs = [tmp_path / "runs/base", *sorted((tmp_path / "runs/=more_beams").iterdir()), "--metrics=rouge_l"]
    base, more = csv.DictReader(io.StringIO(lightning("compare", *runs, "--format=csv").out))
    assert (base["run"], more["run"], more["seeds"], base["difference"]) == ("base", "'=more_beams", "3", "")
    assert float(base["mean"]) == 32.5 and float(more["difference"]) == 40
    assert float(base["standard_deviation"]) == pytest.approx(statistics.stdev([25, 30, 42.5]), abs=1e-3)
    assert 15 < float(more["low"]) < 40 < float(more["high"]) < 65
    assert "32.5 ± 9.0" in lightning("compare", *runs).out
    assert "| =more\\_beams | 3 | 72.5 ± 9.0 | +40.0 [+" in lightning("compare", *runs, "--format=markdown").out
    assert r"=more\_beams & 3 & 72.5 $\pm$ 9.0 & $+40.0\ [+" in lightning("compare", *runs, "--format=latex").out


def test_the_interval_is_paired_and_widens_with_the_seeds_spread():
    def span(first, second):
        systems = [[measured(right)[2]["entire"] for right in rights] for rights in (first, second)]
        systems = [System("", [run.scores() for run in runs], runs) for runs in systems]
        return compare(systems, ["ROUGE_L"], 2000, 0)[1]["ROUGE_L"].interval

    assert span([20], [20]) == (0, 0)
    # The difference is then the share of resampled photos that are among eight, which is binomial.
    expected = np.percentile(np.random.default_rng(0).binomial(40, 0.2, 100_000) / 40, [2.5, 97.5])
    assert span([20], [28]) == pytest.approx(expected, abs=0.026)
    assert span([10, 20, 30], [18, 28, 38])[0] < 0 < span([20, 20, 20], [28, 28, 28])[0]


def test_runs_that_differ_in_an_earlier_stage_have_rows_of_their_own(lightning, tmp_path):
    for name, rate in (("a", 1), ("b", 1), ("c", 2)):
        write(
            tmp_path / f"first/{name}/config.yaml",
            HEADER + yaml.dump({"model": {"init_args": {"learning_rate": rate}}}),
        )
        scored_run(tmp_path / "last" / name, 9, name, init_from=str(tmp_path / f"first/{name}/checkpoints/last.ckpt"))
    rows = csv.DictReader(io.StringIO(lightning("compare", tmp_path / "last", "--format=csv", "--metrics=CIDEr").out))
    assert [row["seeds"] for row in rows] == ["2", "1"]


def test_what_cannot_be_compared(lightning, tmp_path):
    first, other = scored_run(tmp_path / "a", 9, 0), scored_run(tmp_path / "b", 9, 0, photos=30)
    assert lightning("compare", first, other).refused("different photos")
    assert lightning("compare", tmp_path / "absent").refused("no such run")
    assert lightning("compare", first, "--metrics=SPICE").refused("spice", "CIDEr")
    assert lightning("compare", first, "--group=out-domain").refused("out-domain", "entire")
    old = scored_run(tmp_path / "old", 12, 0, beam_size=2)
    (old / "test/statistics.npz").unlink()
    outcome = lightning("compare", first, old, "--metrics=ROUGE_L")
    assert "+7.5" in outcome.out and "[" not in outcome.out and "No interval" in outcome.err


def test_compare_reads_what_test_wrote(lightning, crn_run, demo, tmp_path):
    for variant in ("full", "primary"):
        flags = [f"--ckpt_path={crn_run}", f"--model.revision.variant={variant}"]
        succeed("test", EXPERIMENTS / "crn/demo.yaml", demo, tmp_path / variant, *flags)
    _, primary = csv.DictReader(io.StringIO(lightning("compare", tmp_path, "--format=csv", "--metrics=F1").out))
    full = 100 * read(tmp_path / "full/test/metrics.json")["entire"]["F1"]
    assert float(primary["difference"]) == pytest.approx(-full, abs=1e-3) and float(primary["high"]) < 0


def test_tensorboard_shows_photos_and_the_csv_log_stays(demo, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    succeed("fit", EXPERIMENTS / "crn/demo.yaml", demo, tmp_path, *SHORT, "--logger=tensorboard")
    events = EventAccumulator(str(tmp_path / "tensorboard/version_0")).Reload()
    assert "val/CIDEr" in events.Tags()["scalars"] and len(events.Tags()["images"]) == 8
    picture = np.asarray(Image.open(io.BytesIO(events.Images("val/photos/0")[0].encoded_image_string)))
    assert (picture[-70:] < 100).any()  # the caption
    assert "val/CIDEr" in next(tmp_path.glob("logs/*/metrics.csv")).read_text()


def test_wandb_shows_photos_and_the_csv_log_stays(demo, tmp_path, monkeypatch):
    import wandb

    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
    succeed("fit", EXPERIMENTS / "crn/demo.yaml", demo, tmp_path, *SHORT, "--logger=wandb")
    captions = wandb.run.summary["val/photos"]["captions"]
    wandb.teardown()
    assert len(captions) == 8 and list(tmp_path.glob("wandb/offline-run-*/files/media/images/val/*.png"))
    assert "val/CIDEr" in next(tmp_path.glob("logs/*/metrics.csv")).read_text()


@pytest.mark.parametrize(
    "change",
    [
        ["--data.encoder.class_path=noc_lightning.TransformersEncoder"],
        ["--data.init_args.encoder", "TransformersEncoder"],
        ["--data.encoder={class_path: noc_lightning.TransformersEncoder}"],
        ["--config={other}"],
    ],
)
def test_a_part_of_another_class_starts_afresh(change, tmp_path):
    other = {"data": {"init_args": {"encoder": {"class_path": "noc_lightning.TransformersEncoder"}}}}
    flags = [flag.replace("{other}", str(write(tmp_path / "other.yaml", other))) for flag in change]
    data = ParsingOnly("fit", [f"--config={EXPERIMENTS}/crn/coco_small.yaml", *flags]).config.data.init_args
    assert data.encoder.init_args.as_dict() == {"name": "google/siglip-base-patch16-224", "size": None}
    assert data.detector.init_args.shortest_side == 480


def test_a_part_of_the_same_class_keeps_its_settings():
    flags = [f"--config={EXPERIMENTS}/crn/coco_small.yaml", "--data.encoder=TimmEncoder"]
    assert ParsingOnly("fit", flags).config.data.init_args.encoder.init_args.size == 256


def test_a_fit_leaves_a_plot_beside_its_metrics(demo, tmp_path, monkeypatch):
    monkeypatch.setattr("noc_lightning.outputs.plots.plot_metrics", plot_metrics)
    succeed(
        "fit", EXPERIMENTS / "crn/demo.yaml", demo, tmp_path, "--trainer.max_epochs=4", "--trainer.log_every_n_steps=2"
    )
    (table,) = tmp_path.glob("logs/*/metrics.csv")
    plot = Image.open(table.with_suffix(".png"))
    assert {(0x2F, 0x6F, 0xDE), (0xD1, 0x49, 0x5B)} <= {colour for _, colour in plot.convert("RGB").getcolors(10**6)}
