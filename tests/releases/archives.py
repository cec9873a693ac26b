"""The files that each release wrote itself. `write_fixtures.py` says how."""

import json
import tarfile
from pathlib import Path


def unpack(release, folder):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def texts_in(release, folder, suffix):
    """By their path below `folder`."""
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        names = sorted(name for name in archive.getnames() if name.startswith(f"./{folder}/") and name.endswith(suffix))
        return {name.removeprefix(f"./{folder}/"): archive.extractfile(name).read().decode() for name in names}


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]
