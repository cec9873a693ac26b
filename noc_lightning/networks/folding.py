"""Making a frozen convolutional network faster without changing what it computes."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights


@torch.no_grad()
def fold_batch_norms(network: nn.Module, probe: Callable[[], Tensor]) -> None:
    """Merge each batch norm into the convolution that feeds it, which spares several passes over its output.

    `probe` runs the network on a fixed input. It shows which convolution feeds which norm, and if its result changes,
    as when a convolution's output is also used elsewhere, the network is left as it was.
    """
    pairs: dict[str, nn.Conv2d] = {}
    latest: list = [None, None]

    def watch(name: str, layer: nn.Module, inputs: tuple, output: Tensor) -> None:
        if type(layer) is nn.Conv2d:
            latest[:] = layer, output
        elif inputs[0] is latest[1]:
            pairs[name] = latest[0]

    layers = network.named_modules()
    watched = [(name, layer) for name, layer in layers if type(layer) is nn.Conv2d or _is_plain_norm(layer)]
    if not any(_is_plain_norm(layer) for _, layer in watched):
        return
    hooks = [layer.register_forward_hook(lambda *call, name=name: watch(name, *call)) for name, layer in watched]
    expected = probe()
    for hook in hooks:
        hook.remove()
    before = [(name, network.get_submodule(name), conv, conv.weight, conv.bias) for name, conv in pairs.items()]
    for name, norm, conv, weight, bias in before:
        buffers = norm.state_dict()
        statistics = buffers["running_mean"], buffers["running_var"], getattr(norm, "eps", 1e-5)
        conv.weight, conv.bias = fuse_conv_bn_weights(weight, bias, *statistics, buffers["weight"], buffers["bias"])
        network.set_submodule(name, nn.Identity())
    if not (probe() - expected).norm() <= 1e-3 * expected.norm():
        for name, norm, conv, weight, bias in before:
            conv.weight, conv.bias = weight, bias
            network.set_submodule(name, norm)


def _is_plain_norm(layer: nn.Module) -> bool:
    """Detectors bring their own `FrozenBatchNorm2d`. timm's norms with an activation inside are none."""
    if type(layer) is nn.BatchNorm2d:
        return layer.affine and layer.track_running_stats
    return type(layer).__name__.endswith("FrozenBatchNorm2d")


def probe_pixels(side: int) -> Tensor:
    """(1, 3, side, side), the same every time."""
    return torch.randn(1, 3, side, side, generator=torch.Generator().manual_seed(0))
