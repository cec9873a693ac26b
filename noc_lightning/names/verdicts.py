"""A reader's "this is Rex" and "not Rex", as photos in the folder of examples. A file's name says which photo."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from noc_lightning.files.atomic import replacing
from noc_lightning.names.object_name import ObjectName, name_key
from noc_lightning.photos.loading import load_photo, small_copy

_FILE = re.compile(r"checked-([0-9a-f]{16})\.jpg")
_SIDE = 1024


def folders_of(items: Sequence[ObjectName]) -> dict[str, Path]:
    """By name, for the objects that have one."""
    folders = {}
    for item in items:
        for folder in Path(item.examples[0]).parents if item.examples else ():
            if name_key(folder.name) == name_key(item.name):
                folders[item.name] = folder
                break
    return folders


def teach(photo: str, content: str, shows: Sequence[Path], shows_not: Sequence[Path]) -> None:
    """Put a copy of the photo into these objects' folders, in the place of an earlier verdict on it.

    A counter-example competes with every object. So a photo that shows one of them is no other's counter-example.
    """
    name = f"checked-{content}.jpg"
    for folder in (*shows, *shows_not):
        example, counter_example = folder / name, folder / "not" / name
        (counter_example if folder in shows else example).unlink(missing_ok=True)
        if folder in shows or not shows:
            picture = small_copy(load_photo(photo), _SIDE)
            with replacing(example if folder in shows else counter_example) as draft:
                # The comment makes it another file for each object, since one file may teach only one.
                picture.save(draft, "JPEG", quality=92, comment=os.fsencode(folder.name))


def verdicts_in(items: Sequence[ObjectName]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """By a photo's content: the names that it shows, and those that it does not."""
    shows, shows_not = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for item in items:
        for verdicts, photos in ((shows, item.examples), (shows_not, item.counter_examples)):
            for found in filter(None, (_FILE.fullmatch(Path(photo).name) for photo in photos)):
                verdicts[found[1]].append(item.name)
    return shows, shows_not
