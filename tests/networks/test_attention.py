import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from noc_lightning.networks.attention import UnfusedAttention


def both_ways(dtype, **options):
    given = torch.randn(3, 2, 4, 9, 8, generator=torch.Generator().manual_seed(0)).to(dtype)
    with UnfusedAttention():
        ours = scaled_dot_product_attention(*given, **options)
    return ours, scaled_dot_product_attention(*given, **options)


@pytest.mark.parametrize("scale", [None, 0.1])
def test_the_formula_differs_from_the_fused_kernel_only_by_rounding(scale):
    ours, fused = both_ways(torch.bfloat16, attn_mask=None, dropout_p=0.0, is_causal=False, scale=scale)
    assert 0 < (ours - fused).abs().max() < 0.03


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (torch.float32, {"scale": 0.1}),
        (torch.bfloat16, {"is_causal": True}),
        (torch.bfloat16, {"attn_mask": torch.arange(9)[None] < 5}),
    ],
)
def test_any_other_attention_is_left_to_torch(dtype, options):
    assert torch.equal(*both_ways(dtype, **options))
