"""Novel object captioning with PyTorch Lightning.

The names below are the public surface. They load on first use, so importing the package is instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": ["InputError"],
    "text.names": ["ObjectName"],
    "vision.detections": ["Detections"],
    "vision.encoders": ["Encoder", "TimmEncoder", "VGG16Encoder"],
    "vision.detectors": ["Detector", "FasterRCNNDetector", "TransformersDetector"],
    "vision.image_text": ["ImageTextModel", "OpenAIClip", "TransformersClip"],
    "vision.finders": ["OpenVocabularyDetector"],
    "data.batch": ["Batch"],
    "data.records": ["Record", "Records"],
    "data.module": ["CaptionDataModule"],
    "data.held_out_coco": ["HeldOutCOCODataModule"],
    "data.karpathy": ["KarpathyDataModule"],
    "data.nocaps": ["NocapsDataModule"],
    "data.open_images": ["OpenImagesDataModule"],
    "data.folder": ["FolderDataModule"],
    "data.demo.module": ["DemoDataModule"],
    "data.demo.detector": ["DemoDetector"],
    "base.caption": ["Caption"],
    "base.constraints": ["ConstraintFilter"],
    "crn.module": ["CRNModule"],
    "crn.revision": ["Revision"],
    "p2c.module": ["P2CModule"],
    "p2c.step": ["Loss", "Step"],
    "p2c.losses.vivo": ["Vivo"],
    "p2c.losses.cross_entropy": ["CrossEntropy"],
    "p2c.losses.paraphrasing": ["Paraphrasing"],
    "p2c.losses.self_training": ["SelfTraining"],
    "p2c.losses.self_critical": ["SelfCritical"],
    "p2c.paraphraser": ["Paraphraser"],
    "p2c.rewards.base": ["Reward", "Rollouts"],
    "p2c.rewards.cider": ["CiderReward"],
    "p2c.rewards.association": ["AssociationReward"],
    "p2c.rewards.repetition": ["RepetitionReward"],
    "p2c.association.base": ["Association"],
    "p2c.association.clip": ["ClipAssociation"],
    "p2c.association.vifidel": ["VifidelAssociation"],
    "p2c.association.srpl": ["SrplAssociation", "SrplModule"],
    "inference.captioner": ["Captioner"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
