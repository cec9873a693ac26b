"""No command destroys what it did not write, and a rerun is never stale."""

import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import yaml
from pytorch_lightning import Callback

import noc_lightning as noc
from noc_lightning import captioner as front_door
from noc_lightning.cli.main import main
from noc_lightning.outputs import report, report_files
from tests.helpers import EXPERIMENTS, ROOT, arguments_for, read, succeed, write

CRN = EXPERIMENTS / "crn/demo.yaml"
SHORT = ["--trainer.max_epochs=1", "--trainer.limit_train_batches=2", "--trainer.check_val_every_n_epoch=1"]


@pytest.fixture
def photos(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(1, 6):
        write(tmp_path / f"photos/{number}.png", (demo / f"images/{number:06d}.png").read_bytes())
    return tmp_path / "photos"


@pytest.fixture
def caption(lightning, crn_run, photos):
    return lambda *arguments: lightning("caption", "--ckpt_path", crn_run, *arguments)


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def everything_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("flag", "name", "content"),
    [
        ("--output", "names.json", ["okapi"]),
        ("--output", "coco.json", {"annotations": [{"image_id": 1, "caption": "by hand"}]}),
        ("--output", "mine.json", [{"file": "1.png", "caption": "by hand"}]),
        ("--output", "train.jsonl", '{"file": "1.png", "caption": "by hand"}\n'),
        ("--output", "train.jsonl", "notes with no line end"),
        ("--output", "mine.csv", "file,caption\n1.png,by hand\n"),
        ("--report", "index.html", "<!doctype html><p>My page"),
    ],
)
def test_caption_replaces_no_file_of_the_users(caption, tmp_path, flag, name, content):
    write(tmp_path / name, content)
    before = everything_in(tmp_path)
    assert caption("photos", flag, name).refused(name)
    assert everything_in(tmp_path) == before


@pytest.mark.parametrize("flags", [["--output=out.json"], ["--output=out.csv"], ["--report=out.html"]])
def test_a_run_that_captions_nothing_leaves_the_output_whole(caption, tmp_path, flags, monkeypatch):
    assert caption("photos/1.png", *flags).status == caption("photos", *flags).status == 0
    write(tmp_path / "broken/a.jpg", b"")
    before = everything_in(tmp_path)
    assert caption("broken", *flags).status == 2
    interrupt_after(0, monkeypatch)
    assert caption("photos", *flags, "--must-mention=okapi").status == 1
    assert everything_in(tmp_path) == before


def interrupt_after(batches, monkeypatch):
    usual, calls = front_door.begin_captions, []

    def begin_captions(*arguments):
        calls.append(None)
        if len(calls) == batches + 1:
            raise KeyboardInterrupt
        return usual(*arguments)

    monkeypatch.setattr(front_door, "begin_captions", begin_captions)


def test_a_later_page_spares_the_users_file_of_its_name(caption, tmp_path, monkeypatch):
    monkeypatch.setattr(report_files, "PHOTOS_A_PAGE", 2)
    write(tmp_path / "out-3.html", "mine")
    assert caption("photos", "--report=out.html").refused("out-3.html")


def test_a_rerun_with_other_settings_redoes_its_own_photos_and_going_back_is_free(caption):
    caption("photos", "--output=out.jsonl")
    before = rows_of("out.jsonl")
    assert caption("photos/2.png", "--output=out.jsonl", "--must-mention=okapi").status == 0
    assert ["okapi" in row["caption"] for row in rows_of("out.jsonl")] == [False, True, False, False, False]
    assert "0 are left" in caption("photos", "--output=out.jsonl").err and rows_of("out.jsonl") == before


def test_a_rerun_redoes_a_photo_that_changed_or_has_other_detections(caption, photos, tmp_path):
    flags = ["photos", "--output=out.jsonl", "--detections", write(tmp_path / "d.csv", "file,names\n1.png,okapi\n")]
    caption(*flags)
    shutil.copy(photos / "2.png", photos / "3.png")
    os.utime(photos / "4.png", (1, 1))
    write(tmp_path / "d.csv", "file,names\n1.png,walrus\n")
    assert "1 are left" in caption(*flags).err
    rows = {row["file"][-5]: row["caption"] for row in rows_of("out.jsonl")}
    assert len(rows_of("out.jsonl")) == 5 and rows["3"] == rows["2"] and "walrus" in rows["1"]
    write(tmp_path / "d.csv", "file,names\nelsewhere.png,okapi\n")
    assert caption(*flags).refused("names none")


@pytest.mark.parametrize("is_old", [False, True])
def test_a_rerun_from_another_folder_or_by_another_path_doubles_no_row(caption, photos, tmp_path, monkeypatch, is_old):
    output = tmp_path / "results/out.jsonl"
    caption("photos", "--output", output)
    if is_old:
        write(output, "".join(json.dumps({k: row[k] for k in row if k != "made"}) + "\n" for row in rows_of(output)))
    (tmp_path / "link").symlink_to(photos)
    monkeypatch.chdir(photos)
    assert "0 are left" in caption(".", "../link", photos / "1.png", "--output", output).err
    assert len(rows_of(output)) == 5


def test_a_photo_of_the_same_path_from_another_folder_gets_its_own_row(caption, photos, tmp_path, monkeypatch):
    caption("photos/1.png", "--output=out.jsonl")
    write(tmp_path / "other/photos/1.png", (photos / "2.png").read_bytes())
    monkeypatch.chdir(tmp_path / "other")
    assert caption("photos", "--output=../out.jsonl").status == 0
    assert [row["made"]["path"] for row in rows_of("../out.jsonl")] == ["photos/1.png", "other/photos/1.png"]


def test_two_runs_share_a_file(crn_run, photos):
    call = ["caption", "photos", f"--ckpt_path={crn_run}", "--output=out.jsonl", "--batch-size=1"]
    noc.Captioner.load(crn_run)  # imports take turns anyway
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(main, [call, call])) == [0, 0]
    assert len(rows_of("out.jsonl")) == 5


def test_an_interrupted_run_has_written_what_it_did_and_a_rerun_shows_every_photo(caption, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "PHOTOS_A_PAGE", 2)
    flags = ["--output=out.json", "--batch-size=1", "--report=out.html"]
    with monkeypatch.context() as patch:
        interrupt_after(2, patch)
        assert caption("photos", *flags).status == 1
    assert (tmp_path / "out.html").read_text().count("<article") == len(read("out.json")) == 2
    assert "3 are left" in caption("photos", *flags, "--sidecar=txt").err
    pages = [(tmp_path / name).read_text() for name in ("out.html", "out-2.html", "out-3.html")]
    assert sorted(re.findall(r'noc-title">photos/(\d)', "".join(pages))) == list("12345")
    assert [">next<" in page for page in pages] == [True, True, False]
    assert len(list(tmp_path.glob("photos/*.txt"))) == 5
    assert caption("photos/1.png", "--report=out.html").status == 0
    assert [path.name for path in tmp_path.glob("*.html")] == ["out.html"]


def test_a_name_of_any_bytes(caption, lightning, photos, tmp_path, demo):
    (photos / "1.png").rename(os.fsdecode(b"photos/caf\xe9.png"))
    table = write(tmp_path / "d.csv", "file,names\ncafé.png,okapi\n")
    for flags in ([], ["--output=o.csv", "--report=o.html", "--sidecar=xmp"], ["--output=o.jsonl"]):
        assert caption("photos", "--detections", table, *flags).status == 0
    assert "okapi" in rows_of("o.jsonl")[-1]["caption"] and os.path.exists(rows_of("o.jsonl")[-1]["file"])
    assert "photos/café.png" in (tmp_path / "o.csv").read_text()
    write(photos / "captions.csv", "file,caption,split\ncafé.png,a dog,val\n2.png,a dog,train\n3.png,a cat,val")
    data = noc.FolderDataModule(photos, encoder=noc.TimmEncoder("test_resnet", False, 96), detector=noc.DemoDetector())
    assert next(iter(data.eval_loader("val"))).ids == ["3.png", os.fsdecode(b"caf\xe9.png")]


def test_a_full_disk_names_the_file(caption, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    caption("photos")
    monkeypatch.setattr(os, "fsync", fsync)
    for name in ("out.json", "out.jsonl"):
        outcome = caption("photos", f"--output={name}")
        assert (outcome.status, outcome.err.splitlines()[-1]) == (1, f"error: {name}: No space left on device")


def test_a_reader_that_leaves_early_gets_no_error(crn_run, photos):
    command = [sys.executable, "-m", "noc_lightning", "caption", photos, f"--ckpt_path={crn_run}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert not re.search("rror|pipe", process.stderr.read())


def test_test_replaces_no_file_of_the_users(lightning, crn_run, demo, tmp_path):
    call, table = arguments_for("test", CRN, demo, tmp_path, f"--ckpt_path={crn_run}"), tmp_path / "captions.csv"
    assert lightning(*call, f"--report={write(table, 'file,caption')}").refused(table)
    theirs = write(tmp_path / "test/captions.json", {"annotations": []})
    assert lightning(*call).refused(theirs)
    assert everything_in(tmp_path).keys() == {table, theirs}


def test_fit_keeps_the_config_that_it_was_given(lightning, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = re.sub(r"  default_root_dir.*\n", "", CRN.read_text())
    config, notes = write(tmp_path / "config.yaml", text), write(tmp_path / "samples.txt", "my notes")
    assert lightning("fit", "--config=config.yaml", f"--data.root={demo}", *SHORT, "--report=val.html").status == 0
    assert (config.read_text(), notes.read_text()) == (text, "my notes")
    assert yaml.safe_load((tmp_path / "config.used.yaml").read_text())["trainer"]["max_epochs"] == 1
    assert (tmp_path / "val.html").read_text().count("<article") == 18


class Terminate(Callback):
    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        os.kill(os.getpid(), signal.SIGTERM)


def test_overwrite_loses_nothing_until_it_has_finished_and_leaves_nothing_stale(lightning, crn_run, demo, tmp_path):
    run = shutil.copytree(crn_run, tmp_path / "run")
    before, call = everything_in(run), arguments_for("fit", CRN, demo, run, "--overwrite", *SHORT)
    assert lightning(*call, "--model.word_vectors=absent.txt").refused("absent.txt")
    assert everything_in(run) == before
    assert lightning(*call, f"--trainer.callbacks={__name__}.Terminate").status == 1
    assert lightning(*arguments_for("test", CRN, demo, run)).refused("best.ckpt", "no such file")
    assert (run / ".replaced/checkpoints/best.ckpt").read_bytes() == before[run / "checkpoints/best.ckpt"]
    assert lightning(*call).status == 0
    assert not (run / ".replaced").exists()


@pytest.mark.parametrize("with_config", [False, True])
def test_a_resumed_run_has_its_saved_settings_unless_told_otherwise(lightning, demo, tmp_path, with_config):
    config, run = write(tmp_path / "mine.yaml", CRN.read_text()), tmp_path / "run"
    succeed("fit", config, demo, run, *SHORT, "--data.batch_size=5")
    saved, again = (run / "config.yaml").read_text(), ["fit", f"--ckpt_path={run}/checkpoints/last.ckpt"]

    def steps(*flags):
        assert lightning(*again, *[f"--config={config}"] * with_config, *flags).status == 0
        return torch.load(run / "checkpoints/last.ckpt")["global_step"]

    assert steps() == 2 and (run / "config.yaml").read_text() == saved
    assert steps("--trainer.max_epochs=2") == 4
    write(config, CRN.read_text().replace("max_epochs: 10", "max_epochs: 3"))
    assert steps() == (6 if with_config else 4)
    assert yaml.safe_load((run / "config.yaml").read_text())["data"]["init_args"]["batch_size"] == 5


@pytest.mark.parametrize(
    ("change", "phrases"),
    [
        ("trainer:\n  max_epochs: 1\n", ["mine.yaml", "line 29", "`trainer`", "line 3"]),
        ("    batch_size: 3\n", ["`batch_size`"]),
        ("    eval_batch_size:\n", ["data.eval_batch_size has no value"]),
        ("--model.learning_rate=-1", ["model.learning_rate", "0 or more"]),
        ("--model.learning_rate=.nan", ["learning_rate"]),
        ("--model.revision.min_score=2", ["model.revision.min_score", "0 to 1"]),
        ("--data.num_workers=-1", ["data.num_workers"]),
        ("--seed_everything=-1", ["seed_everything"]),
        ("--trainer.val_check_interval=999", ["val_check_interval"]),
        ("--trainer.limit_train_batches=0.001", ["limit_train_batches"]),
        ("--trainer.precision=bf16-true", ["trainer.precision", "bf16-mixed"]),
    ],
)
def test_a_wrong_value_gets_one_message_with_its_key(lightning, demo, tmp_path, change, phrases):
    flags = [change] if change.startswith("--") else []
    config = write(tmp_path / "mine.yaml", CRN.read_text() + ("" if flags else change))
    assert lightning(*arguments_for("fit", config, demo, tmp_path / "run", *flags)).refused(*phrases)
    assert not (tmp_path / "run/config.yaml").exists()
