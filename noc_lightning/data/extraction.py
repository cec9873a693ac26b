"""Filling the feature store: what is missing, in batches, shared among ranks."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from noc_lightning.core import PhotoError, progress, slow_work
from noc_lightning.core.ahead import batches_ahead
from noc_lightning.core.ranks import rank_of_all, wait_for_all
from noc_lightning.data.indexes import index_path, kept_array
from noc_lightning.data.photo_digests import photo_digests
from noc_lightning.data.records import Record, Records
from noc_lightning.data.store import KEY, Table, digest
from noc_lightning.data.vision import Features, VisionPipeline, as_half
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.networks.image_to_text.model import PretrainedModel
from noc_lightning.photos.detections import Detections, GivenDetections
from noc_lightning.photos.loading import full_size

Entry = dict[str, np.ndarray]
Given = Callable[[Record], GivenDetections]
# Store version 1 keys a table of detections alone by these words too. They name no class, and must never change.
_NO_ENCODER = {
    "encoder": {
        "class_path": "noc_lightning.vision.encoders.NoEncoder",
        "init_args": {},
        "code": "6ca57621bc3cc1e04db431d8ab301c89d937043a2809c3ce2cab084d89f40322",
    },
    "regions": "roi",
}


@dataclass(frozen=True)
class Work:
    """One kind of frozen vision work.

    Attributes:
        kind: Its name in the store and on the progress bar.
        settings: Everything but the photo that its result depends on.
        run: The entries for some records and their photos.
        inputs: What else of a record the result depends on.
        inputs_stamp: Where reading the `inputs` is slow, what changes whenever any of them may have.
        read: What is wanted of an entry.
    """

    kind: str
    settings: Mapping[str, object]
    run: Callable[[list[Record], list[Image.Image]], list[Entry]]
    inputs: Callable[[Record], bytes] | None = None
    inputs_stamp: bytes | None = None
    read: Callable[[Entry], Entry] = dict


def region_work(vision: VisionPipeline, given: Given | None) -> Work:
    def encode(photos: list[Image.Image], known: list[Detections] | None) -> list[Entry]:
        return [
            {"image": features.image, "regions": features.regions, **_entry_of(features.detections)}
            for features in vision(photos, known)
        ]

    settings = {"encoder": vision.encoder.fingerprint(), "regions": vision.regions}
    return _with_detections("regions", settings, encode, vision, given)


def detection_work(vision: VisionPipeline, given: Given | None) -> Work:
    """The detections of `region_work`, with no encoder."""

    def encode(photos: list[Image.Image], known: list[Detections] | None) -> list[Entry]:
        return list(map(_entry_of, vision.detect(photos, known)))

    return _with_detections("detections", _NO_ENCODER, encode, vision, given)


def _with_detections(
    kind: str,
    settings: Mapping[str, object],
    encode: Callable[[list[Image.Image], list[Detections] | None], list[Entry]],
    vision: VisionPipeline,
    given: Given | None,
) -> Work:
    def run(records: list[Record], photos: list[Image.Image]) -> list[Entry]:
        if given is None:
            return encode(photos, None)
        pairs = zip(records, photos, strict=True)
        return encode(photos, [given(record).within(full_size(photo)) for record, photo in pairs])

    detector = vision.detector.fingerprint() if given is None else "given"
    settings = {**settings, "detector": detector, "max_detections": vision.max_detections}
    settings["min_score"] = float(vision.min_score)
    if given is None:
        return Work(kind, settings, run)
    return Work(kind, settings, run, lambda record: given(record).as_bytes(), getattr(given, "stamp", None))


def vector_work(model: ImageTextModel) -> Work:
    def run(records: list[Record], photos: list[Image.Image]) -> list[Entry]:
        return [{"vector": vector} for vector in model.embed_images(photos).half().cpu().numpy()]

    return Work("vectors", {"model": model.fingerprint()}, run)


def token_work(tower: PretrainedModel) -> Work:
    def run(records: list[Record], photos: list[Image.Image]) -> list[Entry]:
        with tower.fast():
            return [{"tokens": as_half(tokens)} for tokens in tower.image_tokens(photos)]

    return Work("image-tokens", {"model": tower.fingerprint()}, run)


def _entry_of(found: Detections) -> Entry:
    names = np.frombuffer(json.dumps(found.names).encode(), np.uint8)
    return {"boxes": found.boxes, "scores": found.scores, "names": names}


def vector_of(entry: Entry) -> Entry:
    """From an entry of `region_work` to one of `vector_work`."""
    image = entry["image"].astype(np.float32)
    return {"vector": (image / np.linalg.norm(image)).astype(np.float16)}


def detections_of(entry: Entry) -> Detections:
    return Detections(json.loads(entry["names"].tobytes()), entry["scores"], entry["boxes"])


def features_of(entry: Entry) -> Features:
    return Features(entry["image"], entry["regions"], entry["boxes"], detections_of(entry))


class Extractor:
    """Does work on one list of records.

    Args:
        label: The list's name, for the progress bar.
        on_unreadable: Hears of each photo that cannot be read. It may raise, which stops the work.
    """

    def __init__(
        self, store: Path, records: Records, label: str, batch_size: int, on_unreadable: Callable[[PhotoError], None]
    ) -> None:
        self.store, self.records, self.label = store, records, label
        self.batch_size, self.on_unreadable = batch_size, on_unreadable
        self.digests = photo_digests(store, records)
        for position in np.flatnonzero(self.digests == b"").tolist():
            on_unreadable(PhotoError(records[position].path, "no such photo, or no right to read it."))

    def fill(self, work: Work) -> tuple[Table, np.ndarray]:
        """The work's table and each record's location there, of size 0 for a photo that cannot be read."""
        table, keys, (rank, ranks) = Table(self.store, work.kind, work.settings), self._keys(work), rank_of_all()
        locations = table.locate(keys)
        missing = np.flatnonzero((locations["size"] == 0) & (keys != b""))
        self._run(work, table, keys, missing[missing % ranks == rank])
        wait_for_all()
        if ranks > 1 and len(missing):
            # Where machines share no store, the others' work is still missing. Unreadable photos always are.
            self._run(work, table, keys, np.flatnonzero((table.locate(keys)["size"] == 0) & (keys != b"")))
        wait_for_all()
        return table, table.locate(keys) if len(missing) else locations

    def _keys(self, work: Work) -> np.ndarray:
        if (inputs := work.inputs) is None:
            return self.digests

        def with_inputs() -> np.ndarray:
            pairs = slow_work(
                zip(self.digests, self.records, strict=True), len(self.records), "Reading detections", "photo"
            )
            return np.fromiter((photo and digest(photo, inputs(record)) for photo, record in pairs), KEY)

        if work.inputs_stamp is None:
            return with_inputs()
        depends_on = work.inputs_stamp, self.records.digest, self.digests.tobytes()
        return kept_array(index_path(self.store, "keys", *depends_on), with_inputs)

    def readable(self) -> np.ndarray:
        """(records,): which photos can be decoded, for runs that store nothing."""
        readable = self.digests != b""
        for batch in self._batches(np.flatnonzero(readable)):
            for position, photo in batch.items():
                if isinstance(photo, PhotoError):
                    readable[position] = False
                    self.on_unreadable(photo)
        return readable

    def _run(self, work: Work, table: Table, keys: np.ndarray, positions: np.ndarray) -> None:
        if not len(positions):
            return
        with progress(len(positions), f"Extracting {work.kind} ({self.label})", "photo") as bar:
            for batch in self._batches(positions):
                readable = {position: photo for position, photo in batch.items() if isinstance(photo, Image.Image)}
                if readable:
                    entries = work.run([self.records[position] for position in readable], list(readable.values()))
                    table.write(keys[list(readable)].tolist(), entries)
                for error in batch.values():
                    if isinstance(error, PhotoError):
                        self.on_unreadable(error)
                bar.update(len(batch))

    def _batches(self, positions: np.ndarray) -> Iterator[dict[int, Image.Image | PhotoError]]:
        return batches_ahead(self._load, positions.tolist(), self.batch_size, threads=None)

    def _load(self, position: int) -> Image.Image | PhotoError:
        try:
            return self.records[position].load()
        except PhotoError as error:
            return error
