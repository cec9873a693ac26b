"""The one loop over batches of photos."""

import os
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from math import ceil
from typing import TypeVar

from noc_lightning.core import InputError, ServerError, progress
from noc_lightning.core.ahead import batches_ahead
from noc_lightning.photos.detections import GivenDetections
from noc_lightning.photos.loading import PhotoLike, full_size, load_photo
from noc_lightning.photos.photo import Photo
from noc_lightning.photos.tags import Tag

Done = TypeVar("Done")
Item = TypeVar("Item")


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
    begin: Callable[[list[Photo]], Callable[[], Sequence[Done | InputError]]],
    jobs: Sequence[Job],
    batch_size: int,
    return_errors: bool,
    show_progress: bool,
    photos_ahead: int = 0,
) -> Generator[list[Done | InputError], None, None]:
    """Each batch's outcomes, in the jobs' order. The next batch is decoded meanwhile.

    If a server fails, no further batch is begun. What has arrived is still finished, and then the failure is raised.

    Args:
        begin: Begins the work on a batch, and returns what finishes it.
        return_errors: A photo that fails gets its error in place of its result. Otherwise that is raised.
        photos_ahead: So many further photos are begun before a batch is finished.
    """

    def load(number: int) -> list[Photo] | InputError:
        try:
            return jobs[number].load()
        except InputError as error:
            if return_errors:
                return error
            raise

    def begun() -> Iterator[tuple[list[list[Photo] | InputError], Callable[[], Sequence[Done | InputError]]]]:
        for batch in takewhile(lambda _: not faults, batches_ahead(load, range(len(jobs)), batch_size)):
            photos = [photo for loaded in batch.values() if isinstance(loaded, list) for photo in loaded]
            yield list(batch.values()), begin(photos) if photos else tuple

    faults: list[ServerError] = []
    with progress(len(jobs), unit="photo", shown=show_progress) as bar:
        for batch, finish in _held_back(begun(), ceil(photos_ahead / batch_size)):
            done, outcomes = iter(finish()), list[Done | InputError]()
            for loaded in batch:
                outcomes += [loaded] if isinstance(loaded, InputError) else islice(done, len(loaded))
            faults += [outcome for outcome in outcomes if isinstance(outcome, ServerError)]
            outcomes = [outcome for outcome in outcomes if not isinstance(outcome, ServerError)]
            for outcome in outcomes:
                if isinstance(outcome, InputError) and not return_errors:
                    raise outcome
            yield outcomes
            bar.update(len(batch))
    if faults:
        raise faults[0]


def _held_back(items: Iterator[Item], count: int) -> Iterator[Item]:
    """Each item comes only once `count` more have been made."""
    waiting = deque(islice(items, count))
    for item in items:
        waiting.append(item)
        yield waiting.popleft()
    yield from waiting
