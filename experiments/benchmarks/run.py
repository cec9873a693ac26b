"""Times this library and a baseline in turn, on the same inputs, precision and threads. See docs/results.md."""

import argparse
import os
from pathlib import Path

import extraction
import learning
import pretrained
import scoring
import search
import server
import torch
import training
from timing import Bench, Disagreement

from noc_lightning.core.errors import InputError
from noc_lightning.files.atomic import check_writable, write_json
from noc_lightning.networks.devices import usable_device

BENCHMARKS = {
    "beam": search.beam,
    "beam_small": search.beam_small,
    "beam_published": search.beam_published,
    "constrained": search.constrained,
    "train": training.train,
    "train_small": training.train_small,
    "learning": learning.learning,
    "train_peak": training.train_peak,
    "scst": training.scst,
    "cider_reward": scoring.cider_reward,
    "score": scoring.score,
    "extract": extraction.extract,
    "vlm_beam": pretrained.vlm_beam,
    "vlm_caption": pretrained.vlm_caption,
    "vlm_check": pretrained.vlm_check,
    "vlm_size": pretrained.vlm_size,
    "vlm_names": pretrained.vlm_names,
    "vlm_examples": pretrained.vlm_examples,
    "vlm_peak": pretrained.vlm_peak,
    "vlm_bf16": pretrained.vlm_bf16,
    "server": server.server,
    "vlm_train": pretrained.vlm_train,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS, metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--json", type=Path, metavar="OUT")
    parser.add_argument("--device", default=str(usable_device()))
    parser.add_argument("--precision", choices=("32", "16", "bf16"), help="of both sides (default: ours, and 32)")
    parser.add_argument("--random_models", type=Path, metavar="DIR", help="from random_models.py, for the vlm rows")
    shared = os.environ.get("NOC_SHARED", Path(__file__).resolve().parents[3] / "shared")
    parser.add_argument("--data", type=Path, default=shared, help="holds benchmark-files/ and the samples")
    parser.add_argument("--rounds", type=int, default=5, help="of each side, in turn (default: 5)")
    options = parser.parse_args()
    if options.json:
        check_writable(options.json)
    torch.backends.cuda.enable_cudnn_sdp(False)  # as in our own attention, so that no baseline waits for its plans
    bench = Bench(torch.device(options.device), options.precision, options.data, options.rounds, options.random_models)
    precision = options.precision or "default"
    print(f"{options.device}, precision {precision}, {torch.get_num_threads()} threads, seed 0, medians")
    results, status = {}, 0
    for name in options.only or BENCHMARKS:
        torch.manual_seed(0)
        try:
            result = results[name] = BENCHMARKS[name](bench).summary()
        except (InputError, Disagreement) as error:
            print(f"{name:<15} not measured: {error}")
            status = 2
            continue
        times = "ours {ours:8.3f} s   baseline {baseline:8.3f} s   ratio {ratio:6.2f}".format(**result)
        print(f"{name:<15} {times} ({result['range'][0]:.2f} to {result['range'][1]:.2f})", flush=True)
        if options.json:
            write_json(options.json, results)
    return status


if __name__ == "__main__":
    raise SystemExit(main())
