"""The names that a caller asks for. Nothing here imports a model, so that a wrong call is refused at once."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from noc_lightning.core import DEFAULT_FINDER, MAX_CONSTRAINTS, InputError, a_few, warn
from noc_lightning.names.object_name import ObjectName
from noc_lightning.names.reading import Names, built_in_name, read_names
from noc_lightning.names.thresholds import thresholds_path, with_thresholds
from noc_lightning.text.catalog import imagenet_labels, is_too_broad

TAGS = "tags"
"""Among the objects, it asks for the names that each photo has already."""


class Requests(NamedTuple):
    """The objects to look for, those to force, and whether each photo's tags are wanted."""

    wanted: list[ObjectName]
    required: list[ObjectName]
    reads_tags: bool


def read_requests(sources: Sequence[Names], must_mention: Names, finder: str = DEFAULT_FINDER) -> Requests:
    """A forced name keeps what the `sources` of objects say about it.

    Args:
        finder: Calibrated thresholds are used if they were measured with this finder.
    """
    asked, reads_tags = list[ObjectName](), False
    for source in sources:
        rest, has_tags = without_tags(source)
        asked += _read_objects(rest, finder)
        reads_tags |= has_tags
    asked = read_names(asked) if len(sources) > 1 else asked
    _warn_of_twins(asked)

    described, required = {item.name.lower(): item for item in asked}, []
    for item in read_names(must_mention, may_be_a_place=False):
        known = described.pop(item.name.lower(), None)
        required.append(replace(known, name=item.name) if known else item)
    if len(required) > MAX_CONSTRAINTS:
        raise InputError(f"At most {MAX_CONSTRAINTS} objects can be forced into a caption, not {len(required)}.")
    return Requests(list(described.values()), required, reads_tags)


def without_tags(source: Names) -> tuple[Names, bool]:
    """ "tags,my-things/" becomes "my-things/". Also whether the word was there."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and source != TAGS and os.path.exists(source)):
        return source, False
    if isinstance(source, str):
        rest = re.sub(rf"^\s*{TAGS}\s*(,\s*|$)|,\s*{TAGS}\s*(?=,|$)", "", source)
        return rest, rest != source
    listed = list(source)
    return [name for name in listed if name != TAGS], TAGS in listed


def _read_objects(source: Names, finder: str) -> list[ObjectName]:
    asked = read_names(source)
    if (built_in := built_in_name(source)) and built_in != "held-out-coco":
        spelled = {label.lower(): label for label in imagenet_labels().values()} if built_in == "imagenet" else {}
        asked = [ObjectName(spelled.get(item.name, item.name)) for item in asked if not is_too_broad(item.name)]
    if isinstance(source, str | os.PathLike) and (path := thresholds_path(source)).exists():
        return with_thresholds(asked, path, finder)
    return asked


def _warn_of_twins(items: list[ObjectName]) -> None:
    by_query: dict[str, list[str]] = {}
    for item in items:
        if not item.examples:
            by_query.setdefault(item.look_for.lower(), []).append(item.name)
    for query, names in by_query.items():
        if len(names) > 1:
            warn(f"Nothing tells {a_few(names, 6)} apart: each is looked for as {query!r}. Give examples.")
