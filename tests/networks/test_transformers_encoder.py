from types import SimpleNamespace

import pytest
import torch
import transformers
from PIL import Image

import noc_lightning as noc
from noc_lightning.data.extraction import vector_of
from noc_lightning.data.vision import VisionPipeline
from tests.tiny_models import SIZES, square

VISION = {**SIZES, "image_size": 32, "patch_size": 8}
CONFIGS = {
    "siglip": lambda: transformers.SiglipConfig(vision_config=VISION, text_config=SIZES),
    "clip": lambda: transformers.CLIPConfig(vision_config=VISION, text_config=SIZES | {"vocab_size": 49408}),
    "dinov2": lambda: transformers.Dinov2Config(**VISION),
    "resnet": lambda: transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]),
}


@pytest.mark.parametrize("size", [None, 48])
@pytest.mark.parametrize("family", CONFIGS)
@torch.no_grad()
def test_the_photos_vector_is_the_models_own_and_boxes_differ(family, size, demo, tmp_path):
    model, images = transformers.AutoModel.from_config(CONFIGS[family]()).eval(), square(transformers.ViTImageProcessor)
    for part in (model, images):
        part.save_pretrained(tmp_path)
    photo, encoder = Image.open(demo / "images/000001.png").convert("RGB"), noc.TransformersEncoder(str(tmp_path), size)
    boxes = noc.Detections(["a", "b"], [1, 1], [(0, 0, 0.5, 0.5), (0.4, 0.4, 1, 1)])
    (features,) = VisionPipeline(encoder, noc.DemoDetector(), "roi", 5, 0)([photo], [boxes])
    assert features.regions.shape == (2, encoder.width) == (2, 16)
    assert (features.regions[0] != features.regions[1]).any()
    if size is None:
        theirs = getattr(model, "vision_model", model)(**images(photo, return_tensors="pt")).pooler_output.flatten()
        assert features.image.tolist() == pytest.approx(theirs.tolist(), abs=0.03)


def test_a_model_of_text_is_refused(demo):
    with pytest.raises(noc.InputError, match="no encoder of square pictures"):
        noc.TransformersEncoder(str(demo / "tiny-bert")).fetch()


@pytest.mark.parametrize(
    ("family", "size", "is_shared"), [("siglip", None, True), ("siglip", 48, False), ("clip", None, False)]
)
def test_an_association_models_vector_is_the_encoders_only_where_they_are_equal(
    family, size, is_shared, demo, tmp_path
):
    transformers.AutoModel.from_config(CONFIGS[family]()).save_pretrained(tmp_path)
    (images := square(transformers.ViTImageProcessor)).save_pretrained(tmp_path)
    encoder, model = noc.TransformersEncoder(str(tmp_path), size), noc.TransformersClip(str(tmp_path))
    model.processor = SimpleNamespace(image_processor=images)
    photo = Image.open(demo / "images/000001.png").convert("RGB")
    (features,) = VisionPipeline(encoder, noc.DemoDetector(), "roi", 5, 0)([photo], [noc.Detections()])
    ours, theirs = vector_of({"image": features.image})["vector"], model.embed_images([photo])[0]
    assert encoder.is_image_tower_of(model) == is_shared
    assert (ours.tolist() == pytest.approx(theirs.tolist(), abs=0.01)) == is_shared
