import subprocess
import sys
import zipfile

import pytest

import noc_lightning as noc
from noc_lightning.data.extraction import Extractor
from tests.helpers import EXPERIMENTS, ROOT, succeed


def test_version_help_and_a_mistyped_command(lightning):
    assert lightning("--version").out == f"noc-lightning {noc.__version__}\n"
    assert "lightning init" in lightning("--help").out
    assert lightning("captoin").refused("Did you mean caption?")


@pytest.mark.parametrize("command", ["fit", "caption", "score", "analyze", "init"])
def test_each_command_has_help(lightning, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        lightning(command, "--help")
    assert f"usage: lightning {command}" in capsys.readouterr().out


def test_importing_is_light_and_every_public_name_exists():
    program = "import os, sys; was = dict(os.environ); import noc_lightning; "
    program += "sys.exit('torch' in sys.modules or was != dict(os.environ))"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
    assert [name for name in noc.__all__ if getattr(noc, name).__name__ != name] == []


def test_a_pretrained_captioner_does_without_lightning():
    program = "import sys; from noc_lightning import Captioner; sys.exit('pytorch_lightning' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


def test_init_writes_the_configs_and_keeps_changed_ones(lightning, tmp_path):
    lightning("init", tmp_path)
    assert (tmp_path / "p2c/demo/1_vivo.yaml").read_text() == (EXPERIMENTS / "p2c/demo/1_vivo.yaml").read_text()
    (tmp_path / "crn/demo.yaml").write_text("mine")
    assert "Kept your own" in lightning("init", tmp_path).err
    assert (tmp_path / "crn/demo.yaml").read_text() == "mine"


def test_the_wheel_holds_all_that_an_install_needs(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    names = {name.removeprefix("noc_lightning/") for name in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()}
    configs = {path.relative_to(ROOT).as_posix() for path in EXPERIMENTS.rglob("*.yaml")}
    assert {
        "py.typed",
        "__init__.pyi",
        "text/catalog/open_images.tsv",
        "outputs/report.html",
        "captioning/card.html",
        *configs,
    } <= names


def test_after_extract_a_fit_opens_no_photo(demo, tiny, tmp_path, monkeypatch):
    flags = [f"--data.store={tmp_path}/store", "--model.init_from=null", "--trainer.max_steps=1"]
    flags += ["--model.association=noc_lightning.ClipAssociation", "--model.association.model=TransformersClip"]
    flags += [f"--model.association.model.name={tiny}/clip"]
    succeed("extract", EXPERIMENTS / "p2c/demo/3_reward.yaml", demo, tmp_path, *flags)
    monkeypatch.setattr(Extractor, "_load", None)
    for command in ("fit", "test"):
        succeed(command, EXPERIMENTS / "p2c/demo/3_reward.yaml", demo, tmp_path, *flags)
    assert (tmp_path / "test/metrics.json").exists()


def test_a_command_ends_quietly_beside_libraries_that_report_leaks():
    pytest.importorskip("triton")  # it comes with torch for CUDA, and lists every object that is not freed at the exit
    program = "import triton; from noc_lightning.cli.main import main; main(['score', '--help'])"
    ended = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
