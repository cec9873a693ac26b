"""`statistics.npz`: each metric's statistics for each photo, from which `lightning compare` makes its intervals."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from noc_lightning.core import FormatError, first_line
from noc_lightning.files.atomic import replacing
from noc_lightning.metrics.base import Sample
from noc_lightning.metrics.suite import Measured, Suite

VERSION = 1


class SavedStatistics(NamedTuple):
    """The statistics by group of photos.

    Attributes:
        basis: Equal for two runs only if they were judged on the same photos, references and rules.
    """

    basis: str
    groups: dict[str, Measured]


def write_statistics(path: Path, groups: Mapping[str, Measured], samples: Sequence[Sample], suite: Suite) -> None:
    judged_by = [(str(sample.id), list(sample.references)) for sample in samples if sample.references]
    basis = hashlib.sha256(json.dumps([judged_by, suite.settings["novel_objects"], suite.settings["f1_rule"]]).encode())
    about = {"version": VERSION, "suite": suite.settings, "basis": basis.hexdigest()}
    arrays: dict[str, Any] = {"about": np.array(json.dumps(about))}
    for group, measured in groups.items():
        arrays |= {f"{group}/{type(metric).__name__}": rows for metric, rows in measured.statistics}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read_statistics(path: Path) -> SavedStatistics:
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        about = json.loads(str(arrays.pop("about")))
        if about["version"] > VERSION:
            raise ValueError("it is from a later release")
        metrics = {type(metric).__name__: metric for metric in Suite(**about["suite"]).metrics}
        groups: dict[str, Measured] = {}
        for key, rows in arrays.items():
            group, _, name = key.rpartition("/")
            groups.setdefault(group, Measured(len(rows), [])).statistics.append((metrics[name], rows))
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise FormatError(path, f"cannot be read ({first_line(error)}). Run `lightning test` again.") from error
    return SavedStatistics(about["basis"], groups)
