"""The one loop over batches of photos."""

import os
from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from noc_lightning.core import InputError, progress
from noc_lightning.core.ahead import batches_ahead
from noc_lightning.photos.detections import GivenDetections
from noc_lightning.photos.loading import PhotoLike, full_size, load_photo
from noc_lightning.photos.photo import Photo
from noc_lightning.photos.tags import Tag

Done = TypeVar("Done")


@dataclass(frozen=True)
class Job:
    """A photo that is not opened yet.

    Attributes:
        known: What it shows.
        texts: Its captions to revise. Each gives a result of its own.
        tags: As for `Photo`.
        not_shown: Likewise.
    """

    source: PhotoLike
    known: GivenDetections | None = None
    texts: Sequence[str] = ()
    tags: Sequence[Tag] = ()
    not_shown: Collection[str] = ()

    def load(self) -> list[Photo]:
        image = load_photo(self.source)
        file = os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else None
        known = None if self.known is None else self.known.within(full_size(image))
        texts: Sequence[str | None] = self.texts or [None]
        return [Photo(image, file, known, text, self.tags, self.not_shown) for text in texts]


def run_batches(
    work: Callable[[list[Photo]], Sequence[Done]],
    jobs: Sequence[Job],
    batch_size: int,
    return_errors: bool,
    show_progress: bool,
) -> Generator[list[Done | InputError], None, None]:
    """What `work` makes of each batch, in the jobs' order. The next batch is decoded meanwhile.

    Args:
        return_errors: A photo that cannot be read gets its error in place of its result. Otherwise that is raised.
    """

    def load(number: int) -> list[Photo] | InputError:
        try:
            return jobs[number].load()
        except InputError as error:
            if return_errors:
                return error
            raise

    with progress(len(jobs), unit="photo", shown=show_progress) as bar:
        for batch in batches_ahead(load, range(len(jobs)), batch_size):
            photos: list[Photo] = []
            for loaded in batch.values():
                photos += [] if isinstance(loaded, InputError) else loaded
            done = iter(work(photos) if photos else ())

            outcomes: list[Done | InputError] = []
            for loaded in batch.values():
                outcomes += [loaded] if isinstance(loaded, InputError) else islice(done, len(loaded))
            yield outcomes
            bar.update(len(batch))
