"""`lightning caption` as a whole process, on Linux: its start, its memory, a rerun, and a run with a new example."""

import argparse
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

CHECKOUT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-u", "-m", "noc_lightning", "caption"]
ANEW = ["--overwrite"]  # or a rerun would find its captions done


def seconds(checkout: Path, arguments: list[str], **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run([*COMMAND, *arguments], cwd=checkout, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start


def start(arguments: list[str], against: Path | None, rounds: int) -> None:
    """The models must be downloaded. A hub that is out of reach is a local port that never answers."""
    times: dict[str, list[float]] = defaultdict(list)
    arguments = [*arguments, *ANEW]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = f"http://127.0.0.1:{silent.getsockname()[1]}"
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as cache:
                times["With an empty cache of ours"].append(seconds(CHECKOUT, arguments, NOC_CACHE=cache))
                times["The second call"].append(seconds(CHECKOUT, arguments, NOC_CACHE=cache))
                times["With no hub"].append(seconds(CHECKOUT, arguments, NOC_CACHE=cache, HF_ENDPOINT=hub))
            if against:
                times[f"{against.name}, with the usual cache"].append(seconds(against, arguments))
    for title, own in times.items():
        print(f"{title}: {median(own):.1f} s ({min(own):.1f} to {max(own):.1f})")


def memory(arguments: list[str]) -> None:
    with subprocess.Popen([*COMMAND, *arguments, *ANEW], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for count, _ in enumerate(process.stdout, 1):
            if count % 100 == 0:
                peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                print(f"{count:,} photos: peak {int(peak[1]) / 2**20:.2f} GiB", flush=True)


def processor_seconds(*arguments: object) -> float:
    before = os.times()
    subprocess.run([*COMMAND, *map(str, arguments)], cwd=CHECKOUT, check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def rerun(scratch: Path, photo: Path, count: int = 3000) -> None:
    """The files differ only after the picture's end, so that their first run is quick."""
    (photos := scratch / "photos").mkdir()
    for number in range(count):
        (photos / f"{number}{photo.suffix}").write_bytes(photo.read_bytes() + b"%d" % number)
    call = [photos, "--output", scratch / "out.csv", "--sidecar", "xmp", "--report", scratch / "out.html"]
    processor_seconds(*call)
    again, start = processor_seconds(*call), processor_seconds("--help")
    print(f"A rerun on {count:,} photos: {again:.1f} s of processor time, of which the start is {start:.1f} s.")


def reteach(scratch: Path, photos: Path, examples: Path) -> None:
    """The first object's last example is held back from the first run."""
    last = max(min(path for path in shutil.copytree(examples, scratch / "things").iterdir() if path.is_dir()).iterdir())
    call = [str(photos), f"--objects={scratch}/things", f"--output={scratch}/out.csv"]
    held_back = last.rename(scratch / last.name)
    first = seconds(CHECKOUT, call)
    held_back.rename(last)
    second = seconds(CHECKOUT, call)
    print(f"The first run: {first:.0f} s. With one more example: {second:.1f} s, or {second / first:.1%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=f"{__doc__} Other arguments go to that command, with absolute paths.")
    parser.add_argument("what", choices=("start", "memory", "rerun", "reteach"))
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another checkout, which is timed in turn")
    parser.add_argument("--rounds", type=int, default=5, help="for start (default: 5)")
    options, rest = parser.parse_known_args()
    if options.what == "start":
        start(rest, options.against, options.rounds)
    elif options.what == "memory":
        memory(rest)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["NOC_CACHE"] = f"{scratch}/cache"
            (rerun if options.what == "rerun" else reteach)(Path(scratch), *map(Path, rest))
