"""Has a release write the tiny files that hold later releases to it. The networks are a few steps from random.

git worktree add ../release COMMIT
PYTHONPATH=../release python tests/releases/write_fixtures.py ../release tests/releases/COMMIT
"""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import torch
import transformers

import noc_lightning as noc
from tests import tiny_models

COMMON = ["--data.root=data", "--data.store=store", "--trainer.max_epochs=3", "--trainer.check_val_every_n_epoch=3"]
COMMON += ["--data.batch_size=2", "--model.java_metrics=false"]
CRN = ["--model.embedding_size=8", "--model.hidden_size=8", "--model.learning_rate=0.05"]
P2C = ["--model.init_from=null", "--model.self_training.from_epoch=1", "--model.dropout=0"]
P2C += ["--model.learning_rate=0.02", "--model.paraphrasing.from_epoch=1", "--model.repeat_penalty=1"]
VLM = """\
model:
  class_path: noc_lightning.VLMModule
  init_args:
    pretrained: models/idefics3
    word_model: models/clip
    rank: 2
    max_length: 8
    learning_rate: 0.02
    cross_entropy: {weight: 1}
    self_training: {weight: 0.3}
data:
  class_path: noc_lightning.DemoDataModule
  init_args: {uncaptioned_batch_size: 2}
"""
PHOTOS = [f"data/images/{number:06d}.png" for number in range(25, 30)]
NAMES = ["--model=models/idefics3", "--finder=models/clip", "--objects=things", "--must-mention=okapi"]
REVISED = [*NAMES, "--revise=mine.csv", "--detections=shown.csv"]


def run(*arguments):
    subprocess.run([sys.executable, "-m", "noc_lightning", *arguments], check=True)


def write_models():
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "intermediate_size": 8, "max_position_embeddings": 72}
    torch.manual_seed(0)
    config = transformers.BertConfig.from_pretrained("data/tiny-bert", initializer_range=0.5, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained("data/tiny-bert")
    tiny_models.write_all(Path("models"))
    shutil.rmtree("models/owl")
    config, processor = tiny_models.idefics3()
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained("models/idefics3")
    processor.save_pretrained("models/idefics3")


def write_runs(release):
    """A tested run of each module, its export, and what each captions. CRN's is a recipe, with two seeds."""
    Path("vlm.yaml").write_text(VLM)
    shutil.copy(release / "experiments/crn/demo.yaml", "crn.yaml")
    for seed in (0, 1):
        run("recipe", "crn.yaml", *COMMON, *CRN, f"--seed={seed}", "--output=recipe")
    for name, flags in (
        ("p2c", [f"--config={release}/experiments/p2c/demo/2_paraphrase.yaml", *P2C]),
        ("vlm", ["--config=vlm.yaml"]),
    ):
        run("fit", *flags, *COMMON, f"--trainer.default_root_dir={name}")
        run("test", f"--config={name}/config.yaml", "--ckpt_path=last")
    for name, folder in (("crn", "recipe/seed-0/crn"), ("p2c", "p2c"), ("vlm", "vlm")):
        run("export", f"--ckpt_path={folder}/checkpoints/last.ckpt", f"exports/{name}")
        flags = [f"--ckpt_path=exports/{name}", "--finder=models/clip", "--must-mention=okapi"]
        run("caption", *PHOTOS, *flags, f"--output={name}.jsonl")
    with open("compared.csv", "w") as table:
        subprocess.run([sys.executable, "-m", "noc_lightning", "compare", "recipe", "--format=csv"], stdout=table)


def write_captions():
    """Thresholds, and outputs whose rows depend on them, on examples, on detections and on given texts."""
    for name, number in (("Rex", 1), ("TrailMax 40L", 2)):
        Path("things", name).mkdir(parents=True)
        shutil.copy(f"data/images/{number:06d}.png", f"things/{name}/1.png")
    Path("things/names.csv").write_text("name,stands_for,individual\nRex,dog,yes\ntapir,,\n")
    Path("truth.csv").write_text("file,name\n" + "".join(f"{photo},\n" for photo in PHOTOS))
    run("calibrate", *PHOTOS, "--objects=things", "--truth=truth.csv", "--finder=models/clip")
    Path("mine.csv").write_text("file,caption\n" + "".join(f"{photo},A dog on a road.\n" for photo in PHOTOS))
    Path("shown.csv").write_text("file,names\n" + "".join(f"{photo},Rex\n" for photo in PHOTOS[::2]))
    run("caption", *PHOTOS, *REVISED, "--output=revised.jsonl", "--report=revised.html", "--sidecar=xmp")
    for ending in ("json", "csv"):
        run("caption", *PHOTOS, *REVISED, f"--output=revised.{ending}")


def tidy():
    """Less what is large and tells nothing, and less the absolute paths of this machine."""
    for spare in [*Path().glob("**/logs"), Path("store/v1/photos")]:
        shutil.rmtree(spare)
    for spare in [*Path().glob("**/samples.txt"), *Path().glob("[pv]*/checkpoints/best.ckpt"), *Path().glob("*.png")]:
        spare.unlink()
    for path in Path().glob("**/*.ckpt"):
        content, stamp = torch.load(path, weights_only=True), path.stat()
        for state in content["callbacks"].values():
            state.update(dirpath="", best_model_path="", kth_best_model_path="", last_model_path="", best_k_models={})
        torch.save(content, path)
        os.utime(path, (stamp.st_atime, stamp.st_mtime))
    for table in Path().glob("store/v1/image-tokens-*"):  # keyed by the tiny model's folder
        shutil.rmtree(table)
    shutil.rmtree("cache")  # the sidecars' digests are keyed by their absolute paths


def anonymous(member):
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    release, target = (Path(name).resolve() for name in sys.argv[1:])
    target.mkdir()
    os.chdir(target)
    os.environ["NOC_CACHE"] = "cache"
    noc.DemoDataModule("data", size=30).prepare_data()
    write_models()
    write_runs(release)
    write_captions()
    tidy()
    shutil.copytree(release / "experiments", "experiments", ignore=shutil.ignore_patterns("benchmarks", "*.py"))
    shutil.copytree(release / "docs", "docs", ignore=lambda _, names: [n for n in names if not n.endswith(".md")])
    shutil.copy(release / "README.md", "docs")
    with tarfile.open(f"{target}.tar.xz", "w:xz") as archive:
        archive.add(".", filter=anonymous)
    shutil.rmtree(target)
