"""The pretrained models that `lightning caption` uses unless it is told otherwise."""

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_REVISION = "d039ab0d4b9311b617e8ffec1d06c8464364aeb3"
DEFAULT_FINDER = "google/siglip-base-patch16-224"
DEFAULT_DETECTOR = "facebook/detr-resnet-50"
