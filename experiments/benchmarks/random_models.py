"""The default models at their real sizes, with random weights, for a machine that can download nothing."""

import string
from pathlib import Path

import torch
import transformers

from noc_lightning.data.demo.tiny_captioner import write_tiny_captioner
from noc_lightning.networks.image_to_text.model import CHAT_PROMPT
from noc_lightning.text.catalog import COCO_CLASSES, everyday_classes

# SmolVLM-500M's.
_TOWER = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}
_DECODER = {"hidden_size": 960, "intermediate_size": 2560, "num_hidden_layers": 32, "num_attention_heads": 15}


def write_random_models(folder: Path) -> None:
    """Into `captioner/`, `finder/` and `detector/`. The tokenizers are small, and the output layer is not."""
    torch.manual_seed(0)
    texts = [CHAT_PROMPT, "Yes", "No", *(f"A photo of a {name}." for name in sorted(everyday_classes()))]
    tower, decoder = {"image_size": 512, "patch_size": 16}, {"num_key_value_heads": 5, "vocab_size": 49280}
    write_tiny_captioner(folder / "captioner", texts, _TOWER | tower, _DECODER | decoder, scale_factor=4)

    # These two configs' defaults are SigLIP-base's and DETR's.
    transformers.SiglipModel(transformers.SiglipConfig()).save_pretrained(folder / "finder")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    pieces += [f"##{letter}" for letter in string.ascii_lowercase]
    numbers = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = transformers.BertTokenizer(numbers, model_input_names=["input_ids"])
    transformers.SiglipProcessor(transformers.SiglipImageProcessor(), tokenizer).save_pretrained(folder / "finder")

    backbone, labels = transformers.ResNetConfig(out_features=["stage4"]), dict(enumerate(COCO_CLASSES.values()))
    detector = transformers.DetrForObjectDetection(transformers.DetrConfig(backbone_config=backbone, id2label=labels))
    detector.save_pretrained(folder / "detector")
    transformers.DetrImageProcessor().save_pretrained(folder / "detector")
