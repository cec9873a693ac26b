"""Encode the built-in lists with the default finder, and store them in the package. Run it when a list changes."""

from safetensors.torch import save_file

from noc_lightning import TransformersClip
from noc_lightning.core import DEFAULT_FINDER
from noc_lightning.finding.name_vectors import LIST_VECTORS, NameVectors, prompt_for
from noc_lightning.names.requests import read_requests
from noc_lightning.text.catalog import COCO_CLASSES, everyday_classes
from noc_lightning.text.catalog.kinds import OWNED

if __name__ == "__main__":
    imagenet = [item.look_for.lower() for item in read_requests(["imagenet"], ()).wanted]
    names = sorted({*everyday_classes(), *COCO_CLASSES.values(), *OWNED, *imagenet})
    model = TransformersClip(DEFAULT_FINDER)
    stated = {"prompts": "\n".join(map(prompt_for, names)), "scale": str(model.scale)}
    save_file({"vectors": NameVectors(model).of(names).half()}, LIST_VECTORS, stated)
