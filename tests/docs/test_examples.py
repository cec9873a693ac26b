"""The examples of today's manual and of the last release's run as they stand.

Tiny models stand in for the default ones: a folder with a model's name is taken before the hub is asked. A command
that needs a real data set is only parsed.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import noc_lightning as noc
from noc_lightning.cli import compare_runs, stages
from noc_lightning.core.defaults import DEFAULT_DETECTOR, DEFAULT_FINDER, DEFAULT_MODEL
from tests.helpers import EXPERIMENTS, ROOT, ParsingOnly, write
from tests.releases.archives import texts_in

TODAY = {path.name: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
RELEASED = texts_in("71eda30", "docs", ".md")
PAGES = {f"today/{name}": text for name, text in TODAY.items()}
PAGES |= {f"released/{name}": text for name, text in RELEASED.items()}
# bash expands a block, and prints the `lightning` commands in it. It runs no other program.
PRINT_COMMANDS = r"""
lightning() { printf '%s\0' "$@"; echo; }
srun() { "$@"; }
pip() { :; }; make() { :; }; python() { :; }
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def pages_with(language):
    """A released page whose examples are all still today's is not run twice."""
    today = {block for page in PAGES if page.startswith("today") for block in blocks(page, language)}
    return [page for page in PAGES if set(blocks(page, language)) - (today if page.startswith("released") else set())]


@pytest.fixture
def home(tmp_path, monkeypatch, demo, tiny, captioners, crn_run, p2c_run, vlm_run, tiny_adapter):
    """A folder with every file that the examples speak of."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("noc_lightning.drafting.local.DEFAULT_ADAPTER", tiny_adapter)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_parts", raising=False)
    links = {DEFAULT_MODEL: captioners / "idefics3", DEFAULT_FINDER: tiny / "clip", DEFAULT_DETECTOR: tiny / "detr"}
    links |= {"runs/vlm-coco-small": vlm_run, "runs/vlm-labels": vlm_run, "runs/own-photos": crn_run}
    links |= {"runs/p2c-demo/2_paraphrase": p2c_run}
    for name, target in links.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).symlink_to(target)
    shutil.copytree(EXPERIMENTS, "experiments")
    shutil.copytree(demo, "runs/demo-data")

    photos = ["photo.jpg", "zoo.jpg", "rex.jpg", "my-things/Rex/sofa.jpg"]
    photos += [f"{folder}/001.jpg" for folder in ("holiday", "photos", "checked", "new-photos")]
    for name in photos:
        write(Path(name), (demo / "images/000001.png").read_bytes())
    write(Path("my-things/names.csv"), "name,stands_for,individual\nRex,dog,yes\n")
    write(Path("truth.csv"), "file,name\n001.jpg,Rex\n")
    write(Path("report.corrections.json"), {"format": "noc-lightning corrections", "version": 1, "photos": []})
    references = {"annotations": [{"image_id": number, "caption": f"a bus and {number} dogs"} for number in (1, 2)]}
    for name in ("captions_val2014", "nocaps_val_4500_captions", "results", "first", "second"):
        write(Path(f"{name}.json"), references)


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_python_of_a_page(home, page, capsys):
    known = {"uploads": [Path("rex.jpg").read_bytes(), b"no photo"], "names": "okapi", "InputError": noc.InputError}
    for block in blocks(page, "python"):
        exec(block.replace("Trainer(max_epochs=3,", "Trainer(max_epochs=1,"), known)
        # A comment in quotes at a line's end states its result.
        for line, stated in re.findall(r'^(\S.*)  # "(.*)"$', block, re.MULTILINE):
            assert (eval(line, known) or capsys.readouterr().out.splitlines()[-1]) == stated


class Parsed(Exception):
    """A command has accepted its flags."""


@pytest.mark.parametrize("page", pages_with("sh"))
def test_the_commands_of_a_page(home, page, lightning, monkeypatch):
    def stop(*_):
        raise Parsed

    monkeypatch.setattr(stages, "_lightning", stop)
    monkeypatch.setattr(compare_runs, "read_systems", stop)
    for block in blocks(page, "python") + blocks(page, "yaml"):
        if "class Brevity" in block or "my_parts." in block:
            write(Path("my_parts.py" if "import" in block else "my_parts.yaml"), block)
    for block in blocks(page, "sh"):
        if "--revise captions.csv" in block:
            write(Path("captions.csv"), "file,caption\n001.jpg,A dog.\n")
        script = subprocess.run(["bash", "-ec", PRINT_COMMANDS + block], capture_output=True, text=True, check=True)
        for command, *flags in (line.split("\0")[:-1] for line in script.stdout.splitlines()):
            if command in ("recipe", "ladder", "compare"):
                with pytest.raises(Parsed):
                    lightning(command, *flags)
            elif "--config" in flags and not any("demo" in flag for flag in flags):
                assert ParsingOnly("fit", flags).config.model
            else:
                more = {"fit": ["--trainer.max_epochs=1", "--trainer.log_every_n_steps=1"], "score": ["--no-java"]}
                outcome = lightning(command, *flags, *more.get(command, []))
                assert outcome.status == 0, (command, flags, outcome.err)
    if "extending" in page:
        columns = next(Path("runs/mine").glob("logs/*/metrics.csv")).read_text().splitlines()[0].split(",")
        assert {"train/Brevity", "train/Entropy", "train/association_reward"} <= set(columns)
        assert noc.Captioner.load("runs/mine")("photo.jpg").text


def test_every_flag_that_the_manuals_name_for_captioning_exists(lightning, capsys):
    with pytest.raises(SystemExit):
        lightning("caption", "--help")
    known = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    tables = (text.partition("## The papers'")[0] for page, text in PAGES.items() if page.endswith("/captioning.md"))
    assert set(re.findall(r"--[a-z][\w-]+", "".join(tables))) <= known


@pytest.mark.parametrize("name", ["crn", "p2c", "vlm"])
def test_the_smoke_test_passes_with_no_download(name, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    exec(blocks("today/smoke-tests.md", "python")[0], known := {})
    known["test_one_batch_trains"](name, tmp_path)
