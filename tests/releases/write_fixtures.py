"""Has a release write the tiny files that hold later releases to it. The networks are a few steps from random.

git worktree add ../release COMMIT
PYTHONPATH=../release python tests/releases/write_fixtures.py ../release tests/releases/COMMIT
"""

import inspect
import json
import os
import re
import shutil
import sys
import tarfile
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import torch
import transformers

import noc_lightning as noc
from noc_lightning import metrics
from noc_lightning.cli.main import main

COMMON = ["--data.root=data", "--data.store=store", "--trainer.max_epochs=3", "--trainer.check_val_every_n_epoch=3"]
CRN = ["--model.embedding_size=8", "--model.hidden_size=8", "--model.learning_rate=0.05", "--data.batch_size=2"]
P2C = ["--model.init_from=null", "--model.self_training.from_epoch=1", "--data.batch_size=2", "--model.dropout=0"]
P2C += ["--model.learning_rate=0.02", "--model.paraphrasing.from_epoch=1", "--model.repeat_penalty=1"]


def parameters_of(function):
    """Each parameter's name, and its default where that is plain."""
    described = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            is_plain = parameter.default is None or isinstance(parameter.default, str | int | float)
            described.append([parameter.name, parameter.default] if is_plain else [parameter.name])
    return described


def flags_of(command):
    with redirect_stdout(StringIO()) as page, suppress(SystemExit):
        main([command, "--help"])
    return sorted(set(re.findall(r"^  (?:-\w, )?(--[\w-]+)[ \n]", page.getvalue(), re.MULTILINE)))


def surface():
    classes = {}
    for package in (noc, metrics):
        for name in package.__all__:
            found = getattr(package, name)
            members = {"__init__": parameters_of(found.__init__)}
            for member in vars(found):
                if not member.startswith("_") and member not in ("attach", "start", "build"):
                    members[member] = None
            classes[f"{package.__name__}.{name}"] = members
    return {"classes": classes, "flags": {name: flags_of(name) for name in ("caption", "score", "analyze", "fit")}}


def shrink_bert(folder):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "intermediate_size": 8, "max_position_embeddings": 72}
    torch.manual_seed(0)
    config = transformers.BertConfig.from_pretrained(folder, initializer_range=0.5, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(folder)


def run(*arguments):
    assert main(arguments) == 0


def write(release):
    noc.DemoDataModule("data", size=30).prepare_data()
    shrink_bert("data/tiny-bert")
    for name, config, flags in (("crn", "crn/demo", CRN), ("p2c", "p2c/demo/2_paraphrase", P2C)):
        run(
            "fit",
            f"--config={release}/experiments/{config}.yaml",
            *COMMON,
            *flags,
            f"--trainer.default_root_dir={name}",
        )
        run("test", f"--config={name}/config.yaml", "--ckpt_path=last")
        photos = [f"data/images/{number:06d}.png" for number in range(25, 30)]
        checkpoint = f"--ckpt_path={name}/checkpoints/last.ckpt"
        run("caption", *photos, checkpoint, "--must-mention=okapi", f"--output={name}/captions.jsonl")
        for spare in ("checkpoints/best.ckpt", "samples.txt", "test/config.yaml", "test/metrics.json"):
            Path(name, spare).unlink()
        shutil.rmtree(f"{name}/logs")
        # Lightning notes each callback's absolute folder.
        content = torch.load(f"{name}/checkpoints/last.ckpt", weights_only=True)
        for state in content["callbacks"].values():
            state.update(dirpath="", best_model_path="", kth_best_model_path="")
            state.update(last_model_path="", best_k_models={})
        torch.save(content, f"{name}/checkpoints/last.ckpt")
    shutil.rmtree("store/v1/photos")  # keyed by absolute paths
    shutil.copytree(release / "experiments", "experiments", ignore=shutil.ignore_patterns("benchmarks"))
    Path("surface.json").write_text(json.dumps(surface(), indent=0))


def anonymous(member):
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    release, target = (Path(name).resolve() for name in sys.argv[1:])
    target.mkdir()
    os.chdir(target)
    write(release)
    with tarfile.open(f"{target}.tar.xz", "w:xz") as archive:
        archive.add(".", filter=anonymous)
    shutil.rmtree(target)
