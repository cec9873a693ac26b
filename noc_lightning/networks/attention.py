"""Faster attention in bf16 on a CPU.

torch's fused kernel gains nothing from AVX-512's bf16 units, and its plain matrix products do. So over an image tower's
thousand tokens, the formula as written takes half the time.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode


class UnfusedAttention(TorchFunctionMode):
    """Within it, unmasked attention in bf16 on a CPU is softmax(scale * Q K^T) V, as written. All else is as before."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_attend if func is scaled_dot_product_attention else func)(*args, **(kwargs or {}))


def _attend(query: Tensor, key: Tensor, value: Tensor, *more: Any, scale: float | None = None, **named: Any) -> Tensor:
    """Each tensor is (photos, heads, tokens, width). The other arguments are a mask, dropout and the like."""
    has_options = any(isinstance(option, Tensor) or option for option in (*more, *named.values()))
    if has_options or not query.is_cpu or query.dtype != torch.bfloat16:
        named["scale"] = scale
        return scaled_dot_product_attention(query, key, value, *more, **named)
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    return (scale * query @ key.mT).softmax(dim=-1) @ value
