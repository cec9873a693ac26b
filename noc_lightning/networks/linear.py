"""Faster linear layers for frozen networks on a CPU.

In single precision torch multiplies with MKL. That is slow for the few rows of a decoding step, and for any product on
AMD's processors with AVX-512. oneDNN ships with torch too, and gives the same numbers.
"""

import platform
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

# With so few rows, laying the weights out for the kernel takes as long as the product, so that layout is kept.
_FEW_ROWS = range(3, 49)
_MOST_WEIGHTS_TO_KEEP_TWICE = 300_000_000
_WINS_WITH_MANY_ROWS = torch.backends.cpu.get_cpu_capability() == "AVX512"  # with AVX2 alone, MKL does

# Not attributes of the layers, since such tensors can be neither copied nor pickled.
_LAID_OUT: WeakKeyDictionary[nn.Linear, tuple[tuple[int, int], Tensor]] = WeakKeyDictionary()


class _OneDnnLinear(nn.Linear):
    keeps_layout = False
    ends_in_gelu = False

    def forward(self, input: Tensor) -> Tensor:
        is_plain = input.is_cpu and input.dtype == self.weight.dtype == torch.float32 and input.numel() > 0
        needs_graph = torch.is_grad_enabled() and (input.requires_grad or self.weight.requires_grad)
        has_few_rows = self.keeps_layout and input.numel() // self.in_features in _FEW_ROWS
        is_faster = has_few_rows or _WINS_WITH_MANY_ROWS
        if not (is_plain and is_faster) or needs_graph or torch.is_autocast_enabled("cpu"):
            output = super().forward(input)
            return gelu(output, approximate="tanh") if self.ends_in_gelu else output
        weight = self._laid_out() if has_few_rows else self.weight
        activation, form = ("gelu", "tanh") if self.ends_in_gelu else ("none", "")
        return torch.ops.mkldnn._linear_pointwise(input, weight, self.bias, activation, [], form)

    def _laid_out(self) -> Tensor:
        state = self.weight.data_ptr(), self.weight._version
        kept = _LAID_OUT.get(self)
        if kept is None or kept[0] != state:
            kept = state, torch.ops.mkldnn._reorder_linear_weight(self.weight.detach(), _FEW_ROWS[-1])
            _LAID_OUT[self] = kept
        return kept[1]


def speed_up_linear_layers(network: nn.Module) -> nn.Module:
    """In place. The layers keep their weights, and work as before on other devices and in other precisions."""
    if not (torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")):
        return network
    is_small = sum(weight.numel() for weight in network.parameters()) <= _MOST_WEIGHTS_TO_KEEP_TWICE
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _OneDnnLinear
            vars(layer)["keeps_layout"] = is_small
    for block in list(network.modules()):
        if _is_siglip_mlp(block):
            vars(block.fc1)["ends_in_gelu"], block.activation_fn = True, nn.Identity()
    return network


def forget_layouts() -> None:
    """To free their memory, or after a change of weights that torch does not count, such as through `weight.data`."""
    _LAID_OUT.clear()


def _is_siglip_mlp(block: nn.Module) -> bool:
    """fc2(gelu(fc1(x))). SmolVLM's image tower is SigLIP's too."""
    is_known = type(block).__name__ in ("SiglipMLP", "Idefics3VisionMLP", "SmolVLMVisionMLP")
    return is_known and type(block.activation_fn).__name__ == "GELUTanh" and isinstance(block.fc1, _OneDnnLinear)
