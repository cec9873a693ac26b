"""What identifies a frozen model's results, in the feature store and in caches."""

import hashlib
import inspect
import os
from pathlib import Path
from typing import Any

from noc_lightning.core.parts import Part, class_path, constructor_arguments, is_library_class, plain
from noc_lightning.core.specs import is_public

# The arguments that the keys of store version 1 always state. Any later one is stated only where it is not its
# default, so that adding an argument leaves what is stored valid. Never add to this table.
_ALWAYS_STATED = {
    "FasterRCNNDetector": ("name", "pretrained", "shortest_side"),
    "OpenAIClip": ("name",),
    "OpenVocabularyDetector": ("name", "classes", "threshold", "proposals"),
    "TimmEncoder": ("name", "pretrained", "size"),
    "TransformersClip": ("name",),
    "TransformersDetector": ("name", "shortest_side"),
    "VGG16Encoder": ("pretrained", "size"),
}


def fingerprint(value: Any) -> Any:
    """A specification plus what can change behind it: local model files, and the code of a user's class."""
    if isinstance(value, Part):
        marks = {"class_path": class_path(type(value)), "init_args": _stated_arguments(value)}
        return marks if is_public(class_path(type(value))) else {**marks, "code": _code_digest(type(value))}
    if isinstance(value, str | os.PathLike) and os.path.exists(value):
        path = Path(value)
        files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
        return [str(path.resolve()), [[file.name, file.stat().st_size, file.stat().st_mtime_ns] for file in files]]
    return plain(value)


def _stated_arguments(part: Part) -> dict[str, Any]:
    declared, stated = constructor_arguments(type(part)), {}
    for name, value in part.arguments.items():
        argument = declared.get(name)
        is_our_default = argument and is_library_class(argument.owner) and value == argument.default
        if not (argument and is_our_default) or name in _ALWAYS_STATED.get(argument.owner.__name__, ()):
            stated[name] = fingerprint(value)
    return stated


def _code_digest(cls: type) -> str:
    try:
        code = inspect.getsource(cls)
    except (OSError, TypeError):  # defined in a notebook or at a prompt
        methods = [inspect.unwrap(member).__code__ for member in vars(cls).values() if inspect.isfunction(member)]
        code = repr([(m.co_code, m.co_names, [c for c in m.co_consts if not inspect.iscode(c)]) for m in methods])
    return hashlib.sha256(code.encode()).hexdigest()
