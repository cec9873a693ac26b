"""The checkpoint format, and what Lightning does not do by itself."""

import errno
import os
import shutil
import tempfile

import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import ModelCheckpoint

import noc_lightning as noc
from noc_lightning.training.checkpoint import AtomicCheckpointIO
from tests.helpers import EXPERIMENTS, arguments_for, read, succeed, trainer, weights, write

CRN = EXPERIMENTS / "crn/demo.yaml"
SHORT = ["--trainer.max_epochs=2", "--trainer.limit_train_batches=3", "--trainer.check_val_every_n_epoch=1"]


class OwnDetector(noc.DemoDetector):
    pass


def changed(checkpoint, path, change):
    content = torch.load(checkpoint, weights_only=True)
    change(content)
    torch.save(content, path)
    return path


def test_flags_override_the_checkpoint_and_the_checkpoint_the_config(lightning, crn_run, demo, tmp_path):
    flags = [f"--ckpt_path={crn_run}/checkpoints/best.ckpt", "--model.revision.variant=primary"]
    config = write(tmp_path / "other.yaml", CRN.read_text().replace("hidden_size: 96", "hidden_size: 7"))
    outcome = lightning(*arguments_for("test", config, demo, tmp_path, *flags))
    assert "settings stand in place of the config's for hidden_size" in outcome.err
    assert read(tmp_path / "test/metrics.json")["entire"]["F1"] == 0


def test_a_config_beside_a_checkpoint_need_not_name_the_models_class(lightning, crn_run, tmp_path):
    config = write(tmp_path / "mine.yaml", "model: {init_args: {hidden_size: 7}}")
    flags = [f"--ckpt_path={crn_run}", f"--config={config}", f"--trainer.default_root_dir={tmp_path}"]
    outcome = lightning("validate", *flags)
    assert outcome.status == 0
    assert "settings stand in place of the config's for hidden_size" in outcome.err


def test_a_run_resumes_after_its_configs_model_was_edited(lightning, demo, tmp_path):
    config = write(tmp_path / "mine.yaml", CRN.read_text())
    succeed("fit", config, demo, tmp_path, *SHORT, "--trainer.max_epochs=1")
    write(config, CRN.read_text().replace("hidden_size: 96", "hidden_size: 7"))
    outcome = lightning(*arguments_for("fit", config, demo, tmp_path, *SHORT, "--ckpt_path=last"))
    assert "settings stand in place of the config's for hidden_size" in outcome.err
    assert torch.load(tmp_path / "checkpoints/last.ckpt")["global_step"] == 6


@pytest.mark.parametrize(
    ("flag", "phrase"), [("--model.hidden_size=7", "cannot change"), ("--data.regions=roi", "vision settings differ")]
)
def test_a_flag_that_cannot_apply_is_refused(lightning, crn_run, demo, flag, phrase):
    assert lightning(*arguments_for("test", CRN, demo, crn_run, flag)).refused(phrase)


def test_test_runs_in_the_folder_of_a_fit_and_leaves_its_config(lightning, crn_run, demo):
    config = (crn_run / "config.yaml").read_text()
    outcome = lightning(*arguments_for("test", CRN, demo, crn_run))
    assert (crn_run / "config.yaml").read_text() == config
    written = {path.name for path in (crn_run / "test").iterdir()}
    assert written == {"captions.json", "metrics.json", "statistics.npz", "config.yaml"}
    assert "before revision" in outcome.out
    assert read(crn_run / "test/metrics.json")["entire"]["F1"] >= 0.9
    columns = next(crn_run.glob("logs/*/metrics.csv")).read_text().splitlines()[0].split(",")
    assert {"val/loss", "val/CIDEr", "val/F1"} <= set(columns)


def test_last_moves_on_when_best_does_not(demo, tmp_path):
    succeed("fit", CRN, demo, tmp_path, *SHORT, "--model.learning_rate=0")
    assert [torch.load(tmp_path / f"checkpoints/{name}.ckpt")["epoch"] for name in ("best", "last")] == [0, 1]


def test_files_of_a_fresh_fit_are_not_read_again(crn_run, p2c_run, demo, tmp_path):
    runs = {
        CRN: (shutil.copy(demo / "vectors.txt", tmp_path), "word_vectors"),
        EXPERIMENTS / "p2c/demo/3_reward.yaml": (shutil.copy(p2c_run / "checkpoints/last.ckpt", tmp_path), "init_from"),
    }
    for config, (path, name) in runs.items():
        succeed("fit", config, demo, tmp_path / name, *SHORT, "--trainer.max_epochs=1", f"--model.{name}={path}")
        os.remove(path)
        succeed("fit", config, demo, tmp_path / name, *SHORT, "--ckpt_path=last")
        assert torch.load(tmp_path / name / "checkpoints/last.ckpt")["global_step"] == 6


def test_nor_does_a_run_that_resumes_from_python_read_them(p2c_run, demo, tmp_path):
    files = {"init_from": p2c_run / "checkpoints/last.ckpt", "word_vectors": demo / "vectors.txt"}
    files = {name: shutil.copy(path, tmp_path) for name, path in files.items()}

    def fit(epochs, ckpt_path=None):
        stage = {"self_critical": noc.SelfCritical(), "repetition_reward": noc.RepetitionReward(photos="all")}
        fitting = trainer(tmp_path, max_epochs=epochs, limit_train_batches=1, limit_val_batches=0)
        fitting.fit(noc.P2CModule("tiny-bert", **files, **stage), noc.DemoDataModule(demo), ckpt_path=ckpt_path)
        fitting.save_checkpoint(tmp_path / "saved.ckpt")
        return fitting.global_step

    fit(1)
    for path in files.values():
        os.remove(path)
    assert [fit(epochs, tmp_path / "saved.ckpt") for epochs in (2, 3)] == [2, 3]


def test_validate_scores_the_val_photos_as_fit_did(lightning, crn_run, demo, tmp_path):
    path = crn_run / "checkpoints/best.ckpt"
    assert lightning(*arguments_for("validate", CRN, demo, tmp_path, f"--ckpt_path={path}")).status == 0
    (best,) = (state for name, state in torch.load(path)["callbacks"].items() if "Best" in name)
    assert read(tmp_path / "validate/metrics.json")["entire"]["CIDEr"] == pytest.approx(best["best_model_score"].item())
    ids = [row["image_id"] for row in read(tmp_path / "validate/captions.json")]
    assert ids == [record.id for record in noc.DemoDataModule(demo).records("val")]


def test_captioning_needs_neither_the_users_training_classes_nor_trust(lightning, p2c_run, demo, tmp_path):
    def name_absent_classes(content):
        absent = {"class_path": "absent.Part", "init_args": {}}
        content["noc_lightning"]["module"]["init_args"].update(extra_losses=[absent], association=absent)

    path = changed(p2c_run / "checkpoints/best.ckpt", tmp_path / "mine.ckpt", name_absent_classes)
    assert "zebra" in lightning("caption", "--ckpt_path", path, demo / "images/000001.png").out
    assert lightning("predict", f"--ckpt_path={path}").status == 0
    assert lightning("fit", f"--ckpt_path={path}").refused("absent.Part", "trust")


def test_objects_are_stored_as_plain_specifications(p2c_run):
    saved = torch.load(p2c_run / "checkpoints/best.ckpt", weights_only=True)["noc_lightning"]
    assert saved["format"] == 2
    assert saved["module"]["init_args"]["association"]["class_path"] == "noc_lightning.VifidelAssociation"
    assert saved["vision"]["encoder"]["init_args"] == {"name": "test_resnet", "pretrained": False, "size": 96}


@pytest.mark.parametrize("name", ["crn/demo", "p2c/demo/1_vivo", "p2c/demo/2_paraphrase", "p2c/demo/3_reward", "vlm"])
def test_a_resumed_run_equals_an_unbroken_one(demo, p2c_run, vlm_config, tmp_path, name):
    config = vlm_config if name == "vlm" else EXPERIMENTS / f"{name}.yaml"
    flags = [*SHORT, "--trainer.accelerator=cpu"]  # a GPU adds in any order
    if "p2c" in name:
        flags.append(f"--model.init_from={p2c_run}/checkpoints/last.ckpt")
    if "paraphrase" in name:
        flags += [f"--model.{loss}.from_epoch=0" for loss in ("paraphrasing", "self_training")]
    succeed("fit", config, demo, tmp_path / "whole", *flags)
    succeed("fit", config, demo, tmp_path / "broken", *flags, "--trainer.max_epochs=1")
    halfway = weights(tmp_path / "broken/checkpoints/last.ckpt")
    succeed("fit", config, demo, tmp_path / "broken", *flags, "--ckpt_path=last")
    whole, resumed = (weights(tmp_path / run / "checkpoints/last.ckpt") for run in ("whole", "broken"))
    assert all(torch.equal(whole[key], resumed[key]) for key in whole)
    assert not all(torch.equal(whole[key], halfway[key]) for key in whole)


@pytest.mark.parametrize("saved_at", [2, 4, 6])
def test_a_run_resumes_in_the_middle_of_an_epoch(demo, tmp_path, saved_at):
    def fit(ckpt_path=None, **settings):
        torch.manual_seed(0)
        module = noc.CRNModule("vectors.txt", hidden_size=8, embedding_size=8, epoch_decay=0.5)
        trainer(tmp_path, max_epochs=2, **settings).fit(module, noc.DemoDataModule(demo), ckpt_path=ckpt_path)
        return module.state_dict()

    saving = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=2, save_top_k=-1)
    whole = fit(callbacks=[saving], enable_checkpointing=True)
    resumed = fit(tmp_path / f"step={saved_at}.ckpt")
    assert all(torch.equal(whole[key], resumed[key]) for key in whole)


class Crash(Callback):
    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        if batch_idx == 3:
            raise ZeroDivisionError


def test_a_long_epoch_is_saved_by_time(demo, tmp_path):
    with pytest.raises(ZeroDivisionError):
        succeed("fit", CRN, demo, tmp_path, "--checkpoint_minutes=1e-7", f"--trainer.callbacks={__name__}.Crash")
    assert torch.load(tmp_path / "checkpoints/last.ckpt")["global_step"] == 3


def test_a_checkpoint_is_staged_beside_its_target_and_a_full_disk_spares_the_old(demo, tmp_path, monkeypatch):
    fitting = trainer(tmp_path, limit_train_batches=1, limit_val_batches=0)
    fitting.fit(noc.CRNModule("vectors.txt", hidden_size=8, embedding_size=8), noc.DemoDataModule(demo))
    assert isinstance(fitting.strategy.checkpoint_io, AtomicCheckpointIO)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    path = tmp_path / "saved/last.ckpt"
    write(path.with_name(".last.ckpt.draft-killed"), b"half")
    fitting.save_checkpoint(path)
    before = path.read_bytes()

    def fill_the_disk(content, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(torch, "save", fill_the_disk)
    with pytest.raises(noc.InputError, match="No space left"):
        fitting.save_checkpoint(path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_a_new_fit_spares_another_runs_checkpoints(lightning, crn_run, demo, tmp_path):
    run = shutil.copytree(crn_run / "checkpoints", tmp_path / "checkpoints").parent
    assert lightning(*arguments_for("fit", CRN, demo, run)).refused("--ckpt_path", "--overwrite")
    succeed("fit", CRN, demo, run, *SHORT, "--overwrite")
    assert torch.load(run / "checkpoints/best.ckpt")["epoch"] <= 1


def test_bad_checkpoints(lightning, crn_run, p2c_run, demo, tmp_path):
    good = crn_run / "checkpoints/best.ckpt"
    flipped = bytearray(good.read_bytes())
    flipped[len(flipped) // 2] ^= 1
    cases = {
        p2c_run / "checkpoints/best.ckpt": "P2CModule",
        write(tmp_path / "cut.ckpt", good.read_bytes()[:5000]): "damaged",
        write(tmp_path / "flipped.ckpt", bytes(flipped)): "damaged",
        changed(good, tmp_path / "new.ckpt", lambda c: c["noc_lightning"].update(format=3)): "Upgrade",
        changed(good, tmp_path / "other.ckpt", lambda c: c.pop("noc_lightning")): "not written by",
        changed(good, tmp_path / "pickle.ckpt", lambda c: c.update(extra=Crash())): "could run code",
        changed(good, tmp_path / "less.ckpt", lambda c: c["state_dict"].popitem()): "do not fit",
        tmp_path / "absent.ckpt": "no such file",
    }
    for path, phrase in cases.items():
        assert lightning(*arguments_for("test", CRN, demo, tmp_path, f"--ckpt_path={path}")).refused(path, phrase)


def test_a_foreign_class_is_imported_only_on_trust(lightning, crn_run, demo, tmp_path):
    def name_own_detector(content):
        content["noc_lightning"]["vision"]["detector"]["class_path"] = f"{__name__}.OwnDetector"

    path = changed(crn_run / "checkpoints/best.ckpt", tmp_path / "own.ckpt", name_own_detector)
    assert lightning("caption", "--ckpt_path", path, demo / "images/000001.png").refused("OwnDetector", "trust")
    assert isinstance(noc.Captioner.load(path, trust_classes=True).drafter.vision.detector, OwnDetector)
