"""The pretrained models that `lightning caption` uses unless it is told otherwise."""

from pathlib import Path

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
DEFAULT_ADAPTER = Path(__file__).parent.parent / "drafting" / "adapter"
DEFAULT_FINDER = "google/siglip-base-patch16-224"
DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_MATCHER = "facebook/dinov2-small"
DEFAULT_MODELS = (DEFAULT_MODEL, DEFAULT_FINDER, DEFAULT_DETECTOR, DEFAULT_MATCHER)

SMALL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
"""What `VLMModule` tunes by default, and what release 0.2 captioned with."""

PINNED_REVISIONS = {
    DEFAULT_MODEL: "753c1752602b5e739af7a7fa6947a635051897a3",
    SMALL_MODEL: "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
}
