"""Settings of the whole process. The command makes them, and a library call never does."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_MIB = 1 << 20


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Importing torch and transformers makes a million objects that all stay. Python would search them many times."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def reuse_freed_memory() -> None:
    """Have glibc keep large freed blocks for the next tensor.

    By default it hands them back to the kernel, and every layer of a network on the CPU then pays page faults
    for its output.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 1024 * _MIB)
        libc.mallopt(_TRIM_THRESHOLD, 2047 * _MIB)


def keep_few_kernels() -> None:
    """oneDNN and torch's wrapper of it each keep 1,024, and every size of photo adds some. Call it before any runs."""
    for capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(capacity, "64")


def tell_the_hub_nothing() -> None:
    """For its statistics, the hub's client calls home even for a cached model, and with no network that takes 3 s."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
