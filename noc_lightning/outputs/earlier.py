"""What releases 0.1 and 0.2 wrote. Nothing in it says whether a person has edited a caption, so it stays as it is."""

import hashlib
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from noc_lightning.core import FormatError, a_few, cache_folder
from noc_lightning.outputs.record import Entry
from noc_lightning.outputs.rows import Row


def still_holds(row: Row, entry: Entry, given: str, flags: Mapping[str, str], table: Path) -> bool:
    """Whether an old row is that of this photo, as it is now. One from other flags is refused, as it was in 0.2.

    Args:
        given: A digest of the photo's detections and its texts to revise.
        flags: A digest of each flag that shapes a caption, as that release made them.
    """
    if (made := row.get("made")) is None:
        return True
    if changed := [flag for flag in {**flags, **made["settings"]} if flags.get(flag) != made["settings"].get(flag)]:
        raise FormatError(
            table,
            f"release 0.2 made its caption of {entry.file} with another {a_few(changed, 8)}, and it cannot be told "
            "whether you have edited it. Give --overwrite once, which keeps a copy of this file, or write to another.",
        )
    return (made["photo"], made["given"]) == (entry.content, given)


class Receipts:
    """Release 0.2 kept a digest of each sidecar that it wrote."""

    def covers(self, sidecar: str) -> bool:
        """Whether it is still as that release wrote it, wherever it has moved since."""
        return bool(self._digests) and hashlib.sha256(Path(sidecar).read_bytes()).hexdigest() in self._digests

    @cached_property
    def _digests(self) -> set[str]:
        folder = cache_folder() / "sidecars"
        return {Path(file).read_text(errors="replace") for file in os.scandir(folder)} if folder.is_dir() else set()
