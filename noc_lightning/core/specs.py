"""Stored specifications: building parts from them, and comparing parts with them."""

from collections.abc import Collection, Iterator, Mapping
from importlib import import_module
from typing import Any

from noc_lightning.core.errors import InputError, first_line
from noc_lightning.core.parts import PUBLIC_NAMES, Part, class_path, constructor_arguments, defaults_of, plain


def named_classes(value: Any) -> Iterator[str]:
    """Every class path in a specification, at any depth."""
    if isinstance(value, Mapping):
        if "class_path" in value:
            yield str(value["class_path"])
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from named_classes(item)


def foreign_classes(value: Any, trusted: Collection[str] = ()) -> list[str]:
    return sorted({path for path in named_classes(value) if not is_public(path) and path not in trusted})


def is_public(path: str) -> bool:
    package, _, name = path.partition(".")
    return package == "noc_lightning" and name in PUBLIC_NAMES


def build(value: Any) -> Any:
    """Turn specifications into objects. This imports what they name: check `foreign_classes` first."""
    if isinstance(value, list):
        return [build(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    if "class_path" not in value:
        return {key: build(item) for key, item in value.items()}
    return find_class(value["class_path"])(**build(value.get("init_args", {})))


def find_class(path: str) -> type[Part]:
    module, _, name = path.rpartition(".")
    try:
        found = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import {path} ({first_line(error)}). Put its module on PYTHONPATH.") from error
    if not (isinstance(found, type) and issubclass(found, Part)):
        raise InputError(f"{path} does not extend one of noc_lightning's classes.")
    return found


def matches(saved: Any, setting: Any) -> bool:
    """Whether a stored setting equals a present one. An argument that the stored one lacks counts as its default."""
    if not isinstance(setting, Part):
        return bool(saved == plain(setting))
    if not isinstance(saved, Mapping) or saved.get("class_path") != class_path(type(setting)):
        return False
    stored, arguments = plain(defaults_of(type(setting))) | saved["init_args"], setting.arguments
    return stored.keys() == arguments.keys() and all(matches(stored[name], arguments[name]) for name in stored)


def without_inherited_defaults(value: Any, owner: type | None = None) -> Any:
    """For checkpoints of format 1, which state defaults that a user's class inherits and may not accept.

    `value` is a specification, or the arguments of `owner`. This imports the classes that it names.
    """
    if isinstance(value, list):
        return [without_inherited_defaults(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    if "class_path" in value:
        owner = find_class(value["class_path"])
        return {**value, "init_args": without_inherited_defaults(value.get("init_args", {}), owner)}
    declared = constructor_arguments(owner) if owner else {}
    inherited = {name: argument.default for name, argument in declared.items() if argument.may_be_fixed}
    kept = {name: item for name, item in value.items() if name not in inherited or item != inherited[name]}
    return {name: without_inherited_defaults(item) for name, item in kept.items()}
