import copy

import pytest
import torch
from torch import nn
from transformers.models.siglip.modeling_siglip import SiglipMLP, SiglipVisionConfig

from noc_lightning.networks import linear
from noc_lightning.networks.linear import speed_up_linear_layers


@pytest.fixture(autouse=True, params=[True, False], ids=["AVX-512", "AVX2"])
def on_either_processor(request, monkeypatch):
    monkeypatch.setattr(linear, "_WINS_WITH_MANY_ROWS", request.param)
    monkeypatch.setattr(linear, "_WINS_WITH_GRADIENTS", request.param)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(7,), (0, 7), (3, 7), (2, 5, 7), (2, 3, 4, 7)])
def test_a_faster_layer_gives_the_same_numbers_and_gradients(shape, bias):
    usual = nn.Linear(7, 4, bias).requires_grad_(False)
    faster, given = (
        speed_up_linear_layers(copy.deepcopy(usual)),
        torch.randn(shape[::-1]).permute(*range(len(shape))[::-1]),
    )
    assert torch.allclose(faster(given), usual(given), atol=1e-6)
    given.requires_grad_()
    for are_trained in (False, True):
        layers = faster.requires_grad_(are_trained), usual.requires_grad_(are_trained)
        trained = [[given, *layer.parameters()] if are_trained else [given] for layer in layers]
        ours, theirs = map(torch.autograd.grad, [layer(given).square().sum() for layer in layers], trained)
        torch.testing.assert_close(ours, theirs)
    with torch.autocast("cpu", torch.bfloat16), torch.no_grad():
        assert faster(given).dtype == torch.bfloat16


@torch.no_grad()
def test_a_kept_layout_follows_the_weights():
    layer, given = speed_up_linear_layers(nn.Linear(7, 4)), torch.randn(5, 7)
    for change in (lambda: None, lambda: layer.weight.mul_(2), lambda: layer.double().float().weight.add_(1)):
        change()
        assert torch.allclose(layer(given), given @ layer.weight.T + layer.bias, atol=1e-5)
    assert torch.equal(copy.deepcopy(layer)(given), layer(given))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@torch.no_grad()
def test_siglips_activation_is_applied_once(dtype):
    usual = SiglipMLP(SiglipVisionConfig(hidden_size=12, intermediate_size=5)).to(dtype)
    given = 3 * torch.randn(60, 12, dtype=dtype)
    assert torch.allclose(speed_up_linear_layers(copy.deepcopy(usual))(given), usual(given), atol=1e-5)


@pytest.mark.parametrize("stored", [torch.float32, torch.bfloat16])
@torch.no_grad()
def test_in_bf16_a_layer_gives_what_torchs_gives(stored):
    usual, given = nn.Linear(64, 32).to(stored), torch.randn(3, 20, 64)
    faster = speed_up_linear_layers(copy.deepcopy(usual))
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(faster(given), usual(given), atol=0.02, rtol=0.02)
    torch.testing.assert_close(faster(given[0].to(stored)), usual(given[0].to(stored)))


def test_a_search_reads_the_weights_that_a_fused_optimizer_has_just_changed():
    layer, given = speed_up_linear_layers(nn.Linear(7, 4), is_frozen=False), torch.randn(5, 7)
    optimizer = torch.optim.AdamW(layer.parameters(), 1.0, fused=True)
    for _ in range(2):
        with torch.no_grad():
            for reader in (layer, linear.for_one_search(layer)):
                torch.testing.assert_close(reader(given), given @ layer.weight.T + layer.bias)
        layer(given).sum().backward()
        optimizer.step()
