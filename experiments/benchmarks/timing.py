"""Taking turns, and checking that both sides did the same job."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import torch

Seconds = tuple[float, float]
"""Ours, and the baseline's."""


@dataclass(frozen=True)
class Bench:
    device: torch.device
    half: torch.dtype | None
    data: Path

    def photos(self, on_cpu: int) -> int:
        """A GPU needs larger batches to be busy."""
        return on_cpu if self.device.type == "cpu" else 8 * on_cpu

    def precision(self) -> AbstractContextManager:
        return torch.autocast(self.device.type, self.half, enabled=self.half is not None)

    def seconds(self, work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        if self.device.type != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter() - start

    def race(self, ours: Callable[[], object], baseline: Callable[[], object], rounds: int = 2) -> Seconds:
        """Each side's best round. A GPU first gets a round to load its kernels, then enough to be timed well."""
        if self.device.type != "cpu":
            ours(), baseline()
            rounds = max(rounds, 5)
        times = [(self.seconds(ours), self.seconds(baseline)) for _ in range(rounds)]
        return min(first for first, _ in times), min(second for _, second in times)


def require(same: object, what: str) -> None:
    if not same:
        raise SystemExit(f"The two sides differ in {what}, so their times say nothing.")
