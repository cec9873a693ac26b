"""Faster linear layers on a CPU.

In single precision torch multiplies with MKL. That is slow for the few rows of a decoding step, and for any product on
AMD's processors with AVX-512. oneDNN ships with torch too, and gives the same numbers. In bf16 torch uses oneDNN
itself, but lays the weights out again for every product.
"""

import platform
from copy import deepcopy
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import gelu

from noc_lightning.networks.devices import has_bf16_units

Network = TypeVar("Network", bound=nn.Module)

_WINS_WITH_MANY_ROWS = torch.backends.cpu.get_cpu_capability() == "AVX512"  # with AVX2 alone, MKL does
# Its backward products need transposed copies. Those pay only on AMD's, which have bf16 units and no AMX.
_WINS_WITH_GRADIENTS = has_bf16_units() and not torch.cpu._is_amx_tile_supported()
# With so few rows, laying the weights out for the kernel takes as long as the product, so that layout is kept.
_FEW_ROWS = range(3, 97 if _WINS_WITH_MANY_ROWS else 49)
_MOST_BYTES_TO_KEEP_TWICE = 1_200_000_000

# Not attributes of the layers, since such tensors can be neither copied nor pickled.
_LAID_OUT: WeakKeyDictionary[nn.Module, tuple[object, Tensor]] = WeakKeyDictionary()


def _product(input: Tensor, weight: Tensor, bias: Tensor | None = None, with_gelu: bool = False) -> Tensor:
    """input weight^T + bias, by oneDNN."""
    activation, form = ("gelu", "tanh") if with_gelu else ("none", "")
    return torch.ops.mkldnn._linear_pointwise(input, weight, bias, activation, [], form)


class _ProductWithGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(input if weight.requires_grad else None, weight)
        return _product(input, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (input, weight), (of_input, of_weight, of_bias) = ctx.saved_tensors, ctx.needs_input_grad
        by_row = gradient.reshape(-1, len(weight))
        return (
            _product(gradient, weight.T) if of_input else None,
            _product(by_row.T, input.reshape(len(by_row), -1).T) if of_weight else None,
            by_row.sum(dim=0) if of_bias else None,
        )


class _OneDnnLinear(nn.Linear):
    keeps_layout = False
    ends_in_gelu = False

    def forward(self, input: Tensor) -> Tensor:
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else self.weight.dtype
        is_single = dtype == input.dtype == self.weight.dtype == torch.float32
        needs_graph = torch.is_grad_enabled() and (input.requires_grad or self.weight.requires_grad)
        if not (input.is_cpu and input.numel()):
            output = super().forward(input)
        elif not needs_graph and self._gains_by_layout(input, dtype, is_single):
            bias = None if self.bias is None else self.bias.to(dtype)
            return _product(input.to(dtype), self._laid_out(dtype), bias, self.ends_in_gelu)
        elif not (is_single and (_WINS_WITH_GRADIENTS if needs_graph else _WINS_WITH_MANY_ROWS)):
            output = super().forward(input)
        elif needs_graph:
            output = _ProductWithGradient.apply(input, self.weight, self.bias)
        else:
            return _product(input, self.weight, self.bias, self.ends_in_gelu)
        return gelu(output, approximate="tanh") if self.ends_in_gelu else output

    def _gains_by_layout(self, input: Tensor, dtype: torch.dtype, is_single: bool) -> bool:
        has_few_rows = input.numel() // self.in_features in _FEW_ROWS
        return self.keeps_layout and (has_few_rows if is_single else dtype == torch.bfloat16 and has_bf16_units())

    def _laid_out(self, dtype: torch.dtype) -> Tensor:
        state = self.weight.data_ptr(), self.weight._version, dtype
        kept = _LAID_OUT.get(self)
        if kept is None or kept[0] != state:
            kept = state, torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().to(dtype), _FEW_ROWS[-1])
            _LAID_OUT[self] = kept
        return kept[1]


def speed_up_linear_layers(network: Network, is_frozen: bool = True) -> Network:
    """In place. The layers keep their weights, and work as before on other devices and in other precisions."""
    if not (torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")):
        return network
    is_small = sum(weight.nbytes for weight in network.parameters()) <= _MOST_BYTES_TO_KEEP_TWICE
    for layer in network.modules():
        if type(layer) in (nn.Linear, _OneDnnLinear):
            layer.__class__ = _OneDnnLinear
            vars(layer)["keeps_layout"] = is_frozen and is_small
    for block in list(network.modules()):
        if _is_siglip_mlp(block):
            vars(block.fc1)["ends_in_gelu"], block.activation_fn = True, nn.Identity()
    return network


def for_one_search(network: Network) -> Network:
    """A network in training as a frozen one, for as long as its weights stay as they are. It shares those."""
    weights = {id(weight): weight for weight in network.parameters()}
    is_on_cpu = all(weight.is_cpu for weight in weights.values())
    return speed_up_linear_layers(deepcopy(network, weights)) if is_on_cpu else network


def as_frozen_layer(weight: Tensor, bias: Tensor) -> nn.Linear:
    """A layer with these weights, for as long as they stay as they are."""
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    with torch.inference_mode(False):  # its tensors have no version, by which a layout is kept
        tensors = [tensor.clone() if tensor.is_inference() else tensor.detach() for tensor in (weight, bias)]
        layer.weight, layer.bias = (nn.Parameter(tensor, requires_grad=False) for tensor in tensors)
    return speed_up_linear_layers(layer)


def forget_layouts(network: nn.Module) -> None:
    """After a change of weights that torch does not count, such as through `weight.data`."""
    for layer in network.modules():
        _LAID_OUT.pop(layer, None)


def _is_siglip_mlp(block: nn.Module) -> bool:
    """fc2(gelu(fc1(x))). SmolVLM's image tower is SigLIP's too."""
    is_known = type(block).__name__ in ("SiglipMLP", "Idefics3VisionMLP", "SmolVLMVisionMLP")
    return is_known and type(block.activation_fn).__name__ == "GELUTanh" and isinstance(block.fc1, _OneDnnLinear)
