"""Every full recipe, through all its stages, on a tiny copy of the real data that is downloaded from loopback."""

import shutil
import zipfile

import pytest
import torch
import yaml

from noc_lightning.cli import stages
from noc_lightning.cli.main import main
from tests.cli.test_configs import part
from tests.helpers import EXPERIMENTS, QUIET, Server, arguments_for, read, write

RECIPES = {
    "nocaps": ["p2c/nocaps"],
    "vinvl": ["p2c/nocaps"],
    "authors": [f"p2c/nocaps/ablations/authors_{stage}.yaml" for stage in ("1_vivo", "2_paraphrase", "3_reward")],
    "nocaps_xd": ["p2c/nocaps/1_vivo.yaml", "p2c/nocaps_xd"],
    "karpathy": ["p2c/nocaps/1_vivo.yaml", "p2c/karpathy"],
    "crn": ["crn/held_out_coco.yaml"],
    "vlm": ["vlm/nocaps.yaml"],
}


@pytest.fixture(scope="module")
def official(benchmarks, tmp_path_factory):
    """The official servers' files, at their own paths."""
    served, coco = tmp_path_factory.mktemp("served"), benchmarks / "coco"
    archives = {f"zips/{path.name}.zip": list(path.iterdir()) for path in coco.glob("*201[47]")}
    archives |= {f"annotations/annotations_trainval{y}.zip": coco.glob(f"annotations/*{y}*") for y in (2014, 2017)}
    archives["people/karpathy/deepimagesent/caption_datasets.zip"] = [coco / "dataset_coco.json"]
    for name, paths in archives.items():
        with zipfile.ZipFile(write(served / name, b""), "w") as members:
            for path in paths:
                members.write(path, path.relative_to(coco))
    for path in (benchmarks / "open-images").iterdir():
        if path.is_dir():
            shutil.copytree(path, served / path.name)
        else:
            subset = path.name.split("-")[0] if path.name.startswith(("train", "validation")) else ""
            write(served / "openimages/2018_04" / subset / path.name, path.read_bytes())
    shutil.copytree(benchmarks / "nocaps", served / "nocaps")
    shutil.copy(benchmarks / "nocaps/nocaps_val_4500_captions.json", served)
    with Server(served) as server:
        yield server


def small_models(name, demo, tiny, captioners):
    """Only the frozen models and the sizes change. A recipe's own losses, data and paths stay."""
    data = {"encoder": part("TimmEncoder", name="test_resnet", pretrained=False, size=96), "num_workers": 0}
    data["detector"] = part("DemoDetector")
    model = {"word_vectors": str(demo / "vectors.txt"), "max_length": 5, "java_metrics": False}
    if name == "crn":
        model |= {"embedding_size": 8, "hidden_size": 8, "min_word_count": 1}
        data |= {"root": "data/coco", "held_out": ["zebra", "bus", "pizza"]}
    else:
        model["association"] = part("ClipAssociation", model=part("TransformersClip", name=str(tiny / "clip")))
    if name == "vlm":
        model |= {"pretrained": str(captioners / "idefics3"), "word_model": str(tiny / "clip")}
    elif name != "crn":
        model["bert"] = str(demo / "tiny-bert")
    return {"model": {"init_args": model}, "data": {"init_args": data}}


@pytest.mark.parametrize("name", RECIPES)
def test_a_full_recipe(name, lightning, official, benchmarks, demo, tiny, captioners, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_stage(*arguments):
        is_paraphrasing = "paraphrase" in arguments[1] or name == "vlm"
        return main([*arguments, *[f"--model.paraphrasing.paraphraser.name={demo}/tiny-bert"] * is_paraphrasing])

    monkeypatch.setattr(stages, "_lightning", run_stage)
    shutil.copytree(benchmarks / "cc", "data/conceptual-captions")  # these two cannot be downloaded
    for features in ("coco", "open-images", "nocaps-val"):
        write(tmp_path / f"data/vinvl/{features}.yaml", f"feature: {features}.tsv\nlabel: {features}.labels.tsv\n")
        for ours, theirs in ((".tsv", "features.tsv"), (".labels.tsv", "labels.tsv")):
            rows = (benchmarks / "vinvl" / theirs).read_text() if features == "coco" else ""
            write(tmp_path / f"data/vinvl/{features}{ours}", rows)
    flags = [f"--config={EXPERIMENTS}/p2c/nocaps/vinvl_features.yaml"] * (name == "vinvl")
    flags += [f"--config={write(tmp_path / 'small.yaml', yaml.dump(small_models(name, demo, tiny, captioners)))}"]
    flags += ["--data.download=true", f"--data.mirror={official.url}", "--output=runs", *QUIET]
    short = {"max_epochs": 3 if name == "vlm" else 1, "check_val_every_n_epoch": 1, "num_sanity_val_steps": 0}
    short |= {"limit_train_batches": 1, "limit_val_batches": 1, "precision": "32-true", "devices": 1}
    flags += [f"--trainer.{key}={value}" for key, value in short.items()]
    outcome = lightning("recipe", *(EXPERIMENTS / stage for stage in RECIPES[name]), *flags)
    assert outcome.status == 0, outcome.err
    (scores,) = tmp_path.glob("runs/seed-0/*/test/metrics.json")
    assert "CIDEr" in read(scores)["entire"] and "chosen on these very photos" not in outcome.out


@pytest.mark.parametrize(("meant_for", "flags", "steps"), [(4, [], 2), (4, ["--trainer.accumulate_grad_batches=2"], 4)])
def test_a_recipes_batch_size_is_kept_or_the_change_is_named(lightning, demo, tmp_path, meant_for, flags, steps):
    flags = [*flags, f"--batch_devices={meant_for}", "--trainer.max_epochs=1", "--data.batch_size=14"]
    outcome = lightning(*arguments_for("fit", EXPERIMENTS / "crn/demo.yaml", demo, tmp_path, *flags))
    assert torch.load(tmp_path / "checkpoints/last.ckpt")["global_step"] == steps
    assert ("the recipe's takes 4" in outcome.err) == (steps == 4)
