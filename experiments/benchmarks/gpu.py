"""What a GPU does with this library, in fp16 and bf16, as tables for the docs. It needs no data and no network."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from pretrained import photo_files
from random_models import write_random_models

from noc_lightning import Captioner
from noc_lightning.photos.loading import load_photo
from noc_lightning.photos.photo import Photo

HERE = Path(__file__).resolve().parent
HALVES = {"fp16": "16", "bf16": "bf16"}
RECIPES = {"CRN": "crn/demo.yaml", "P2C": "p2c/demo"}
BENCHMARKS = ("beam", "beam_small", "train", "train_small", "scst", "vlm_beam", "vlm_caption", "vlm_names", "vlm_train")
PARTS = ("tests", "fits", "captioner", "benchmarks")
FAILED = "failed"

# Rounding sends a training down another path, as another seed does. So scores match as two seeds' do.
MOST_SCORE_GAP = 0.1  # of fp32's
MOST_LIKELIHOOD_GAP = 0.02  # likewise

Table = dict[str, list[str]]


def python(*arguments: object, **settings: object) -> subprocess.CompletedProcess:
    """In a process of its own, so that one failure spoils no other part. What it prints is shown if it fails."""
    command, start = [sys.executable, *map(str, arguments)], time.monotonic()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **settings)
    print(f"{time.monotonic() - start:4.0f} s:", *arguments, file=sys.stderr)
    if done.returncode:
        print(done.stdout[-6000:], file=sys.stderr)
    return done


def tests() -> str:
    """Of the files that have any. Collecting the others would load a browser's driver and more."""
    root = HERE.parent.parent
    files = [file for file in sorted(root.glob("tests/**/test_*.py")) if "mark.gpu" in file.read_text("utf-8")]
    done = python("-m", "pytest", "-q", "-m", "gpu", "-n", 4, *files, cwd=root)
    return f"{FAILED if done.returncode else 'passed'} ({done.stdout.splitlines()[-1]})"


def fit(recipe: str, precision: str, device: torch.device, scratch: Path) -> dict[str, float] | None:
    """All stages and the test, on the demo's drawings."""
    output = scratch / f"{recipe}-{precision}"
    flags = [f"--trainer.accelerator={device.type}", f"--trainer.precision={precision}", f"--output={output}"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # several run at once
    config = HERE.parent / RECIPES[recipe]
    if python("-m", "noc_lightning", "recipe", config, *flags, cwd=scratch, env=environment).returncode:
        return None
    (scores,) = output.glob("*/*/test/metrics.json")
    return json.loads(scores.read_text())["entire"]


def fits(device: torch.device, scratch: Path) -> Table:
    precisions = ["32-true", *(f"{half}-mixed" for half in HALVES.values())]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = {name: [pool.submit(fit, name, own, device, scratch) for own in precisions] for name in RECIPES}
    table = {}
    for name, of_recipe in runs.items():
        results = [run.result() for run in of_recipe]
        for metric in ("CIDEr", "F1"):
            scores = [result and 100 * result[metric] for result in results]
            table[f"{name}: test {metric}"] = compared(scores, MOST_SCORE_GAP)
    return table


@torch.inference_mode()
def captioner(device: torch.device, models: Path) -> Table:
    """The whole path with names. Random weights write any text, so the precisions are compared on a given one."""
    files, scores = photo_files(models, 2), []
    helpers = {"finder": models / "finder", "detector": models / "detector"}
    for precision in ("32", *HALVES.values()):
        own = Captioner.from_pretrained(models / "captioner", device=device, precision=precision, **helpers)
        results = own(files, "cat,rocket", must_mention="okapi")
        is_whole = all("okapi" in result.text and 0 <= result.confidence <= 1 for result in results)
        judge = own.drafter.judge(Photo(load_photo(files[0])))
        scores.append(judge(["A photo of a cat on a couch"])[0] if is_whole else None)
    return {"The captioner: a sentence's log-likelihood": compared(scores, MOST_LIKELIHOOD_GAP)}


def compared(values: list[float | None], most_gap: float) -> list[str]:
    """Cells for a value in fp32, and for those that should match it."""
    exact, cells = values[0], []
    for value in values:
        matches = value is not None and exact is not None and abs(value - exact) < most_gap * abs(exact)
        cells.append(FAILED if value is None else f"{value:.1f}" if matches else f"{value:.1f}, {FAILED}")
    return cells


def benchmarks(device: torch.device, models: Path, names: list[str], rounds: int) -> Table:
    table: Table = {f"`{name}`": [] for name in names}
    for precision in HALVES.values():
        out = models / f"{precision}.json"
        flags = [f"--precision={precision}", f"--device={device}", f"--random_models={models}", f"--json={out}"]
        python(HERE / "run.py", *flags, f"--data={models}", f"--rounds={rounds}", *(f"--only={name}" for name in names))
        results = json.loads(out.read_text()) if out.exists() else {}
        for name, cells in zip(names, table.values(), strict=True):
            own = results.get(name)
            cells.append("{:.2f} ({:.2f} to {:.2f})".format(own["ratio"], *own["range"]) if own else FAILED)
    return table


def as_markdown(titles: list[str], table: Table) -> str:
    rows = [titles, ["---"] * len(titles), *([name, *cells] for name, cells in table.items())]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) if table else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--benchmarks", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--rounds", type=int, default=2, help="of each benchmark (default: 2)")
    parser.add_argument("--device", type=torch.device, default="cuda", help="`cpu` tries this script itself")
    options = parser.parse_args()
    device, parts, start = options.device, options.parts, time.monotonic()
    if device.type == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")

    with tempfile.TemporaryDirectory() as folder:
        scratch, models = Path(folder), Path(folder, "models")
        os.environ |= {"HF_HUB_OFFLINE": "1", "NOC_CACHE": f"{scratch}/cache"}
        # What is not timed runs side by side, and the benchmarks then have the device to themselves.
        with ThreadPoolExecutor() as pool:
            tested = pool.submit(tests if "tests" in parts else lambda: "not run")
            fitted = pool.submit(fits, device, scratch) if "fits" in parts else None
            if {"captioner", "benchmarks"}.intersection(parts):
                write_random_models(models)
            scores = captioner(device, models) if "captioner" in parts else {}
        scores = (fitted.result() if fitted else {}) | scores
        ratios = benchmarks(device, models, options.benchmarks, options.rounds) if "benchmarks" in parts else {}

    machine = torch.cuda.get_device_name(device) if device.type == "cuda" else device
    report = f"On one {machine} with PyTorch {torch.__version__}, in {time.monotonic() - start:.0f} s. "
    report += f"GPU tests: {tested.result()}.\n\n{as_markdown(['', 'fp32', *HALVES], scores)}\n"
    report += as_markdown(["Ratio (range)", *HALVES], ratios)
    print(f"\n{report}")
    return int(FAILED in report)


if __name__ == "__main__":
    raise SystemExit(main())
