"""LoRA (Hu et al., 2021): a frozen linear layer W becomes W + (alpha / rank) B A, and only A and B are trained."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from noc_lightning.core import InputError, a_few
from noc_lightning.networks.linear import forget_layouts


@dataclass(frozen=True)
class Lora:
    """`VLMModule` documents these."""

    rank: int
    alpha: int
    targets: Sequence[str] | None

    def config(self, network: Any) -> Any:
        """For peft. The image tower has layers of the same names, and must stay as the feature store saw it."""
        from peft import LoraConfig

        decoder = network.get_decoder()
        path = next(name for name, module in network.named_modules() if module is decoder)
        layers = {name.rpartition(".")[2] for name, module in decoder.named_modules() if name.endswith("_proj")}
        if unknown := set(self.targets or ()) - layers:
            raise InputError(f"model.targets: there is no {a_few(unknown)}. Choose from {', '.join(sorted(layers))}.")
        pattern = rf"{re.escape(path)}\..*\.({'|'.join(sorted(self.targets or layers))})"
        return LoraConfig(r=self.rank, lora_alpha=self.alpha, target_modules=pattern)

    def attach(self, network: Any) -> nn.ParameterDict:
        """Put an adapter into the network, and return its parameters. Their names have slashes for dots."""
        from peft import inject_adapter_in_model

        inject_adapter_in_model(self.config(network), network)
        trained = ((name, parameter) for name, parameter in network.named_parameters() if parameter.requires_grad)
        return nn.ParameterDict({name.replace(".default", "").replace(".", "/"): value for name, value in trained})


def merge_adapter(network: nn.Module) -> None:
    """Add the adapter to the weights for good, so that captioning costs what it does without one."""
    from peft.tuners.lora import LoraLayer

    for name, layer in list(network.named_modules()):
        if isinstance(layer, LoraLayer):
            layer.merge()
            network.set_submodule(name, layer.get_base_layer())
    forget_layouts(network)
