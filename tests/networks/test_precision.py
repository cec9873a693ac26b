"""Which models run in bf16 on a CPU."""

import pytest
import torch
from PIL import Image

import noc_lightning as noc
from noc_lightning.drafting.local import pretrained_drafter
from noc_lightning.finding.object_finder import ObjectFinder
from noc_lightning.networks import devices


@pytest.mark.parametrize(
    ("has_units", "asked", "expected"),
    [(True, None, True), (False, None, False), (True, 32, False), (False, "bf16", True)],
)
def test_the_default_models_use_the_units_unless_told_otherwise(has_units, asked, expected, monkeypatch):
    monkeypatch.setattr(devices, "has_bf16_units", lambda: has_units)
    finder = ObjectFinder(device="cpu", precision=asked)
    models = [finder.name_vectors.model, finder.proposer.detector, finder.matcher]
    models.append(pretrained_drafter(device="cpu", precision=asked).model)
    assert [model.is_bf16_on_cpu for model in models] == [expected] * 4


def test_other_models_and_those_of_a_training_stay_in_single_precision(tiny, monkeypatch):
    monkeypatch.setattr(devices, "has_bf16_units", lambda: True)
    assert pretrained_drafter("someone/else", device="cpu").model.inference_dtype == torch.float32
    finder = ObjectFinder(tiny / "clip", noc.TransformersDetector(), device="cpu")
    assert not finder.name_vectors.model.is_bf16_on_cpu and not finder.proposer.detector.is_bf16_on_cpu


def test_bf16_gives_nearly_the_same_vectors_and_boxes(tiny, demo):
    photo, vectors, boxes = Image.open(demo / "images/000001.png").convert("RGB"), [], []
    for precision in ("32", "bf16"):
        finder = ObjectFinder(tiny / "clip", tiny / "detr", device="cpu", precision=precision)
        vectors.append(finder.name_vectors.model.embed_images([photo])[0])
        with torch.no_grad():
            boxes.append(finder.proposer.detector.detect([photo])[0].boxes)
    assert 0 < (vectors[0] - vectors[1]).norm() < 0.05
    assert boxes[1] == pytest.approx(boxes[0], abs=0.02)
