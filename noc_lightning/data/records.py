"""What the annotation files say about each photo."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from noc_lightning.core import PhotoError, say
from noc_lightning.files.fields import PhotoId
from noc_lightning.photos.loading import decode_photo

Split = Literal["train", "uncaptioned", "val", "test", "dev"]
"""`dev` is validated on where a benchmark's own `val` is what papers report."""
TRAINING: tuple[Split, ...] = ("train", "uncaptioned")
EVALUATION: tuple[Split, ...] = ("val", "test", "dev")


@dataclass(frozen=True)
class Record:
    """One photo.

    Attributes:
        id: Its id in results files.
        path: Its file, or the tar archive that holds it.
        captions: Its references; none for an uncaptioned photo.
        labels: The classes that it truly shows, for training and scoring only; None where unknown.
        domain: Its nocaps domain.
        rotation: Degrees to turn it counterclockwise.
        span: Its offset and size inside an archive.
    """

    id: PhotoId
    path: str
    captions: Sequence[str] = ()
    labels: Sequence[str] | None = None
    domain: str | None = None
    rotation: int = 0
    span: Sequence[int] | None = None

    def read_bytes(self) -> bytes:
        offset, size = self.span or (0, -1)
        try:
            with open(self.path, "rb") as file:
                file.seek(offset)
                return file.read(size)
        except OSError as error:
            raise PhotoError(self.path, f"cannot be read ({error.strerror}).") from error

    def load(self) -> Image.Image:
        if self.span:
            return decode_photo(io.BytesIO(self.read_bytes()), f"{self.path} ({self.id})", self.rotation)
        return decode_photo(Path(self.path), self.path, self.rotation)


_TYPES = {
    "id": pa.large_binary(),  # a file's name need not be UTF-8
    "path": pa.large_binary(),
    "captions": pa.large_list(pa.large_string()),
    "labels": pa.large_list(pa.string()),
    "domain": pa.string(),
    "rotation": pa.int16(),
    "span": pa.list_(pa.int64()),
    "id_is_number": pa.bool_(),
}
SCHEMA = pa.schema(_TYPES)


class Records:
    """A list of records, kept in Arrow.

    Millions of Python objects would be copied into every loader worker as their reference counts change.
    """

    def __init__(self, table: pa.Table | None = None) -> None:
        self.table = SCHEMA.empty_table() if table is None else table

    @classmethod
    def of(cls, records: Iterable[Record]) -> Self:
        """What a DataModule's `read` returns for the photos of a split."""
        listed = list(records)
        columns = {field.name: [getattr(record, field.name) for record in listed] for field in fields(Record)}
        columns["id_is_number"] = [isinstance(photo_id, int) for photo_id in columns["id"]]
        columns["id"] = [_as_bytes(str(photo_id)) for photo_id in columns["id"]]
        columns["path"] = [_as_bytes(os.fspath(path)) for path in columns["path"]]
        return cls(pa.table(columns, schema=SCHEMA))

    @classmethod
    def from_columns(cls, **columns: pa.Array) -> Self:
        """For millions of photos, with no Python object a photo. Ids are text."""
        count = len(columns["id"])
        usual = {"captions": [], "rotation": 0, "id_is_number": False}
        rest = {name: pa.repeat(pa.scalar(usual.get(name), _TYPES[name]), count) for name in _TYPES.keys() - columns}
        return cls(pa.table(columns | rest).select(SCHEMA.names).cast(SCHEMA))

    def __len__(self) -> int:
        return self.table.num_rows

    def __getitem__(self, index: int) -> Record:
        return _record(self.table.slice(range(len(self))[index], 1).to_pylist()[0])

    def __iter__(self) -> Iterator[Record]:
        for chunk in self.table.to_batches(4096):
            yield from map(_record, chunk.to_pylist())

    def __add__(self, other: "Records") -> "Records":
        return Records(pa.concat_tables([self.table, other.table]))

    def where(self, keep: Sequence[bool] | np.ndarray) -> "Records":
        return self if np.all(keep) else Records(self.table.filter(pa.array(keep, pa.bool_())))

    @cached_property
    def digest(self) -> bytes:
        """Of the photos' ids and paths, in their order."""
        total = hashlib.sha256()
        for name in ("id", "path"):
            for chunk in self.table[name].chunks:
                _, offsets, content = chunk.buffers()
                ends = np.frombuffer(offsets, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
                total.update(np.diff(ends).tobytes())
                total.update(content[ends[0] : ends[-1]] if content else b"")
        return total.hexdigest().encode()

    def at_most(self, count: int | None) -> "Records":
        """Evenly spaced ones, since files often list photos by source or by class."""
        if count is None or count >= len(self):
            return self
        return Records(self.table.take(np.arange(count) * len(self) // max(count, 1)))

    def with_captions(self) -> "Records":
        return self.where(pc.list_value_length(self.table["captions"]).to_numpy() > 0)

    def captions(self) -> Iterator[str]:
        for chunk in self.table.select(["captions"]).to_batches(4096):
            yield from pc.list_flatten(chunk["captions"]).to_pylist()


def note_long_captions(records: Records, limit: int, length: Callable[[str], int]) -> None:
    """Say how many training captions a model will cut. No token is shorter than a character."""
    if cut := sum(len(caption) > limit and length(caption) > limit for caption in records.captions()):
        say(f"{cut:,} training captions are longer than {limit} tokens, and are cut.")


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _record(row: dict) -> Record:
    row["id"], row["path"] = row["id"].decode(errors="surrogatepass"), row["path"].decode(errors="surrogatepass")
    if row.pop("id_is_number"):
        row["id"] = int(row["id"])
    return Record(**row)
