"""What release c025baf stored opens, whole."""

import inspect
import shutil
import sys
from pathlib import Path

import pytest
import torch

import noc_lightning as noc
from noc_lightning.core.parts import _arguments_by_class
from noc_lightning.core.specs import named_classes
from noc_lightning.data.extraction import Extractor
from tests.helpers import EXPERIMENTS, ParsingOnly, read, trainer
from tests.releases.archives import rows_of, texts_in, unpack

CONFIGS = list(texts_in("c025baf", "experiments", ".yaml"))


@pytest.fixture
def release(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack("c025baf", tmp_path))
    return tmp_path


@pytest.mark.parametrize("method", ["crn", "p2c"])
def test_a_checkpoint_gives_the_captions_that_it_gave_and_its_store_is_reused(lightning, release, method, monkeypatch):
    before = read(f"{method}/test/captions.json")
    monkeypatch.setattr(Extractor, "_load", None)
    outcome = lightning("test", f"--config={method}/config.yaml", "--ckpt_path=last", "--trainer.accelerator=cpu")
    assert outcome.status == 0, outcome.err
    assert read(f"{method}/test/captions.json") == before


@pytest.mark.parametrize("method", ["crn", "p2c"])
def test_caption_carries_on_an_old_output_with_the_same_captions(lightning, release, method):
    output = Path(method, "captions.jsonl")
    before = rows_of(output)
    output.write_text(output.read_text().splitlines(keepends=True)[0])
    flags = [f"--ckpt_path={method}/checkpoints/last.ckpt", "--must-mention=okapi", f"--output={output}"]
    assert "4 are left" in lightning("caption", *(row["file"] for row in before), *flags, "--device=cpu").err
    assert [{key: row[key] for key in before[0]} for row in rows_of(output)] == before


@pytest.mark.parametrize("method", ["crn", "p2c"])
def test_a_run_resumes(lightning, release, method):
    before = torch.load(f"{method}/checkpoints/last.ckpt", weights_only=True)
    forced = {"22": "a zebra on the grass"}  # the tiny network wrote none that were worth keeping
    if method == "p2c":
        before["noc_lightning"]["assets"]["forced_captions"].update(forced)
        torch.save(before, "p2c/checkpoints/last.ckpt")
    Path("data/vectors.txt").unlink()
    outcome = lightning("fit", f"--config={method}/config.yaml", "--ckpt_path=last", "--trainer.max_epochs=4")
    assert outcome.status == 0, outcome.err
    after = torch.load(f"{method}/checkpoints/last.ckpt", weights_only=True)
    assert (before["noc_lightning"]["format"], after["noc_lightning"]["format"]) == (1, 2)
    assert after["global_step"] == before["global_step"] * 4 // 3
    if method == "p2c":
        assert after["noc_lightning"]["objectives"]["losses"]["self_training"]["captions"] == forced


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_loads_and_todays_file_of_its_name_means_the_same(release, name):
    def parsed(folder):
        bases = [line.split()[-1] for line in (release / "experiments" / name).open() if "# Override for" in line]
        return ParsingOnly("fit", [f"--config={folder / path}" for path in (*bases, name)]).config.as_dict()

    old, new = parsed(release / "experiments"), parsed(EXPERIMENTS)
    assert all(hasattr(noc, path.removeprefix("noc_lightning.")) for path in named_classes(old))
    mended = [
        ("authors_2", "init_from"),
        ("authors_3", "init_from"),
        ("demo/1_vivo", "word_vectors"),
        ("nocaps_sample", "constraints"),
        ("nocaps_sample", "length_penalty"),
    ]
    for config in (old, new):
        config.pop("config")
        # The full recipes now keep their batch size on fewer devices, and choose their checkpoint on COCO.
        config.pop("batch_devices")
        config["data"]["init_args"].pop("validate_on", None)
        if name in ("crn/coco_small_plus.yaml", "crn/own_photos.yaml"):  # the best recipe has become better
            del config["data"]["init_args"]["encoder"]
            del config["model"]["init_args"]["beam_size"], config["model"]["init_args"]["length_penalty"]
        for part, key in mended:
            if part in name:
                del config["model"]["init_args"][key]
    assert new == old


@pytest.fixture
def encoder_with_a_new_argument(monkeypatch):
    released = noc.TimmEncoder.__init__

    def constructor(self, name="resnet50.a1_in1k", pretrained=True, size=None, blur=0):
        released(self, name, pretrained, size)

    monkeypatch.setattr(noc.TimmEncoder, "__init__", constructor)
    _arguments_by_class.cache_clear()
    yield
    _arguments_by_class.cache_clear()


def test_an_argument_that_the_release_lacked_counts_as_its_default(release, encoder_with_a_new_argument, monkeypatch):
    module = noc.CRNModule.load_from_checkpoint("crn/checkpoints/last.ckpt")
    usual, blurred = (noc.TimmEncoder("test_resnet", False, 96, blur) for blur in (0, 1))
    assert "blur" in inspect.signature(noc.TimmEncoder.__init__).parameters and "blur" in usual.spec()["init_args"]
    assert usual.fingerprint() != blurred.fingerprint()
    monkeypatch.setattr(Extractor, "_load", None)
    assert trainer(release).predict(module, noc.DemoDataModule("data", encoder=usual, store="store"))
    with pytest.raises(noc.InputError, match="vision settings differ"):
        trainer(release).predict(module, noc.DemoDataModule("data", encoder=blurred, store="store"))


def test_the_full_files_of_the_release_and_a_users_own_parts(lightning, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(shared / "releases/c025baf", tmp_path / "copy", copy_function=shutil.copyfile))
    for folder in Path().glob("**/"):
        folder.chmod(0o755)
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "my_parts", raising=False)
    monkeypatch.setattr(Extractor, "_load", None)
    for run in ("runs/crn-demo", "runs/p2c-demo/3_reward"):
        before = read(f"{run}/test/captions.json")
        assert lightning("test", f"--config={run}/config.yaml", "--data.store=store").status == 0
        assert read(f"{run}/test/captions.json") == before
    flags = ["--config=experiments/p2c/demo/3_reward.yaml", "--config=my_parts.yaml", "--data.store=store"]
    outcome = lightning("fit", *flags, "--trainer.max_steps=2", "--trainer.default_root_dir=mine")
    assert outcome.status == 0, outcome.err
