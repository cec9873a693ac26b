"""A table of what each photo truly shows."""

from collections.abc import Sequence
from pathlib import Path

from noc_lightning.core import FormatError, a_few, say
from noc_lightning.files import fields
from noc_lightning.files.rows import read_rows
from noc_lightning.names.object_name import name_key
from noc_lightning.photos.matching import match_rows

_COLUMNS = {"file": fields.FILE_TITLES, "names": ("name", "names", "object", "objects", "label", "labels", "truth")}


def read_truth(path: Path, photos: Sequence[str], names: Sequence[str] | None = None) -> dict[str, set[str]]:
    """For each photo that has a row, the names that it shows. An empty cell means none.

    Args:
        names: If given, any other name means none too.
    """
    known, rows = {name_key(name): name for name in names or ()}, []
    for line, row in read_rows(path, _COLUMNS, ["file", "names"]).rows:
        is_one_name = isinstance(row["names"], str) and name_key(row["names"]) in known  # "Bow, violin"
        written = [row["names"]] if is_one_name else fields.names(row["names"], path, line)
        rows.append((fields.file(row["file"], path, line), written))
    photo_of = match_rows((file for file, _ in rows), photos, path)

    truth: dict[str, set[str]] = {}
    others: dict[str, None] = {}
    for file, written in (row for row in rows if row[0] in photo_of):
        shown = truth.setdefault(photo_of[file], set())
        for name in written:
            if names is None or name_key(name) in known:
                shown.add(known.setdefault(name_key(name), name))
            else:
                others[name] = None
    if not truth:
        raise FormatError(path, f"names none of the photos, which are {a_few(photos)}")
    if len(truth) < len(photos):
        say(f"Left out {len(photos) - len(truth):,} photos that {path.name} has no row for.")
    if others:
        say(f"{len(others):,} names in {path.name} are none of the objects, so they mean none: {a_few(others)}")
    return truth
