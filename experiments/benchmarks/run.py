"""Times this library and a baseline in turn, on the same inputs, precision and threads. See docs/performance.md."""

import argparse
import os
from pathlib import Path

import extraction
import scoring
import search
import torch
import training
from timing import Bench

from noc_lightning.core.errors import InputError
from noc_lightning.core.runtime import best_device
from noc_lightning.files.atomic import check_writable, write_json

BENCHMARKS = {
    "beam": search.beam,
    "beam_published": search.beam_published,
    "constrained": search.constrained,
    "train": training.train,
    "train_peak": training.train_peak,
    "scst": training.scst,
    "cider_reward": scoring.cider_reward,
    "score": scoring.score,
    "extract": extraction.extract,
}
PRECISIONS = {"32": None, "bf16": torch.bfloat16, "16": torch.float16}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS, metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--json", type=Path, metavar="OUT")
    parser.add_argument("--device", default=best_device())
    parser.add_argument("--precision", choices=PRECISIONS, default="32", help="of the captioner and its baselines")
    shared = os.environ.get("NOC_SHARED", Path(__file__).resolve().parents[3] / "shared")
    parser.add_argument("--data", type=Path, default=shared, help="holds benchmark-files/ and coco-sample/images/")
    options = parser.parse_args()
    if options.json:
        check_writable(options.json)
    torch.backends.cuda.enable_cudnn_sdp(False)  # as in our own attention, so that no baseline waits for its plans
    bench = Bench(torch.device(options.device), PRECISIONS[options.precision], options.data)
    print(f"{options.device}, precision {options.precision}, {torch.get_num_threads()} threads, seed 0")
    results, status = {}, 0
    for name in options.only or BENCHMARKS:
        torch.manual_seed(0)
        try:
            ours, baseline = BENCHMARKS[name](bench)
        except InputError as error:
            print(f"{name:<15} not run: {error}")
            status = 2
            continue
        results[name] = {"ours": ours, "baseline": baseline, "ratio": baseline / ours}
        print(f"{name:<15} ours {ours:8.3f} s   baseline {baseline:8.3f} s   ratio {baseline / ours:6.2f}", flush=True)
        if options.json:
            write_json(options.json, results)
    return status


if __name__ == "__main__":
    raise SystemExit(main())
