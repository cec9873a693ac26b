"""A folder of example photos: one subfolder a name.

my-things/
    names.csv           optional, with the columns of any names file
    Rex/*.jpg           at any depth
    Rex/not/*.jpg       optional counter-examples: look-alikes that are not Rex
    cats/Mochi/*.jpg    a folder such as "cats" only groups objects
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from noc_lightning.core import FormatError, InputError, a_few, warn
from noc_lightning.names.object_name import ObjectName, name_key
from noc_lightning.photos.folders import find_photos, is_photo_name, is_system_folder
from noc_lightning.text import grammar

_TABLES = ("names.csv", "names.tsv", "names.txt", "names.json")
_LIKE_A_TABLE = re.compile(r"names?\b.*\.(csv|tsv|txt|json|xlsx?|xlsm|ods|numbers|ya?ml|rtf|docx?|md)")

# Folders' names, as `_words` gives them.
_COUNTER = re.compile(r"(not|non)( .*)?|negatives?( examples)?|counter ?examples?|look ?alikes?")
_UNCLEAR = re.compile(r"no|others?|wrong|maybe|unsure|similar|rejected|false( positives)?")
_NO_OBJECT = re.compile(
    r"trash|bin|recycle bin|(recently )?deleted|thumbs|thumbnails?|previews?|backups?|archive|old|te?mp|duplicates"
    r"|unsorted|unknown|inbox|to sort|misc|others?|(new|untitled) folder( \d+)?"
)
_GROUP = re.compile(
    r"(my |our )?(animals|belongings|birds|cats|dogs|family|friends|horses|items|kids|objects|people|pets|products"
    r"|things|toys)"
)


def read_examples(folder: Path, read_table: Callable[[Path], list[ObjectName]]) -> list[ObjectName]:
    """A row of the table that has no subfolder is looked for by its name or description."""
    table = _table_in(folder)
    listed = {name_key(item.name): item for item in read_table(table)} if table else {}
    subfolders = {subfolder: _words(subfolder.name) for subfolder in _object_folders(folder, listed)}
    names = set(subfolders.values())
    of_all = [path for path, words in subfolders.items() if _holds_counter_examples(path, words, names, listed)]

    taught: dict[str, ObjectName] = {}
    for subfolder in (path for path in subfolders if path not in of_all):
        if (key := name_key(subfolder.name)) in taught:
            raise FormatError(subfolder, f"has the same name as the folder of {taught[key].name}. Join or rename them.")
        try:
            item = listed.get(key) or ObjectName(normalize("NFC", " ".join(subfolder.name.split())))
        except InputError as error:
            raise FormatError(subfolder, str(error)) from error
        examples, counter_examples = _photos_of(subfolder)
        # Counter-examples compete with every object, so those of all can be the first one's.
        counter_examples += [photo for path in ([] if taught else of_all) for photo in find_photos(path)]
        taught[key] = replace(item, examples=examples, counter_examples=counter_examples)
    if not taught and not listed:
        raise FormatError(folder, "has no subfolders. Put each object's example photos in a subfolder of its name.")
    return list((listed | taught).values())


def _table_in(folder: Path) -> Path | None:
    files = [path for path in sorted(folder.iterdir()) if _LIKE_A_TABLE.fullmatch(path.name.lower())]
    tables = [path for path in files if path.name.lower() in _TABLES]
    if len(tables) > 1:
        raise FormatError(folder, f"has both {tables[0].name} and {tables[1].name}. Keep one.")
    if unread := [path for path in files if path not in tables and not path.name.endswith(".thresholds.json")]:
        if not tables:
            raise FormatError(unread[0], "is not read. Save it as names.csv, in the same folder.")
        warn(f"{unread[0]} is not read. The names are those of {tables[0].name}.")
    return next(iter(tables), None)


def _object_folders(folder: Path, listed: Mapping[str, ObjectName]) -> Iterator[Path]:
    if loose := _photos_directly_in(folder):
        warn(f"{folder}: photos outside a subfolder teach nothing: {a_few(loose)}")
    for subfolder in _subfolders(folder):
        words, inside = _words(subfolder.name), _subfolders(subfolder)
        parts = [path for path in inside if not _is_no_name(path.name)]
        if name_key(subfolder.name) in listed:
            yield subfolder
        elif _NO_OBJECT.fullmatch(words):
            warn(f"{subfolder} is not taken for an object. If it is one, list it in names.csv.")
        elif any(name_key(path.name) in listed for path in inside) or (_GROUP.fullmatch(words) and parts):
            yield from _object_folders(subfolder, listed)
        elif _may_be_a_group(subfolder, parts):
            raise FormatError(
                subfolder,
                f"may be one object, or a group of the objects {a_few(path.name for path in parts)}. List the one or "
                "the others in names.csv, or move each object's folder to the top.",
            )
        else:
            yield subfolder


def _may_be_a_group(folder: Path, parts: list[Path]) -> bool:
    """ "Bravo/Apple" and "Bravo/Orange", or "hamsters/bo" and "hamsters/jo"; but not "Rex/beach" and "Rex/park"."""
    if len(parts) < 2 or _photos_directly_in(folder):
        return False
    is_plural = folder.name.islower() and grammar.is_plural(_words(folder.name).rpartition(" ")[2])
    return is_plural or not all(path.name.islower() for path in parts)


def _holds_counter_examples(folder: Path, words: str, names: set[str], listed: Mapping[str, ObjectName]) -> bool:
    """At the top, "not Rex" does if Rex is an object. "Not Milk" may be a product."""
    is_bare = _COUNTER.fullmatch(words) and not words.startswith(("not ", "non "))
    return name_key(folder.name) not in listed and bool(is_bare or (words.startswith("not ") and words[4:] in names))


def _photos_of(folder: Path) -> tuple[list[Path], list[Path]]:
    """The examples, and the counter-examples."""
    examples, counter_examples, name = list[Path](), list[Path](), _words(folder.name)
    for photo in find_photos(folder):
        between = list(map(_words, photo.relative_to(folder).parts[:-1]))
        is_marked = f" {_words(photo.stem)} ".startswith(f" not {name} ")
        if is_marked or any(_COUNTER.fullmatch(words) or words == f"not{name}" for words in between):
            counter_examples.append(photo)
        elif unclear := next(filter(_UNCLEAR.fullmatch, between), None):
            raise FormatError(
                photo.parent,
                f"is it {folder.name} or not? Rename the folder '{unclear}' to 'not' if it holds look-alikes, and "
                "otherwise move its photos up or away.",
            )
        else:
            examples.append(photo)
    if not examples:
        raise FormatError(folder, "holds no example photo. Add one, or remove the folder.")
    return examples, counter_examples


def _is_no_name(folder_name: str) -> bool:
    """A date, or what else sorts one object's photos."""
    words = _words(folder_name)
    is_dated = re.search(r"\b(19|20)\d\d\b|^\d", words)
    return bool(is_dated) or any(pattern.fullmatch(words) for pattern in (_COUNTER, _UNCLEAR, _NO_OBJECT))


def _subfolders(folder: Path) -> list[Path]:
    """A link to a folder above is none."""
    found = (path for path in sorted(folder.iterdir()) if path.is_dir() and not is_system_folder(path.name))
    return [path for path in found if not folder.resolve().is_relative_to(path.resolve())]


def _photos_directly_in(folder: Path) -> list[str]:
    return [path.name for path in sorted(folder.iterdir()) if path.is_file() and is_photo_name(path.name)]


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name_key(name)))
