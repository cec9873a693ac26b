"""Matching rows that give only an id to records."""

from collections.abc import Collection, Sequence

from noc_lightning.data.records import Record
from noc_lightning.files.fields import id_key
from noc_lightning.photos.matching import match_rows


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
