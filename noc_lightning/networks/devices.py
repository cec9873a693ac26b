"""The device that networks run on, and its memory."""

import ctypes
import platform
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Literal, cast, get_args

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from noc_lightning.core import InputError, first_line
from noc_lightning.core.defaults import DEFAULT_MODELS

Device = torch.device | str
Precision = Literal["32", "16", "bf16"]


def usable_device(device: Device | None = None) -> torch.device:
    """The given one, or else a GPU if there is one."""
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1).to(device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {device} cannot be used here ({first_line(error)}).") from error
    return torch.device(device)


@cache
def has_bf16_units() -> bool:
    """Whether the CPU multiplies in bf16 itself, at twice the rate of fp32 or more. Any other CPU is slower in it."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()


def precision_for(model: str | None, device: torch.device, asked: Precision | None) -> Precision | None:
    """For captioning. Unasked, only the default models run in bf16 on a CPU, since no other was tried in it."""
    if asked is None:
        return "bf16" if device.type == "cpu" and model in DEFAULT_MODELS and has_bf16_units() else None
    if str(asked) not in get_args(Precision):
        raise InputError(f"precision must be one of {', '.join(get_args(Precision))}, not {asked!r}.")
    return cast(Precision, str(asked))


def attention_for_any_shape(device: torch.device) -> AbstractContextManager[None]:
    """Leave out cuDNN's attention. It plans anew for each shape, and ours change with every batch and token."""
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(backends) if device.type == "cuda" else nullcontext()


def release_free_memory() -> None:
    """Hand back the pages of glibc's free blocks. Tensors of ever new sizes leave more and more of them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
