"""One line for a setting that jsonargparse refuses.

Its own report nests one error in another for each type that it tried. The innermost is the cause. The setting is found
by parsing ever fewer of them.
"""

import inspect
import json
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from pytorch_lightning import Trainer

import noc_lightning
from noc_lightning.cli.config_files import Config, merged
from noc_lightning.core import InputError, first_line
from noc_lightning.core.parts import PUBLIC_NAMES, constructor_arguments


class ParserError(ValueError):
    """What our parser raises, where jsonargparse's would leave the program."""


class _Setting(NamedTuple):
    """A setting, where it was given, and the command line that ends with it."""

    file: str | None
    key: str
    value: str
    arguments: list[str]


def as_argument(config: Config) -> str:
    return f"--config={json.dumps(config)}"


def explained(
    error: ParserError,
    parse: Callable[[list[str]], object],
    configs: Sequence[tuple[str | None, Config]],
    flags: Sequence[str],
) -> str:
    """`configs`, each with its file if it has one, and `flags` are what `parse` has refused."""
    cause = _innermost(error)

    def fails_alike(setting: _Setting) -> bool:
        try:
            parse(setting.arguments)
        except ParserError as other:
            return _innermost(other) == cause
        return False

    settings = list(_settings(configs, flags))
    first = bisect_left(settings, True, key=fails_alike)
    if first == len(settings) or fails_alike(_Setting(None, "", "", [])):  # something is missing
        return f"{cause}."
    file, key, value, _ = settings[first]
    known, word = _known_names(), key.rpartition(".")[2]
    guesses = get_close_matches(value.rpartition(".")[2] if word in known else word, known, 1, 0.75)
    advice = "".join(f" Did you mean {name}?" for name in guesses if not value.endswith(name))
    return ": ".join(filter(None, [file, key, f"{cause}.{advice}"]))


def our_cause(error: BaseException) -> InputError | None:
    """The error that one of our constructors raised, which jsonargparse wraps in its own."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, InputError):
        cause = cause.__cause__ or cause.__context__
    return cause


def _innermost(error: BaseException) -> str:
    return _innermost(error.__cause__) if error.__cause__ else first_line(error).rstrip(".")


def _settings(configs: Sequence[tuple[str | None, Config]], flags: Sequence[str]) -> Iterator[_Setting]:
    earlier: list[str] = []
    for file, config in configs:
        so_far: Config = {}
        for keys, value in _leaves(config):
            nested = value
            for key in reversed(keys):
                nested = {key: nested}
            so_far = merged(so_far, nested)
            dotted = ".".join(str(key) for key in keys if key not in ("init_args", "class_path"))
            yield _Setting(file, dotted, str(value), [*earlier, as_argument(so_far)])
        earlier.append(as_argument(config))

    name = ""
    for flag in flags:
        earlier.append(flag)
        name, _, text = flag[2:].partition("=") if flag.startswith("--") else (name, "", flag)
        yield _Setting(None, name, text, list(earlier))


def _leaves(config: Any) -> Iterator[tuple[list[str], Any]]:
    """Each value with its keys. A class comes before its arguments."""
    for key in sorted(config, key=lambda key: key != "class_path"):
        if isinstance(config[key], dict) and config[key]:
            yield from (([key, *keys], value) for keys, value in _leaves(config[key]))
        else:
            yield [key], config[key]


def _known_names() -> set[str]:
    arguments = set(inspect.signature(Trainer.__init__).parameters)
    for name in PUBLIC_NAMES:
        arguments.update(constructor_arguments(getattr(noc_lightning, name)))
    return {*arguments, *PUBLIC_NAMES, "model", "data", "trainer", "ckpt_path", "config", "seed_everything"}
