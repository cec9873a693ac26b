"""Letting a part start afresh when its class changes.

jsonargparse hands a new class every argument of the old one that it accepts. An encoder would then be asked for the
model that another kind of encoder was named after.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import yaml

from noc_lightning.core import InputError
from noc_lightning.core.specs import find_class

_SECTIONS = ("model", "data")
_PARTS = ("encoder", "detector", "proposals", "association", "model", "paraphraser")
"""The arguments that can be given as a class's name alone, and that name a model."""


def with_fresh_parts(arguments: Sequence[str]) -> list[str]:
    """The flags, with `--KEY=null` before each that gives a part another class. Configs are `--config=JSON` here."""
    classes: dict[str, str] = {}
    result = []
    for position, argument in enumerate(arguments):
        flag, sign, value = argument.partition("=")
        value = value if sign else "".join(arguments[position + 1 : position + 2])
        for key, name in _named_classes(flag, value) if flag.startswith("--") else ():
            if key in classes and not _extends(name, classes[key]):
                result.append(f"--{key}=null")
                classes = {inner: old for inner, old in classes.items() if not inner.startswith(f"{key}.")}
            classes[key] = name
        result.append(argument)
    return result


def _named_classes(flag: str, value: str) -> Iterator[tuple[str, str]]:
    keys = [] if flag == "--config" else flag[2:].split(".")
    with suppress(yaml.YAMLError, ValueError, RecursionError):  # the real parser reports it
        yield from _walk(keys, json.loads(value) if flag == "--config" else yaml.safe_load(value))


def _walk(keys: list[str], value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name in sorted(value, key=lambda name: name != "class_path"):
            yield from _walk([*keys, *str(name).split(".")], value[name])
        return
    path = [key for key in keys if key not in ("init_args", "class_path")]
    if isinstance(value, str) and len(path) > 1 and path[0] in _SECTIONS:
        is_class = keys[-1] == "class_path" or path[-1] in _PARTS
        yield from [(".".join(path), value)] if is_class else []


def _extends(new: str, old: str) -> bool:
    """A subclass keeps its parent's arguments. jsonargparse also takes a class by its name alone."""
    with suppress(InputError):
        child, parent = (find_class(path if "." in path else f"noc_lightning.{path}") for path in (new, old))
        return issubclass(child, parent)
    return new.rpartition(".")[2] == old.rpartition(".")[2]
