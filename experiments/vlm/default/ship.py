"""Put a run's adapter into the package, as the default captioner's: python ship.py runs/default/2_rewards"""

import argparse
import json
import tempfile
from pathlib import Path

import safetensors.torch

from noc_lightning.core import DEFAULT_ADAPTER, DEFAULT_MODEL, PINNED_REVISIONS
from noc_lightning.networks.image_to_text.adapter import CONFIG, WEIGHTS
from noc_lightning.training.export import export

# Weakened, the adapter keeps COCO's manner, and gives back words that COCO lacks, such as "Segway". Chosen on val.
STRENGTH = 0.65


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        export(parser.parse_args().run, Path(folder))
        config = json.loads(Path(folder, CONFIG).read_text()) | {"revision": PINNED_REVISIONS[DEFAULT_MODEL]}
        tensors = safetensors.torch.load_file(Path(folder, WEIGHTS))
    weakened = {key: (tensor * STRENGTH if ".lora_B." in key else tensor).half() for key, tensor in tensors.items()}
    DEFAULT_ADAPTER.mkdir(exist_ok=True)
    (DEFAULT_ADAPTER / WEIGHTS).write_bytes(safetensors.torch.save(weakened, {"format": "pt"}))
    (DEFAULT_ADAPTER / CONFIG).write_text(json.dumps(config, indent=1) + "\n")


if __name__ == "__main__":
    main()
