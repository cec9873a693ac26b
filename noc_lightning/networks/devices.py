"""The device that networks run on, and its memory."""

import ctypes
import platform
from contextlib import AbstractContextManager, nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from noc_lightning.core import InputError, first_line

Device = torch.device | str


def usable_device(device: Device | None = None) -> torch.device:
    """The given one, or else a GPU if there is one."""
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1).to(device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {device} cannot be used here ({first_line(error)}).") from error
    return torch.device(device)


def attention_for_any_shape(device: torch.device) -> AbstractContextManager[None]:
    """Leave out cuDNN's attention. It plans anew for each shape, and ours change with every batch and token."""
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(backends) if device.type == "cuda" else nullcontext()


def release_free_memory() -> None:
    """Hand back the pages of glibc's free blocks. Tensors of ever new sizes leave more and more of them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
