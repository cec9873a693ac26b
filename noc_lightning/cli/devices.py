"""`lightning caption --devices N`, through Lightning Fabric.

The first process leads. It deals the batches out in turn, and takes their results back in order, so batches and outputs
are those of one process.
"""

import argparse
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment, SLURMEnvironment
from lightning_fabric.strategies import DDPStrategy

from noc_lightning.captioning.batches import Job
from noc_lightning.cli.outcomes import tidy_output, with_tidy_outcome
from noc_lightning.cli.process import reuse_freed_memory
from noc_lightning.cli.team import Team
from noc_lightning.cli.worker import Batch, Worker
from noc_lightning.core import InputError

Lead = Callable[[argparse.Namespace, Team], int]
_PATIENCE = timedelta(days=7)  # the leader may read a million files before it deals


class Processes(Team):
    """The leader's view of them."""

    def __init__(self, count: int) -> None:
        self.count, self.is_dealt = count, False

    def prepare(self, worker: Worker, jobs: Sequence[Job]) -> list[str]:
        size, shares = worker.options.batch_size, [list[Job]() for _ in range(self.count)]
        self._turns = [number % self.count for number in range(-(-len(jobs) // size))]
        for number, job in enumerate(jobs):
            shares[self._turns[number // size]].append(job)
        self.is_dealt = True
        for rank in range(1, self.count):
            _send((replace(worker), shares[rank]), rank)
        return super().prepare(worker, shares[0])

    def batches(self) -> Generator[Batch, None, None]:
        with closing(super().batches()) as own:
            for rank in self._turns:
                batch = _receive(rank) if rank else next(own)
                if isinstance(batch, Exception):
                    raise batch
                yield batch
            yield from own  # each process may still have a server's failure to tell
        for rank in set(self._turns) - {0}:
            if isinstance(last := _receive(rank), Exception):
                raise last


def launch(options: argparse.Namespace, lead: Lead) -> int:
    """Under `srun` with several tasks, those are the processes."""
    is_cuda = torch.cuda.is_available() if options.device is None else options.device == "cuda"
    if options.device not in (None, "cpu", "cuda"):
        raise InputError("With --devices, --device can only be cpu or cuda.")
    if is_cuda and options.devices > torch.cuda.device_count():
        raise InputError(f"--devices {options.devices}: there are only {torch.cuda.device_count()} GPUs here.")
    is_srun = int(os.environ.get("SLURM_NTASKS", 1)) > 1 and "SLURM_STEP_ID" in os.environ
    nodes = int(os.environ.get("SLURM_NNODES", 1)) if is_srun else 1
    if is_srun and os.environ.get("SLURM_NTASKS_PER_NODE") != str(options.devices):
        raise InputError(f"--devices {options.devices} needs `srun --ntasks-per-node {options.devices}`.")
    if nodes * options.devices == 1:
        return lead(options, Team())
    strategy = DDPStrategy(
        cluster_environment=SLURMEnvironment(auto_requeue=False) if is_srun else LightningEnvironment(),
        process_group_backend="gloo",
        timeout=_PATIENCE,
        start_method="popen" if is_srun else "spawn",
    )
    fabric = Fabric(
        accelerator="cuda" if is_cuda else "cpu", strategy=strategy, devices=options.devices, num_nodes=nodes
    )
    status: Any = fabric.launch(partial(_take_part, options=options, lead=lead))
    return status


def _take_part(fabric: Fabric, options: argparse.Namespace, lead: Lead) -> int:
    options.device = str(fabric.device)
    reuse_freed_memory()
    try:
        if not fabric.is_global_zero:
            with suppress(KeyboardInterrupt, ConnectionError):  # the leader has stopped, and says why
                _follow(options.device)
            return 0
        team = Processes(fabric.world_size)
        status = with_tidy_outcome(partial(lead, options, team))
        for rank in () if team.is_dealt else range(1, team.count):
            _send((None, []), rank)
        return status
    finally:
        torch.distributed.destroy_process_group()


def _follow(device: str) -> None:
    worker, jobs = _receive(0)
    if jobs:
        worker.options.device = device
        try:
            with tidy_output():
                for batch in worker.batches(jobs):
                    _send(batch, 0)
            _send(None, 0)
        except (InputError, OSError) as error:
            _send(error, 0)


def _send(value: object, rank: int) -> None:
    try:
        torch.distributed.send_object_list([value], rank)
    except RuntimeError as error:
        raise ConnectionError(f"Process {rank} has ended. Finished work is kept.") from error


def _receive(rank: int) -> Any:
    box = [None]
    try:
        torch.distributed.recv_object_list(box, rank)
    except RuntimeError as error:
        raise ConnectionError(f"Process {rank} has ended. Finished work is kept.") from error
    return box[0]
