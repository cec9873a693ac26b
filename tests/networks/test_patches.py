import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from noc_lightning import InputError
from noc_lightning.networks.patches import PatchEncoder


@pytest.fixture
def folder(tmp_path):
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, initializer_range=0.3
    )
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    return str(tmp_path)


@torch.no_grad()
def test_against_the_models_own_processor_and_attention(folder):
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (224, 280, 3), np.uint8))
    normal = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    inputs = transformers.BitImageProcessor(do_resize=False, do_center_crop=False, **normal)(photo, return_tensors="pt")
    theirs = transformers.Dinov2Model.from_pretrained(folder, attn_implementation="eager")(
        **inputs, output_attentions=True
    )
    ours = PatchEncoder(folder).encode(photo)
    assert ours.colours.shape == (16, 20, 3)
    vectors = torch.nn.functional.normalize(theirs.last_hidden_state[0, 1:], dim=1)
    assert torch.allclose(ours.vectors.flatten(0, 1), vectors, atol=1e-3)
    attention = theirs.attentions[-1][0, :, 0, 1:]
    assert torch.allclose(ours.attention.flatten(), (attention / attention.sum(1, keepdim=True)).mean(0), atol=1e-3)


@pytest.mark.parametrize("size", [(1, 1), (5000, 2), (3000, 2000)])
def test_any_shape_gives_a_bounded_grid(folder, size):
    assert 4 <= PatchEncoder(folder).encode(Image.new("RGB", size)).attention.numel() <= 1100


def test_another_model_is_refused(tiny):
    with pytest.raises(InputError, match="matched by a DINOv2"):
        PatchEncoder(str(tiny / "clip")).fetch()
