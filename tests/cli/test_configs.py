"""Every config, and every pair of module and data, on tiny data and tiny networks."""

import re
from pathlib import Path

import pytest
import torch
import yaml

import noc_lightning as noc
from tests.helpers import EXPERIMENTS, QUIET, ParsingOnly, read, trainer, write

CONFIGS = sorted(
    path.relative_to(EXPERIMENTS).as_posix() for path in EXPERIMENTS.rglob("*.yaml") if path.parent.name != "vision"
)


def part(kind, **settings):
    return {"class_path": f"noc_lightning.{kind}", "init_args": settings}


def shrunk(name_of_file, settings, demo, benchmarks, tiny, p2c_run, srpl):
    """What replaces a config's data, pretrained models and sizes."""
    model, data = settings.model.init_args, settings.data.init_args
    small_data = {"encoder": part("TimmEncoder", name="test_resnet", pretrained=False, size=96), "num_workers": 0}
    small_data |= {"detector": part("DemoDetector"), "download": False}
    small_data |= {name: min(data[name], 3) for name in ("batch_size", "uncaptioned_batch_size", "eval_batch_size")}
    places = {
        "coco": "coco",
        "open_images": "open-images",
        "extra_captions": ["cc"],
        "region_features": ["vinvl/all.yaml"],
    }
    homes = {"HeldOutCOCO": "coco", "Karpathy": "coco", "Nocaps": "nocaps", "Folder": "own", "Demo": demo}
    places["root"] = homes[settings.data.class_path.rpartition(".")[2].removesuffix("DataModule")]
    for name, place in places.items():
        if data.get(name) or name == "root" or (name in ("coco", "open_images") and name in data):
            small_data[name] = [str(benchmarks / place[0])] if isinstance(place, list) else str(benchmarks / place)
    if name_of_file == "vlm/labels.yaml":
        small_data |= {
            "root": str(demo / "images"),
            "labels": str(write(Path("labels.csv"), "file,name\n000001.png,Rex\n")),
        }
    if "edition" in data:
        small_data["held_out"] = ["zebra", "bus", "pizza"]
    small = {"word_vectors": str(demo / "vectors.txt"), "bert": "tiny-bert", "max_length": 6, "java_metrics": False}
    small |= {"embedding_size": 8, "hidden_size": 8, "joint_size": 8, "min_word_count": 1, "layers": None}
    small |= {"pretrained": str(tiny.parent / "captioners/idefics3"), "word_model": str(tiny / "clip")}
    small |= {
        "init_from": None
        if data.region_features or not model.get("init_from")
        else str(p2c_run / "checkpoints/last.ckpt")
    }
    small = {name: value for name, value in small.items() if name in model}
    if "pretrained" in small:
        small["init_from"] = None
    if "bert" in small and not small["init_from"]:
        small["bert"] = str(demo / "tiny-bert")
    if model.get("paraphrasing"):
        small["paraphrasing"] = part("Paraphrasing", paraphraser={"name": str(demo / "tiny-bert")}, from_epoch=0)
    kind = model.association.class_path if model.get("association") else ""
    if "Clip" in kind:
        small["association"] = {"init_args": {"model": part("TransformersClip", name=str(tiny / "clip"))}}
    if "Srpl" in kind:
        small["association"] = {"init_args": {"checkpoint": str(srpl)}}
    short = {"max_epochs": 1, "limit_train_batches": 2, "limit_val_batches": 1, "check_val_every_n_epoch": 1}
    short |= {"precision": "32-true", "devices": 1, "num_sanity_val_steps": 0, "default_root_dir": "run"}
    return {"model": {"init_args": small}, "data": {"init_args": small_data}, "trainer": short, "batch_devices": None}


@pytest.fixture(scope="module")
def srpl(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("srpl")
    fitting = trainer(folder, limit_train_batches=1)
    fitting.fit(noc.SrplModule(8, 8), noc.DemoDataModule(demo))
    fitting.save_checkpoint(folder / "srpl.ckpt")
    return folder / "srpl.ckpt"


@pytest.mark.parametrize("name", CONFIGS)
def test_every_config_trains(name, lightning, demo, benchmarks, tiny, captioners, p2c_run, srpl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    configs = [f"--config={EXPERIMENTS / name}"]
    small = shrunk(name, ParsingOnly("fit", configs).config, demo, benchmarks, tiny, p2c_run, srpl)
    outcome = lightning("fit", *configs, f"--config={write(tmp_path / 'small.yaml', yaml.dump(small))}")
    assert outcome.status == 0, outcome.err
    saved = torch.load("run/checkpoints/best.ckpt", weights_only=True)
    assert saved["global_step"] == 2
    assert all(weight.isfinite().all() for weight in saved["state_dict"].values())


def parsed(*names):
    return ParsingOnly("fit", [f"--config={EXPERIMENTS / name}" for name in names]).config


@pytest.mark.parametrize("name", [name for name in CONFIGS if re.search(r"/(authors_)?[23]_", name)])
def test_a_later_stage_starts_from_the_stage_before_of_its_own_recipe(name):
    prefix, stage = re.search(r"/(authors_|)([23])_", name).groups()
    (earlier,) = [*(EXPERIMENTS / name).parent.glob(f"{prefix}{int(stage) - 1}_*")] or ["p2c/nocaps/1_vivo.yaml"]
    assert parsed(name).model.init_args.init_from.startswith(f"{parsed(earlier).trainer.default_root_dir}/checkpoints/")


def test_an_override_builds_on_its_base_or_on_the_config_before_it():
    assert parsed("crn/lrcn.yaml").model.init_args.hidden_size == 1024
    assert parsed("crn/demo.yaml", "crn/lrcn.yaml").model.init_args.hidden_size == 96


@pytest.mark.parametrize(("base", "phrase"), [("mine.yaml", "itself"), ("absent.yaml", "not there"), (3, "must be")])
def test_a_base_that_cannot_be_read(lightning, tmp_path, base, phrase):
    assert lightning("fit", f"--config={write(tmp_path / 'mine.yaml', f'extends: {base}')}").refused(
        "mine.yaml", phrase
    )


DATA = {
    "held-out": lambda at, **own: noc.HeldOutCOCODataModule(at / "coco", ["zebra"], **own),
    "karpathy": lambda at, **own: noc.KarpathyDataModule(at / "coco", **own),
    "nocaps": lambda at, **own: noc.NocapsDataModule(at / "nocaps", at / "coco", at / "open-images", **own),
    "vinvl": lambda at, **own: DATA["nocaps"](at, region_features=[str(at / "vinvl/all.yaml")], **own),
    "open-images": lambda at, **own: noc.OpenImagesDataModule(at / "open-images", **own),
    "folder": lambda at, **own: noc.FolderDataModule(at / "own", **own),
}


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize("method", ["crn", "p2c"])
def test_every_module_on_every_data(method, kind, demo, benchmarks, crn_run, tmp_path, capsys):
    data = DATA[kind](benchmarks, encoder=noc.TimmEncoder("test_resnet", False, 96), detector=noc.DemoDetector())
    running = trainer(tmp_path, limit_train_batches=1)
    common = {"word_vectors": demo / "vectors.txt", "max_length": 4, "java_metrics": False}
    if method == "crn":
        module = noc.CRNModule(embedding_size=8, hidden_size=8, **common)
    else:
        module = noc.P2CModule(str(demo / "tiny-bert"), vivo=noc.Vivo() if kind == "open-images" else None, **common)
    if (method, kind) == ("crn", "open-images"):
        with pytest.raises(noc.InputError, match="can only predict"):
            running.fit(module, data)
        module = noc.CRNModule.load_from_checkpoint(crn_run / "checkpoints/best.ckpt")
    else:
        running.fit(module, data)
    running.test(module, data, verbose=False)
    running.predict(module, data)
    scores, captions = read(tmp_path / "test/metrics.json"), read(tmp_path / "predict/captions.json")
    assert ("CIDEr" in scores["entire"]) == (kind != "open-images")
    assert [row["image_id"] for row in captions] == [record.id for record in data.records("test")]
    assert ("chosen on these very photos" in capsys.readouterr().out) == (kind in ("nocaps", "vinvl"))
    if kind == "nocaps":
        assert list(scores) == ["entire", "in-domain", "near-domain", "out-domain"]
        assert captions[0]["image_id"] == 4500


@pytest.mark.parametrize(
    ("flags", "phrases"),
    [
        (["--model.hiden_size=3"], ["hiden_size", "hidden_size"]),
        (["--config={typo}"], ["typo.yaml: data.batch_sise:", "mean batch_size"]),
        (["--data.batch_size", "x"], ["data.batch_size:", "int"]),
        (["--model.revision.variant=ful"], ["model.revision.variant:", "ful"]),
        (["--trainer.max_epochs=many"], ["max_epochs"]),
        (["--config=absent.yaml"], ["absent.yaml", "no such file"]),
        (["--data.detections=absent.json"], ["absent.json", "no such file"]),
        (["--model.word_vectors=absent.txt"], ["absent.txt", "no such file"]),
        (["--data.encoder=noc_lightning.TimmEncoder", "--data.encoder.name=no_net"], ["Cannot load the model no_net"]),
        (["--data.batch_size=-1"], ["batch_size"]),
        (["--model=noc_lightning.CRNModul"], ["model:", "mean CRNModule?"]),
    ],
)
def test_a_mistake_gets_one_short_message(lightning, demo, tmp_path, flags, phrases):
    typo = write(tmp_path / "typo.yaml", "data: {init_args: {batch_sise: 3}}")
    usual = [f"--config={EXPERIMENTS}/crn/demo.yaml", f"--data.root={demo}", f"--trainer.default_root_dir={tmp_path}"]
    outcome = lightning("fit", *usual, *(flag.format(typo=typo) for flag in flags))
    assert outcome.refused(*phrases)
    assert outcome.err.partition("error: ")[2].count("\n") == 1, outcome.err


def test_a_wrong_layout_is_refused(lightning, tmp_path):
    flags = [f"--data.root={tmp_path}", f"--trainer.default_root_dir={tmp_path}/run", *QUIET]
    assert lightning("fit", f"--config={EXPERIMENTS}/crn/coco_small.yaml", *flags).refused(tmp_path, "annotations/")
