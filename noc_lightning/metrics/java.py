"""Running the Java programs that pycocoevalcap ships: in a scratch folder, with a time limit."""

import importlib.util
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from noc_lightning.core import InputError


class MetricUnavailableError(InputError):
    """A metric cannot be computed here. The message says why."""


def pycocoevalcap_folder() -> Path:
    if shutil.which("java") is None:
        raise MetricUnavailableError("there is no `java` on PATH")
    package = importlib.util.find_spec("pycocoevalcap")
    if package is None or not package.submodule_search_locations:
        raise MetricUnavailableError("pycocoevalcap is not installed (pip install pycocoevalcap)")
    return Path(next(iter(package.submodule_search_locations)))


def java_version() -> int:
    """Its major version, or 0 if it does not tell. Java 8 calls itself 1.8."""
    with suppress(OSError, subprocess.TimeoutExpired):
        told = subprocess.run(["java", "-version"], capture_output=True, timeout=60).stderr
        if found := re.search(rb'version "(?:1\.)?(\d+)', told):
            return int(found[1])
    return 0


def run_java(arguments: Sequence[object], folder: str, seconds: float, text: str = "") -> str:
    """The program's output. All its input is given at once, so neither side can wait for the other."""
    command = ["java", "-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US", *map(str, arguments)]
    try:
        done = subprocess.run(
            command, input=text.encode(errors="replace"), capture_output=True, cwd=folder, timeout=seconds
        )
    except subprocess.TimeoutExpired as error:
        raise MetricUnavailableError(f"Java was stopped at the time limit of {seconds:g} seconds") from error
    except OSError as error:
        raise MetricUnavailableError(f"Java cannot be started ({error.strerror})") from error
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"exit status {done.returncode}"]
        raise MetricUnavailableError(
            f"Java failed: {next((x for x in lines if 'Exception' in x or 'Error' in x), lines[-1])[:200]}"
        )
    return done.stdout.decode(errors="replace")
