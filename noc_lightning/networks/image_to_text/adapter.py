"""A stored LoRA adapter, added to a model's weights. Importing peft for that would slow every start."""

from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from noc_lightning.files.text import read_json

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
PEFT_PREFIX = "base_model.model."


@torch.no_grad()
def add_adapter(network: nn.Module, folder: Path) -> None:
    """W += (alpha / rank) B A, for each layer that the adapter has. `folder` is in peft's format."""
    config, tensors = read_json(folder / CONFIG), safetensors.torch.load_file(folder / WEIGHTS)
    scale = config["lora_alpha"] / config["r"]
    for layer in (key.removesuffix(".lora_A.weight") for key in tensors if key.endswith(".lora_A.weight")):
        down, up = (tensors[f"{layer}.lora_{half}.weight"].float() for half in "AB")
        weight = network.get_parameter(f"{layer.removeprefix(PEFT_PREFIX)}.weight")
        weight.copy_(torch.addmm(weight.float(), up, down, alpha=scale))  # in place, or both would stay in memory
