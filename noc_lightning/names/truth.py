"""A table of what each photo truly shows."""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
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
        names: If given, any other name means none too, unless it is nearly one of them.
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
            elif name not in others:
                _check_spelling(name, known, path)
                others[name] = None
    if not truth:
        raise FormatError(path, f"names none of the photos, which are {a_few(photos)}")
    if len(truth) < len(photos):
        say(f"Left out {len(photos) - len(truth):,} photos that {path.name} has no row for.")
    if others:
        say(f"{len(others):,} names in {path.name} are none of the objects, so they mean none: {a_few(others)}")
    return truth


def _check_spelling(name: str, known: Mapping[str, str], path: Path) -> None:
    """Taken for none, a misspelt name would teach the finder not to find its object."""
    written = name_key(name)
    for key, spelled in known.items():
        changes = SequenceMatcher(None, written, key).get_opcodes()
        wrong_letters = sum(max(i2 - i1, j2 - j1) for kind, i1, i2, j1, j2 in changes if kind != "equal")
        is_shortened = key.startswith(f"{written} ") or written.startswith(f"{key} ")
        if is_shortened or sorted(written) == sorted(key) or wrong_letters <= (1 if len(key) < 6 else 2):
            advice = "If it is another thing, leave its cell empty."
            raise FormatError(path, f"{name!r} is none of the objects. Did you mean {spelled!r}? {advice}")
