"""A folder of example photos: one subfolder a name.

my-things/
    names.csv           optional, with the columns of any names file
    Rex/*.jpg
    Rex/not/*.jpg       optional counter-examples: look-alikes that are not Rex
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from noc_lightning.core import FormatError, InputError, a_few, warn
from noc_lightning.names.object_name import ObjectName, name_key
from noc_lightning.photos.folders import find_photos, is_photo_name, is_system_folder

_TABLES = ("names.csv", "names.tsv", "names.txt", "names.json")
_COUNTER_EXAMPLES = "not"


def read_examples(folder: Path, read_table: Callable[[Path], list[ObjectName]]) -> list[ObjectName]:
    """A row of the table that has no subfolder is looked for by its name or description."""
    entries = sorted(folder.iterdir())
    table = next((path for path in entries if path.name.lower() in _TABLES), None)
    listed = {name_key(item.name): item for item in read_table(table)} if table else {}
    subfolders = [path for path in entries if path.is_dir() and not is_system_folder(path.name)]
    if not subfolders and not listed:
        raise FormatError(folder, "has no subfolders. Put each object's example photos in a subfolder of its name.")
    if loose := [path.name for path in entries if path.is_file() and is_photo_name(path.name)]:
        warn(f"{folder}: photos outside a subfolder teach nothing: {a_few(loose)}")

    taught: dict[str, ObjectName] = {}
    for subfolder in subfolders:
        examples, counter_examples = list[Path](), list[Path]()
        for photo in find_photos(subfolder):
            is_counter = photo.relative_to(subfolder).parts[0].lower() == _COUNTER_EXAMPLES
            (counter_examples if is_counter else examples).append(photo)
        if not examples:
            raise FormatError(subfolder, "holds no example photo. Add one, or remove the folder.")
        if (key := name_key(subfolder.name)) in taught:
            raise FormatError(subfolder, f"has the same name as the folder of {taught[key].name}. Join or rename them.")
        try:
            item = listed.get(key) or ObjectName(normalize("NFC", " ".join(subfolder.name.split())))
        except InputError as error:
            raise FormatError(subfolder, str(error)) from error
        taught[key] = replace(item, examples=examples, counter_examples=counter_examples)
    return list((listed | taught).values())
