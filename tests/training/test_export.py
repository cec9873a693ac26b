import json
import shutil
from functools import partial

import pytest
import torch
from huggingface_hub import ModelCard

import noc_lightning as noc
from noc_lightning.photos.loading import load_photo
from tests.drafting.documented import documented_inputs
from tests.helpers import read, write


@pytest.fixture
def photos(demo):
    return [demo / f"images/00000{number}.png" for number in range(1, 5)]


@pytest.mark.parametrize("method", ["crn", "p2c", "vlm"])
def test_an_export_captions_as_its_run_does(lightning, method, photos, demo, tmp_path, request):
    run = request.getfixturevalue(f"{method}_run")
    assert lightning("export", "--ckpt_path", run / "checkpoints/best.ckpt", tmp_path / "shared").status == 0
    assert {path.suffix for path in (tmp_path / "shared").iterdir()} == {".json", ".safetensors", ".md"}
    assert all(str(demo) not in path.read_text() for path in tmp_path.glob("shared/*.json"))
    assert ModelCard.load(tmp_path / "shared/README.md").data.pipeline_tag == "image-to-text"
    ours, theirs = (noc.Captioner.load(source) for source in (tmp_path / "shared", run))
    assert [result.row() for result in ours(photos)] == [result.row() for result in theirs(photos)]
    if method != "vlm":
        assert ours.drafter.category_ids == theirs.drafter.category_ids
    flags = [f"--data.root={demo}", f"--trainer.default_root_dir={tmp_path}/again"]
    assert lightning("predict", f"--ckpt_path={tmp_path}/shared", *flags).status == 0


@torch.no_grad()
def test_an_adapter_loads_with_plain_peft(lightning, vlm_run, captioners, photos, tmp_path):
    from peft import AutoPeftModel, PeftModel
    from transformers import AutoModelForImageTextToText

    assert lightning("export", "--ckpt_path", vlm_run, tmp_path).status == 0
    model, photo = noc.Captioner.load(vlm_run, "cpu").drafter.model, load_photo(photos[0])
    inputs, ours = documented_inputs("idefics3", captioners, [photo]), model.begin([photo]).next_scores
    base = AutoModelForImageTextToText.from_pretrained(
        read(tmp_path / "adapter_config.json")["base_model_name_or_path"]
    )
    assert not torch.allclose(base(**inputs).logits[:, -1].log_softmax(1), ours, atol=1e-3)
    for load in (
        partial(PeftModel.from_pretrained, base),
        AutoPeftModel.from_pretrained,
        AutoModelForImageTextToText.from_pretrained,
    ):
        assert torch.allclose(load(tmp_path)(**inputs).logits[:, -1].log_softmax(1), ours, atol=1e-4)


def test_a_name_on_the_hub(lightning, crn_run, photos, tmp_path, monkeypatch):
    """From the hub client's own cache, as after a download."""
    repository, commit = tmp_path / "models--someone--captioner", "0" * 40
    write(repository / "refs/main", commit)
    assert lightning("export", "--ckpt_path", crn_run, repository / "snapshots" / commit).status == 0
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert noc.Captioner.load("someone/captioner")(photos[0]).text == noc.Captioner.load(crn_run)(photos[0]).text
    with pytest.raises(noc.InputError, match="someone/other"):
        noc.Captioner.load("someone/other")


def test_the_card_gives_scores_only_of_its_own_checkpoint(lightning, crn_run, tmp_path):
    run = shutil.copytree(crn_run, tmp_path / "run")
    assert lightning("test", f"--ckpt_path={run}").status == 0
    score = f"| CIDEr | {100 * read(run / 'test/metrics.json')['entire']['CIDEr']:.1f} |"
    for name, phrase in (("best", score), ("last", "has not been scored")):
        assert lightning("export", f"--ckpt_path={run}/checkpoints/{name}.ckpt", tmp_path / "out").status == 0
        assert phrase in (tmp_path / "out/README.md").read_text()


def test_export_keeps_what_it_did_not_write(lightning, crn_run, tmp_path):
    theirs = write(tmp_path / "project/README.md", "My project")
    assert lightning("export", "--ckpt_path", crn_run, theirs.parent).refused(theirs)
    assert lightning("export", "--ckpt_path", crn_run, tmp_path / "out").status == 0
    card = write(tmp_path / "out/README.md", "My own words")
    for _ in range(2):
        assert "Kept" in lightning("export", "--ckpt_path", crn_run, tmp_path / "out").err
    assert (theirs.read_text(), card.read_text()) == ("My project", "My own words")


def test_a_folder_that_holds_no_captioner(lightning, crn_run, captioners, photos, tmp_path):
    assert lightning("caption", photos[0], "--ckpt_path", captioners / "git").refused("--model")
    assert lightning("export", "--ckpt_path", crn_run, tmp_path).status == 0
    write(tmp_path / "model.safetensors", (tmp_path / "model.safetensors").read_bytes()[:999])
    assert lightning("caption", photos[0], "--ckpt_path", tmp_path).refused("model.safetensors", "damaged")
    write(tmp_path / "config.json", json.dumps({"noc_lightning": {"format": 99}}))
    assert lightning("caption", photos[0], "--ckpt_path", tmp_path).refused("Upgrade")
