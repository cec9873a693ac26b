"""The names that a caller asks for. Nothing here imports a model, so that a wrong call is refused at once."""

import os
from dataclasses import replace

from noc_lightning.core import DEFAULT_FINDER, MAX_CONSTRAINTS, InputError, a_few, warn
from noc_lightning.names.object_name import ObjectName
from noc_lightning.names.reading import Names, built_in_name, read_names
from noc_lightning.names.thresholds import thresholds_path, with_thresholds
from noc_lightning.text.catalog import imagenet_labels, is_too_broad


def read_requests(
    objects: Names, must_mention: Names, finder: str = DEFAULT_FINDER
) -> tuple[list[ObjectName], list[ObjectName]]:
    """The objects to look for, and those to force. A forced name keeps what `objects` says about it.

    Args:
        finder: Calibrated thresholds are used if they were measured with this finder.
    """
    asked = read_names(objects)
    if (built_in := built_in_name(objects)) and built_in != "held-out-coco":
        spelled = {label.lower(): label for label in imagenet_labels().values()} if built_in == "imagenet" else {}
        asked = [ObjectName(spelled.get(item.name, item.name)) for item in asked if not is_too_broad(item.name)]
    if isinstance(objects, str | os.PathLike) and (path := thresholds_path(objects)).exists():
        asked = with_thresholds(asked, path, finder)
    _warn_of_twins(asked)

    described, required = {item.name.lower(): item for item in asked}, []
    for item in read_names(must_mention, may_be_a_place=False):
        known = described.pop(item.name.lower(), None)
        required.append(replace(known, name=item.name) if known else item)
    if len(required) > MAX_CONSTRAINTS:
        raise InputError(f"At most {MAX_CONSTRAINTS} objects can be forced into a caption, not {len(required)}.")
    return list(described.values()), required


def _warn_of_twins(items: list[ObjectName]) -> None:
    by_query: dict[str, list[str]] = {}
    for item in items:
        if not item.examples:
            by_query.setdefault(item.look_for.lower(), []).append(item.name)
    for query, names in by_query.items():
        if len(names) > 1:
            warn(f"Nothing tells {a_few(names, 6)} apart: each is looked for as {query!r}. Give examples.")
