import os
import uuid
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import HealthCheck, settings

from noc_lightning import DemoDataModule
from noc_lightning.cli.main import main
from noc_lightning.core import DEFAULT_FINDER
from noc_lightning.finding import object_finder
from noc_lightning.training.export import export
from tests import layouts, tiny_models
from tests.helpers import EXPERIMENTS, QUIET, Outcome, Server, succeed, write

settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
torch.set_num_threads(1)  # tiny tensors, and pytest runs two workers


def pytest_collection_modifyitems(items):
    """The test of the real models is the slowest, and it fills the cache that the notebooks then use."""
    first = ["captioning", "training", "cli", "p2c"]
    items.sort(key=lambda item: [*first, item.path.parent.name].index(item.path.parent.name))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def once(tmp_path_factory):
    """`once(name, make)`: a folder that `make` fills one time for all workers. It also moves the cache there."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def shared_folder(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                make(base / name)
                (base / f"{name}.done").touch()
        return base / name

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NOC_CACHE", str(base / "cache"))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield shared_folder


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("NOC_SHARED", EXPERIMENTS.parent.parent / "shared"))
    if not (folder / "coco-sample").is_dir():
        pytest.skip(f"the real data is not at {folder} (set NOC_SHARED)")
    return folder


@pytest.fixture(scope="session")
def demo(once):
    return once("demo", lambda root: DemoDataModule(root, size=180).prepare_data())


@pytest.fixture(scope="session")
def benchmarks(once, demo):
    """The demo's photos in each benchmark's own layout."""
    return once("benchmarks", lambda root: layouts.write_all(demo, root))


@pytest.fixture(scope="session")
def tiny(once):
    """Folders of tiny random models: clip, owl and detr."""
    return once("tiny", tiny_models.write_all)


@pytest.fixture(autouse=True)
def tiny_default_finder(request, tiny, monkeypatch):
    """Every caption is checked, and the real finder and matcher would take seconds for each."""
    if not request.node.get_closest_marker("real_models"):
        named = object_finder.finder_named
        stand_in = {DEFAULT_FINDER: str(tiny / "clip")}
        monkeypatch.setattr(object_finder, "finder_named", lambda name: named(stand_in.get(name, name)))
        monkeypatch.setattr(object_finder, "PatchEncoder", tiny_models.ColourPatches)


@pytest.fixture(autouse=True)
def record(tmp_path_factory, monkeypatch):
    """Each test has a record and kept drafts of its own, since many caption the same photos."""
    folder = tmp_path_factory.getbasetemp() / "records" / uuid.uuid4().hex
    for module in ("outputs.record", "files.memory"):
        monkeypatch.setattr(f"noc_lightning.{module}.cache_folder", lambda: folder)
    return folder / "record.sqlite"


@pytest.fixture(autouse=True)
def no_plots_of_fits(monkeypatch):
    """Each takes a second."""
    monkeypatch.setattr("noc_lightning.outputs.plots.plot_metrics", lambda *_: None)


@pytest.fixture(scope="session")
def captioners(once):
    """Folders of tiny random image-to-text models, one for each of `tiny_models.CAPTIONERS`."""
    return once("captioners", tiny_models.write_captioners)


@pytest.fixture(scope="session")
def crn_run(once, demo):
    return once("crn", lambda run: succeed("fit", EXPERIMENTS / "crn/demo.yaml", demo, run, "--trainer.max_epochs=14"))


@pytest.fixture(scope="session")
def p2c_run(once, demo):
    flags = ["--model.init_from=null", "--trainer.max_epochs=24", "--trainer.check_val_every_n_epoch=24"]
    late = ["--model.self_training.from_epoch=14", "--model.paraphrasing.from_epoch=22"]
    return once("p2c", lambda run: succeed("fit", EXPERIMENTS / "p2c/demo/2_paraphrase.yaml", demo, run, *flags, *late))


@pytest.fixture(scope="session")
def vlm_config(once, captioners, tiny):
    """Every loss and reward at once, for a tiny model of the default captioner's family."""
    model = {
        "pretrained": str(captioners / "idefics3"),
        "word_model": str(tiny / "clip"),
        "word_vectors": "vectors.txt",
        "cross_entropy": {"label_smoothing": 0.1},
        "paraphrasing": {"paraphraser": {"name": "tiny-bert"}, "gate": "none"},
        "self_training": {"weight": 0.3},
        "self_critical": {"samples": 2, "kl_weight": 0.1},
        "association": "noc_lightning.VifidelAssociation",
        "max_length": 8,
        "java_metrics": False,
    } | {f"{name}_reward": {"weight": 1} for name in ("cider", "association", "repetition")}
    data = {"batch_size": 4, "uncaptioned_batch_size": 2, "subset": {"train": 12, "uncaptioned": 6, "val": 5}}
    config = {
        "trainer": {"max_epochs": 2, "num_sanity_val_steps": 0, "devices": 1},
        "model": {"class_path": "noc_lightning.VLMModule", "init_args": model},
        "data": {"class_path": "noc_lightning.DemoDataModule", "init_args": data},
    }
    return once("vlm-config", lambda folder: write(folder / "vlm.yaml", config)) / "vlm.yaml"


@pytest.fixture(scope="session")
def vlm_run(once, demo, vlm_config):
    return once("vlm", lambda run: succeed("fit", vlm_config, demo, run))


@pytest.fixture(scope="session")
def tiny_adapter(once, vlm_run):
    return once("adapter", lambda folder: export(vlm_run, folder))


@pytest.fixture(params=["crn", "p2c"])
def checkpoint(request):
    return request.getfixturevalue(f"{request.param}_run") / "checkpoints" / "best.ckpt"


@pytest.fixture
def lightning(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        quiet = QUIET if arguments and arguments[0] in ("fit", "validate", "test", "predict") else []
        return Outcome(main([*map(str, arguments), *quiet]), *capsys.readouterr())

    return run


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "served") as running:
        yield running
