"""Ready detections, in any of the forms that people have them in."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from noc_lightning.data.formats import coco, label_studio, label_tsv
from noc_lightning.data.formats.detection_rows import DetectionRows, say_what_is_covered
from noc_lightning.data.formats.detection_tables import read_detection_table
from noc_lightning.data.formats.label_tsv import IndexedLabels, is_label_tsv, read_label_tsv
from noc_lightning.data.formats.yolo import read_yolo
from noc_lightning.data.records import Record, Records
from noc_lightning.files.fields import id_key
from noc_lightning.files.text import read_json
from noc_lightning.photos.detections import GivenDetections
from noc_lightning.photos.folders import find_files
from noc_lightning.photos.matching import match_rows

_IN_AN_EXPORT = ("_annotations.coco.json", "_annotations.csv", "result.json")


class DetectionsFile:
    """COCO or Label Studio JSON, YOLO labels, Oscar's label TSV, a table of file and names, or an export's folder.

    Args:
        classes: The names that `category_id`s stand for, unless the file has its own.
    """

    def __init__(self, path: Path, classes: Mapping[Any, str]) -> None:
        self.path, self._rows = path, _read(path, classes)
        self.category_ids: Mapping[Any, str] = self._rows.category_ids or classes
        every = chain(self._rows.by_file.values(), self._rows.by_id.values())
        found = set(chain.from_iterable(given.detections.names for given in every))
        is_of_classes = path.suffix.lower() == ".json" and found <= set(classes.values())
        possible = self._rows.classes or (list(classes.values()) if is_of_classes else [])
        self.class_names = list(dict.fromkeys([*possible, *sorted(found)]))
        self._of_photo: dict[tuple[object, str], GivenDetections | None] = {}

    def __call__(self, record: Record) -> GivenDetections:
        if (record.id, record.path) not in self._of_photo:
            self.match([record])
        return self._of_photo[record.id, record.path] or GivenDetections()

    def match(self, photos: Iterable[Record]) -> None:
        """Find these photos' rows. Only among all the photos does it show that a row fits two."""
        records = [replace(record, captions=(), labels=None) for record in photos]
        numbers = {record.path: number for number, record in enumerate(records) if not record.span}
        by_file, by_id = self._rows.by_file, self._rows.by_id
        paths = match_rows(by_file, numbers if by_file else (), self.path)
        of_ids = match_ids(by_id, records, self.path) if by_id else {}
        pairs = [(numbers[path], by_file[row]) for row, path in paths.items()]
        pairs += [(number, by_id[key]) for key, number in of_ids.items()]
        found: dict[int, GivenDetections] = {}
        for number, given in pairs:
            found[number] = found[number].joined(given) if number in found else given
        self._of_photo |= {(record.id, record.path): found.get(number) for number, record in enumerate(records)}

    def check_covers(self, records: Records, split: str) -> None:
        if any((record.id, record.path) not in self._of_photo for record in records):
            self.match(records)
        without = sum(self._of_photo[record.id, record.path] is None for record in records)
        say_what_is_covered(self.path, without, records, split, chain(self._rows.by_file, self._rows.by_id))


AnyDetections = DetectionsFile | IndexedLabels


def open_detections(path: Path, classes: Mapping[Any, str], store: Path) -> AnyDetections:
    """For a DataModule, which may be given the labels of all Open Images."""
    is_large = path.is_file() and path.stat().st_size > label_tsv.LARGE_BYTES and is_label_tsv(path)
    return IndexedLabels([path], classes, store) if is_large else DetectionsFile(path, classes)


def match_ids(ids: Collection[str], records: Sequence[Record], source: object) -> dict[str, int]:
    """For rows that give an id and no file: the number of each one's record.

    Ids go by the photos' own ids. Only where more of them are the stems of file names, as in COCO's own folders or in
    a detector's results for loose photos, they go by those. One table is never read in both ways.
    """
    own = {id_key(record.id): number for number, record in enumerate(records)}
    by_id = {key: own[id_key(key)] for key in ids if id_key(key) in own}
    if len(by_id) == min(len(ids), len(records)):
        return by_id
    numbers = {record.path: number for number, record in enumerate(records) if not record.span}
    by_stem = {key: numbers[photo] for key, photo in match_rows(ids, numbers, source).items()}
    return by_stem if len(by_stem) > len(by_id) else by_id


def _read(path: Path, classes: Mapping[Any, str]) -> DetectionRows:
    if path.is_dir():
        return _read_export(path, classes) or read_yolo(path)
    if path.suffix.lower() == ".json":
        content = read_json(path)
        if label_studio.is_label_studio(content):
            return label_studio.read_tasks(content, path)
        return coco.detections_in(content, path, classes)
    return read_label_tsv(path) if is_label_tsv(path) else read_detection_table(path)


def _read_export(folder: Path, classes: Mapping[Any, str]) -> DetectionRows | None:
    """Roboflow has one file in each split's folder."""
    files = [path for path in find_files(folder) if path.name in _IN_AN_EXPORT]
    whole = DetectionRows()
    for path in files:
        rows = _read(path, classes)
        place = "".join(f"/{part}" for part in path.parent.relative_to(folder).parts)
        whole.by_file |= {f"{place}/{file}": given for file, given in rows.by_file.items()}
        whole.classes += rows.classes
    return whole if files else None
