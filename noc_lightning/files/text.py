"""Text and JSON files, as editors on any system save them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet
import yaml

from noc_lightning.core import FormatError, first_line

PathLike = str | os.PathLike[str]

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NO_TEXT = "is a binary file, or text that is cut short or damaged. Export it as text in UTF-8."


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn the system's errors about `path` into ours."""
    try:
        yield
    except FileNotFoundError as error:
        raise FormatError(path, "no such file. Check the path.") from error
    except OSError as error:
        raise FormatError(path, f"cannot be read ({error.strerror or error}).") from error


def encoding_of(raw: bytes) -> str:
    """Of a file, from all of it or from its start. What is ASCII so far, or is no text at all, is read as UTF-8."""
    found = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)


def decode(raw: bytes, encoding: str | None = None, errors: str = "replace") -> str:
    """Where all bytes become text. A format that only programs write states its `encoding`."""
    return raw.decode(encoding or encoding_of(raw), errors)


def as_text(name: str) -> str:
    """A file's name as a person reads it. Python gives the bytes that are no UTF-8 as halves of surrogate pairs."""
    has_bytes = re.search("[\udc80-\udcff]", name) and not re.search("[\ud800-\udc7f\udd00-\udfff]", name)
    return decode(name.encode(errors="surrogateescape")) if has_bytes else name.encode(errors="replace").decode()


def read_text(path: PathLike) -> str:
    """The file's text with `\\n` line ends."""
    with reading(path):
        raw = Path(path).read_bytes().removesuffix(b"\x1a")  # DOS ended its files so
    try:
        text = decode(raw, errors="strict")
    except UnicodeDecodeError as error:
        raise FormatError(path, _NO_TEXT) from error
    if "\0" in text:
        raise FormatError(path, _NO_TEXT)
    return text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff")


def read_lines(path: PathLike) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    return [(number, line.strip()) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]


def read_json(path: PathLike) -> Any:
    return parse_json(read_text(path), path)


def read_json_lines(path: PathLike) -> list[tuple[int, Any]]:
    return [(number, parse_json(line, path, number)) for number, line in read_lines(path)]


class _PlainYaml(yaml.SafeLoader):
    """Dates stay text: a run's folder may well be called 2026-01-31. No key may erase an earlier one."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, lines = super().compose_mapping_node(anchor), dict[str, int]()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in lines:
                    problem = f"`{key.value}` stands here and in line {lines[key.value]}: join the two"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                lines[key.value] = key.start_mark.line + 1
        return node


_PlainYaml.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_yaml(path: PathLike) -> Any:
    """What JSON could hold too."""
    text = read_text(path).replace("\u00a0", " ")
    try:
        content = yaml.load(text, _PlainYaml)
        size = 0
        for piece in json.JSONEncoder().iterencode(content):
            if (size := size + len(piece)) > 100 * len(text) + 100:
                raise ValueError("its aliases expand without end")
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        cause, mark = getattr(error, "problem", None) or first_line(error), getattr(error, "problem_mark", None)
        raise FormatError(path, f"not valid YAML ({cause}).", mark and mark.line + 1) from error
    return content


def parse_json(text: str, path: PathLike, line: int | None = None) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise FormatError(path, f"not valid JSON ({error.msg}, column {error.colno}).", line or error.lineno) from error
    except ValueError as error:
        raise FormatError(path, "holds a number that is too long to read.", line) from error
    except RecursionError as error:
        raise FormatError(path, "its JSON is nested too deeply.", line) from error
