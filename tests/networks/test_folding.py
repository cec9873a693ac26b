import pytest
import torch
from torch import nn

from noc_lightning.networks.folding import fold_batch_norms, probe_pixels


class Block(nn.Module):
    def __init__(self, reuses):
        super().__init__()
        self.conv, self.norm, self.reuses = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), reuses
        for values in (self.norm.weight.data, self.norm.bias.data, self.norm.running_mean, self.norm.running_var):
            values.uniform_(0.5, 2)

    def forward(self, pixels):
        maps = self.conv(pixels)
        return self.norm(maps) + self.reuses * maps


@pytest.mark.parametrize("reuses", [False, True])
def test_a_norm_is_folded_only_where_that_changes_nothing(reuses):
    block, pixels = Block(reuses).eval(), torch.rand(2, 3, 9, 9)
    expected = block(pixels)
    fold_batch_norms(block, lambda: block(probe_pixels(8)))
    assert isinstance(block.norm, nn.Identity) != reuses
    assert torch.allclose(block(pixels), expected, atol=1e-5)
