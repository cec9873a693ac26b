"""Values that have the right type for the parser, and still cannot work."""

import inspect
import math
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pytorch_lightning import Trainer

from noc_lightning.core import InputError
from noc_lightning.core.parts import constructor_arguments, is_library_class
from noc_lightning.core.specs import find_class

_SIGNED = {"weight", "margin", "cap", "scale", "length_penalty", "repeat_penalty", "min_similarity", "joint_weight"}
_SIGNED |= {"max_epochs", "max_steps", "num_sanity_val_steps", "devices"}  # where -1 means no limit
_POSITIVE = {"accumulate_grad_batches", "check_val_every_n_epoch", "val_check_interval", "num_nodes", "epoch_decay"}
_POSITIVE |= {"size", "shortest_side", "bank_size", "beam_size", "max_masked", "joint_size", "checkpoint_minutes"}
_POSITIVE |= {"max_length", "max_tag_tokens", "max_regions", "max_train_length", "embedding_size", "hidden_size"}
_POSITIVE |= {"detections", "eval_batch_size", "extract_batch_size", "max_detections", "captions_per_photo", "rank"}
_SHARES = {"dropout", "label_smoothing", "mask_share", "max_unreadable", "overlap"}
_SHARES |= {"min_score", "min_area", "tag_score"}
_FILES = {"bert", "pretrained", "name", "word_vectors", "word_model", "tagger"}


def check_values(config: Mapping[str, Any]) -> None:
    """`config` is the parsed one, as a dictionary."""
    seed = config.get("seed_everything")
    if seed is not None and not 0 <= seed < 2**32:
        raise InputError(f"seed_everything must be from 0 to {2**32 - 1}, not {seed}.")
    if str(precision := config["trainer"].get("precision")) in ("16-true", "bf16-true", "64-true", "64"):
        raise InputError(f"trainer.precision: {precision} is not supported. Use 32-true, bf16-mixed or 16-mixed.")
    arguments: list[tuple[str, Any, Any]] = [
        (f"trainer.{name}", value, Trainer) for name, value in config["trainer"].items()
    ]
    arguments += [*_arguments("model", config["model"]), *_arguments("data", config["data"])]
    arguments.append(("checkpoint_minutes", config["checkpoint_minutes"], None))
    arguments.append(("batch_devices", config["batch_devices"] or 0, None))
    for key, value, owner in arguments:
        if cause := _fault(key.rpartition(".")[2], value, owner):
            raise InputError(f"{key} {cause}.")


def _arguments(key: str, section: Any) -> Iterator[tuple[str, Any, Any]]:
    """Those of the library's own constructors, at any depth, each with the class that declares it."""
    for part in section if isinstance(section, list) else [section]:
        if isinstance(part, Mapping) and "class_path" in part:
            declared = constructor_arguments(find_class(part["class_path"]))
            for name, value in part.get("init_args", {}).items():
                if name in declared and is_library_class(declared[name].owner):
                    yield f"{key}.{name}", value, declared[name].owner
                    yield from _arguments(f"{key}.{name}", value)


def _fault(name: str, value: Any, owner: Any) -> str | None:
    if value is None:
        declared = inspect.signature(owner.__init__).parameters[name] if owner else None
        may_be_empty = declared and (declared.default is None or type(None) in get_args(declared.annotation))
        return None if may_be_empty else "has no value. Give it one, or remove the line"
    if value == "" and name in _FILES:
        return "is empty. Give it a name, or remove the line"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if math.isnan(value) or (math.isinf(value) and name not in ("cap", "checkpoint_minutes")):
        return f"must be a finite number, not {value}"
    if name in _POSITIVE and value <= 0:
        return f"must be above 0, not {value}"
    if name in _SHARES and not 0 <= value <= 1:
        return f"must be from 0 to 1, not {value}"
    return f"must be 0 or more, not {value}" if value < 0 and name not in _SIGNED else None
