"""Taking turns, and checking that both sides did the same job."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch

from noc_lightning.cli.process import reuse_freed_memory


class Seconds(NamedTuple):
    """Each side's time in each round."""

    ours: list[float]
    baseline: list[float]

    def summary(self) -> dict[str, object]:
        """The medians, and the median and range of the rounds' own ratios."""
        ratios = [baseline / ours for ours, baseline in zip(self.ours, self.baseline, strict=True)]
        medians = {"ours": median(self.ours), "baseline": median(self.baseline), "ratio": median(ratios)}
        return medians | {"range": [min(ratios), max(ratios)], "rounds": len(ratios)}


@dataclass(frozen=True)
class Bench:
    """Where and how both sides run.

    Attributes:
        precision: With None, ours has its default settings, and the baseline is in fp32.
        random_models: A folder from `write_random_models`, in the place of the pretrained ones.
    """

    device: torch.device
    precision: str | None
    data: Path
    rounds: int = 5
    random_models: Path | None = None

    @property
    def half(self) -> torch.dtype | None:
        return {"16": torch.float16, "bf16": torch.bfloat16}.get(self.precision)

    def photos(self, on_cpu: int) -> int:
        """A GPU needs larger batches to be busy."""
        return on_cpu if self.device.type == "cpu" else 8 * on_cpu

    def autocast(self) -> AbstractContextManager:
        return torch.autocast(self.device.type, self.half, enabled=self.half is not None)

    def seconds(self, work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        if self.device.type != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter() - start

    def best_rate(self) -> float:
        """The FLOPs a second of the fastest of some square matrix products."""

        def rate(side: int) -> float:
            matrix = torch.randn(side, side, device=self.device, dtype=self.half)
            return 2 * side**3 / min(self.seconds(lambda: matrix @ matrix) for _ in range(5))

        return max(map(rate, (1024, 2048) if self.device.type == "cpu" else (4096, 8192, 16384)))

    def race(self, ours: Callable[[], object], baseline: Callable[[], object]) -> Seconds:
        """Both sides get the command's allocator setting. A GPU first gets a round to load its kernels."""
        reuse_freed_memory()
        if self.device.type != "cpu":
            ours(), baseline()
        times = [(self.seconds(ours), self.seconds(baseline)) for _ in range(self.rounds)]
        return Seconds([first for first, _ in times], [second for _, second in times])


class Disagreement(Exception):
    """The two sides have not done the same job."""


def require(same: object, what: str) -> None:
    if not same:
        raise Disagreement(f"The two sides differ in {what}, so their times say nothing.")
