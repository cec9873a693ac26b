"""Objects that can be written down as plain data, and built again from it.

A specification is `{"class_path": ..., "init_args": {...}}`, as in a config file. Checkpoints and the feature
store hold specifications, never objects, so they load without running pickled code.
"""

import hashlib
import inspect
import os
from collections.abc import Collection, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import noc_lightning
from noc_lightning.errors import InputError, first_line

Spec = dict[str, Any]


class Part:
    """Remembers its constructor's arguments, which must be plain data, paths or other parts."""

    arguments: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        part = super().__new__(cls)
        part.__dict__["arguments"] = _bind(cls, args, kwargs)
        return part

    def spec(self) -> Spec:
        return {"class_path": class_path(type(self)), "init_args": plain(self.arguments)}

    def fingerprint(self) -> Spec:
        """The specification plus what can change behind it: local model files, and the code of a user's class."""
        arguments = {name: _fingerprint(value) for name, value in self.arguments.items()}
        marks = {"class_path": class_path(type(self)), "init_args": arguments}
        return marks if _is_ours(marks["class_path"]) else {**marks, "code": _code_digest(type(self))}


def class_path(cls: type) -> str:
    """The public name for our own classes, so that stored specifications outlive a move between files."""
    if cls.__module__.startswith("noc_lightning.") and cls.__name__ in noc_lightning.__all__:
        return f"noc_lightning.{cls.__name__}"
    return f"{cls.__module__}.{cls.__qualname__}"


def plain(value: Any) -> Any:
    """`value` as JSON-like data."""
    if isinstance(value, Part):
        return value.spec()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"A {type(value).__name__} cannot be stored as a setting: pass numbers, text, lists or paths.")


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
    return sorted({path for path in named_classes(value) if not _is_ours(path) and path not in trusted})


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


def _is_ours(path: object) -> bool:
    package, _, name = str(path).partition(".")
    return package == "noc_lightning" and name in noc_lightning.__all__


def _bind(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """All arguments by name, with the defaults of every constructor that `**kwargs` leads to."""
    constructors = [
        vars(base)["__init__"] for base in cls.__mro__ if issubclass(base, Part) and "__init__" in vars(base)
    ]
    bound: dict[str, Any] = {}
    for constructor in constructors:
        parameters = list(inspect.signature(constructor).parameters.values())[1:]
        named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        if constructor is constructors[0]:
            bound.update(zip((p.name for p in named), args, strict=False), **kwargs)
        bound.update({p.name: p.default for p in named if p.default is not p.empty and p.name not in bound})
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            break
    return bound


def _fingerprint(value: Any) -> Any:
    if isinstance(value, Part):
        return value.fingerprint()
    if isinstance(value, str | os.PathLike) and os.path.exists(value):
        path = Path(value)
        files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
        return [str(path.resolve()), [[file.name, file.stat().st_size, file.stat().st_mtime_ns] for file in files]]
    return plain(value)


def _code_digest(cls: type) -> str:
    try:
        code = inspect.getsource(cls)
    except (OSError, TypeError):  # defined in a notebook or at a prompt
        methods = [member.__code__ for member in vars(cls).values() if inspect.isfunction(member)]
        code = repr([(m.co_code, m.co_names, [c for c in m.co_consts if not inspect.iscode(c)]) for m in methods])
    return hashlib.sha256(code.encode()).hexdigest()
