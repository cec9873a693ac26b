"""Which photos go into which batch, on which rank."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from noc_lightning.data.batch import Batch
from noc_lightning.data.sources import Photos


class Request(NamedTuple):
    """For each list of photos, the positions to take from it."""

    positions: list[list[int]]
    epoch: int = 0


class Batches(Dataset[Batch]):
    """Whole batches from one or more lists of photos."""

    def __init__(self, parts: Sequence[Photos], captions_per_photo: int | None = None) -> None:
        self.parts, self.captions_per_photo = parts, captions_per_photo

    def __getitem__(self, request: Request) -> Batch:
        pairs = []
        for part, positions in zip(self.parts, request.positions, strict=True):
            pairs += [part[position] for position in positions]
        records = [record for record, _ in pairs]
        if most := self.captions_per_photo:  # epoch after epoch, each of a photo's captions gets its turn
            for row, record in enumerate(records):
                turns = range(request.epoch * most, request.epoch * most + min(most, len(record.captions)))
                captions = [record.captions[turn % len(record.captions)] for turn in turns]
                records[row] = replace(record, captions=captions)
        return Batch.of(records, [features for _, features in pairs])


class BatchPlan(DistributedSampler):
    """Batches that take `takes[i]` photos from a list of `sizes[i]`. An epoch passes once over the first list.

    The order is a function of seed and epoch alone, so a resumed run meets the same batches. Ranks take whole batches
    in turn, and the first ones are repeated until all have as many. It extends `DistributedSampler` so that
    Lightning does not split it again.
    """

    def __init__(
        self, sizes: Sequence[int], takes: Sequence[int], seed: int | None, rank: int = 0, ranks: int = 1
    ) -> None:
        super().__init__(range(sizes[0]), ranks, rank, shuffle=seed is not None, seed=seed or 0)  # type: ignore[arg-type]
        self.sizes, self.takes = sizes, [min(take, size) for take, size in zip(takes, sizes, strict=True)]
        self.batches = math.ceil(sizes[0] / self.takes[0])
        self.resume_at = (-1, 0)

    def __len__(self) -> int:
        return math.ceil(self.batches / self.num_replicas)

    def __iter__(self) -> Iterator[Request]:
        streams = [self._stream(part) for part in range(len(self.sizes))]
        for step in range(self.resume_at[1] if self.resume_at[0] == self.epoch else 0, len(self)):
            batch = (step * self.num_replicas + self.rank) % self.batches
            positions = [
                stream[batch * take : (batch + 1) * take].tolist()
                for stream, take in zip(streams, self.takes, strict=True)
            ]
            yield Request(positions, self.epoch)

    def _stream(self, part: int) -> np.ndarray:
        """This epoch's stretch of an endless series of shuffled passes over a list."""
        size = self.sizes[part]
        length = self.batches * self.takes[part] if part else size
        if not self.shuffle:
            return np.arange(length) % size
        first, offset = divmod(self.epoch * length, size)
        passes = range(first, first + math.ceil((offset + length) / size))
        stream = np.empty((len(passes), size), np.int32)
        for order, number in zip(stream, passes, strict=True):
            order[:] = np.arange(size, dtype=np.int32)
            np.random.default_rng([self.seed, part, number]).shuffle(order)
        return stream.ravel()[offset : offset + length]


class TrainLoader(DataLoader[Batch]):
    """Carries on in the middle of an epoch after a checkpoint that was saved by time."""

    trainer: Any = None
    sampler: BatchPlan

    def state_dict(self) -> dict[str, int]:
        progress = self.trainer.fit_loop.epoch_loop.batch_progress
        done = 0 if progress.is_last_batch else progress.current.processed
        return {"epoch": self.sampler.epoch, "done": done, "next_epoch": self.sampler.epoch + progress.is_last_batch}

    def load_state_dict(self, state: dict[str, int]) -> None:
        # Lightning starts the workers' first pass before it tells the sampler the epoch.
        self.sampler.set_epoch(state["next_epoch"])
        self.sampler.resume_at = (state["epoch"], state["done"])


@dataclass(frozen=True)
class Batching:
    """`CaptionDataModule`'s settings for its loaders. It documents them."""

    eval_batch_size: int
    captions_per_photo: int | None
    num_workers: int
    use_store: bool
    trainer: Trainer | None

    def train_loader(self, parts: Sequence[Photos], batch_sizes: Sequence[int], seed: int) -> TrainLoader:
        plan = BatchPlan([len(part) for part in parts], batch_sizes, seed, *self._rank_of_all())
        loader = TrainLoader(Batches(parts, self.captions_per_photo), sampler=plan, **self._loader_settings())
        loader.trainer = self.trainer
        return loader

    def eval_loader(self, photos: Photos) -> DataLoader[Batch]:
        plan = BatchPlan([len(photos)], [self.eval_batch_size], None, *self._rank_of_all())
        return DataLoader(Batches([photos]), sampler=plan, **self._loader_settings())

    def _rank_of_all(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _loader_settings(self) -> dict[str, Any]:
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        workers = self.num_workers if self.use_store else 0  # the frozen networks stay in this process
        return {"batch_size": None, "num_workers": workers, "pin_memory": on_gpu, "persistent_workers": workers > 0}
