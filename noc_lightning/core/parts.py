"""Objects that can be written down as plain data.

A specification is `{"class_path": ..., "init_args": {...}}`, as in a config file. Checkpoints and the feature
store hold specifications, never objects, so they load without running pickled code.
"""

import inspect
import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import cache, wraps
from typing import Any, NamedTuple, Self, TypeVar, cast

import noc_lightning
from noc_lightning.core.errors import InputError
from noc_lightning.core.messages import warn

Spec = dict[str, Any]
Group = TypeVar("Group")

PUBLIC_NAMES = frozenset(dir(noc_lightning)) - {"__version__"}


class Part:
    """Remembers its constructor's arguments, which must be plain data, paths or other parts.

    Assigning to an attribute that has an argument's name changes that argument too, so it is saved.
    """

    _given: dict[str, Any]
    _is_tracking = True
    _is_changed = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        part = super().__new__(cls)
        vars(part)["_given"] = dict(zip(constructor_arguments(cls), args, strict=False)) | kwargs
        return part

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__init__" in vars(cls):
            cls.__init__ = _untracked(cls.__init__)  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_tracking and name in vars(self) and name in constructor_arguments(type(self)):
            with suppress(InputError):  # a path that gives way to what was loaded from it is no new setting
                plain(value)
                vars(self).update(_given=self._given | {name: value}, _is_changed=True)
        super().__setattr__(name, value)

    @contextmanager
    def untracked(self) -> Iterator[None]:
        """For code that derives attributes from the arguments, and means to change none of them."""
        was_tracking, vars(self)["_is_tracking"] = self._is_tracking, False
        try:
            yield
        finally:
            vars(self)["_is_tracking"] = was_tracking

    @property
    def arguments(self) -> dict[str, Any]:
        """Every argument by name, with the defaults of those that were not given."""
        arguments = defaults_of(type(self)) | self._given
        for name, value in arguments.items():
            # A constructor makes its own part where it is given None, and that one may have been changed since.
            if value is None and isinstance(made := vars(self).get(name), Part) and made.is_changed:
                arguments[name] = made
        return arguments

    @property
    def is_changed(self) -> bool:
        inner = (value for value in self.arguments.values() if isinstance(value, Part))
        return self._is_changed or any(part.is_changed for part in inner)

    def spec(self) -> Spec:
        declared, stated = constructor_arguments(type(self)), {}
        for name, value in self.arguments.items():
            is_default = name not in self._given and value is declared[name].default
            if not (is_default and declared[name].may_be_fixed):
                stated[name] = plain(value)
        return {"class_path": class_path(type(self)), "init_args": stated}

    def group(self, kind: type[Group]) -> Group:
        """A dataclass of related settings, filled from the attributes of the same names."""
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)})  # type: ignore[arg-type]

    def idle_settings(self) -> dict[str, str]:
        """The arguments that have no effect beside the others, each with the reason."""
        return {}


class Argument(NamedTuple):
    """A constructor's argument.

    Attributes:
        owner: The class whose constructor names it.
        may_be_fixed: It is reached through the `**kwargs` of a user's class, which may pass a value of its own.
    """

    default: Any
    owner: type
    may_be_fixed: bool


def constructor_arguments(cls: type) -> dict[str, Argument]:
    """Those of the class's constructor in their order, then those of every constructor that `**kwargs` leads to."""
    return _arguments_by_class(cast(Hashable, cls))


@cache
def _arguments_by_class(cls: Any) -> dict[str, Argument]:
    arguments: dict[str, Argument] = {}
    may_be_fixed = False
    for owner in cls.__mro__:
        if not issubclass(owner, Part) or "__init__" not in vars(owner):
            continue
        parameters = list(inspect.signature(owner.__init__).parameters.values())[1:]
        for parameter in parameters:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                arguments.setdefault(parameter.name, Argument(parameter.default, owner, may_be_fixed))
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            break
        may_be_fixed = may_be_fixed or not is_library_class(owner)
    return arguments


def defaults_of(cls: type) -> dict[str, Any]:
    arguments = constructor_arguments(cls).items()
    return {name: argument.default for name, argument in arguments if argument.default is not inspect.Parameter.empty}


def is_library_class(cls: type) -> bool:
    return cls.__module__.startswith("noc_lightning.")


def class_path(cls: type) -> str:
    """The public name for our own classes, so that stored specifications outlive a move between files."""
    if is_library_class(cls) and cls.__name__ in PUBLIC_NAMES:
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


def warn_of_idle_settings(part: Part, key: str) -> None:
    """For each argument of the part, or of a part in it, that was changed from its default to no effect."""
    arguments, defaults = part.arguments, defaults_of(type(part))
    for name, reason in part.idle_settings().items():
        if name in arguments and arguments[name] != defaults.get(name):
            warn(f"{key}.{name} has no effect: {reason}.")
    for name, value in arguments.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, Part):
                warn_of_idle_settings(item, f"{key}.{name}")


def _untracked(constructor: Callable[..., None]) -> Callable[..., None]:
    @wraps(constructor)
    def construct(self: Part, *args: Any, **kwargs: Any) -> None:
        with self.untracked():
            constructor(self, *args, **kwargs)

    return construct
