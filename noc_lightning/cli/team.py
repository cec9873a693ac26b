"""Who captions the photos that are left: this process alone, unless `devices.py` has started more."""

from collections.abc import Generator, Sequence

from noc_lightning.captioning.batches import Job
from noc_lightning.cli.worker import Batch, Worker


class Team:
    def prepare(self, worker: Worker, jobs: Sequence[Job]) -> list[str]:
        """Share out the jobs, and load the models. Returns what the examples are taken for."""
        self._worker, self._jobs = worker, jobs
        return worker.names.taught

    def batches(self) -> Generator[Batch, None, None]:
        """In the jobs' order."""
        return self._worker.batches(self._jobs)
