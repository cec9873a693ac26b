"""The three modules and the finders, on a pretended GPU."""

import pytest
import torch

import noc_lightning as noc
from noc_lightning.cli.training import TrainingCLI
from noc_lightning.networks.frozen import Frozen
from noc_lightning.networks.image_to_text.model import PretrainedModel
from tests.helpers import EXPERIMENTS, write
from tests.other_device import DEVICE, OtherDevice, WrongDeviceError

pytestmark = [
    pytest.mark.skipif(torch.cuda.is_available(), reason="the gpu tests use the real device"),
    pytest.mark.filterwarnings("ignore:.*CUDA is not available"),
]


@pytest.fixture(autouse=True)
def in_single_precision(monkeypatch):
    monkeypatch.setattr(PretrainedModel, "inference_dtype", torch.float32)
    monkeypatch.setattr(Frozen, "fast", lambda self: torch.autocast("cpu", enabled=False))
    monkeypatch.setattr(torch.nn.RNNBase, "flatten_parameters", lambda self: None)  # it calls cuDNN
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)


def test_it_refuses_what_cuda_refuses():
    with OtherDevice():
        here, there = torch.ones(2), torch.ones(2, device="cuda")
        for mistake in (
            lambda: here + there,
            there.numpy,
            lambda: here[there.long()],
            lambda: torch.cat([here, there]),
        ):
            with pytest.raises(WrongDeviceError):
                mistake()
        assert (there[here.long()] * here[0]).device == DEVICE
        assert (torch.nn.Linear(2, 2).to("cuda")(here.to("cuda")).cpu() + here).is_cpu


@pytest.mark.parametrize("stage", ["crn/demo", "p2c/demo/1_vivo", "p2c/demo/2_paraphrase", "p2c/demo/3_reward", "vlm"])
def test_a_module_trains_and_captions(stage, demo, p2c_run, vlm_config, tiny, tmp_path):
    flags = [f"--data.root={demo}", f"--trainer.default_root_dir={tmp_path}", "--data.batch_size=3"]
    if "p2c" in stage:
        flags += [f"--model.init_from={p2c_run}", "--model.max_length=6"]
    if "paraphrase" in stage:
        flags += [f"--model.{loss}.from_epoch=0" for loss in ("paraphrasing", "self_training")]
    if "reward" in stage:
        clip = {"class_path": "noc_lightning.TransformersClip", "init_args": {"name": str(tiny / "clip")}}
        association = {"class_path": "noc_lightning.ClipAssociation", "init_args": {"model": clip, "score": "bank"}}
        flags.append(
            f"--config={write(tmp_path / 'clip.yaml', {'model': {'init_args': {'association': association}}})}"
        )
    cli = TrainingCLI("fit", [f"--config={vlm_config if stage == 'vlm' else EXPERIMENTS / f'{stage}.yaml'}", *flags])
    module, data = cli.model, cli.datamodule
    data.setup("fit")
    module.prepare(data)
    batch = next(iter(data.train_dataloader()))
    with OtherDevice():
        module.to(DEVICE).train()
        loss = sum(module.losses(batch.to(DEVICE)).values())
        assert loss.device == DEVICE and loss.isfinite()
        assert len(module.eval().caption(batch.to(DEVICE))) == len(batch)


@pytest.mark.parametrize("finder", ["clip", "owl"])
@pytest.mark.parametrize("source", ["crn_run", "p2c_run", "vlm_run", "blip"])
def test_a_captioner_finds_and_places_names(source, finder, demo, tiny, captioners, request, tmp_path, monkeypatch):
    monkeypatch.setenv("NOC_CACHE", str(tmp_path))
    photo, settings = demo / "images/000001.png", {"device": DEVICE, "finder": str(tiny / finder), "threshold": 0}
    settings["detector"] = tiny / "detr" if source in ("vlm_run", "blip") else None
    objects = [noc.ObjectName("okapi"), *[noc.ObjectName("Rex", examples=[photo])] * (finder == "clip")]
    run = None if source == "blip" else request.getfixturevalue(source)
    with OtherDevice():
        if run is None:
            captioner = noc.Captioner.from_pretrained(captioners / "blip", beam_size=2, **settings)
        else:
            captioner = noc.Captioner.load(run, **settings)
        result = captioner(photo, objects, must_mention="walrus")
    assert "walrus" in result.text.lower() and result.findings
