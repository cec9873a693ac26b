"""The real classes of the pretrained models, tiny and with random weights, saved as the hub has them."""

import string

import torch
import transformers


def write_all(root):
    torch.manual_seed(0)
    letters = string.ascii_lowercase + string.digits + "."
    pieces = ["!", *letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer({piece: number for number, piece in enumerate(pieces)}, [], pad_token="!")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {
        **sizes,
        "vocab_size": len(pieces),
        "max_position_embeddings": 48,
        "bos_token_id": len(pieces) - 2,
        "eos_token_id": len(pieces) - 1,
    }
    towers = {"text_config": text, "vision_config": {**sizes, "image_size": 32, "patch_size": 8}, "projection_dim": 16}

    transformers.CLIPModel(transformers.CLIPConfig(**towers)).save_pretrained(root / "clip")
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32})
    transformers.CLIPProcessor(images, tokenizer).save_pretrained(root / "clip")

    transformers.Owlv2ForObjectDetection(transformers.Owlv2Config(**towers, initializer_factor=0.1)).save_pretrained(
        root / "owl"
    )
    images = transformers.Owlv2ImageProcessor(size={"height": 32, "width": 32})
    transformers.Owlv2Processor(images, tokenizer).save_pretrained(root / "owl")

    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], out_features=["stage2"])
    layers = {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in (("layers", 1), ("ffn_dim", 16), ("attention_heads", 2))
    }
    config = transformers.DetrConfig(
        backbone_config=backbone, d_model=16, num_queries=5, id2label={0: "Zebra", 1: "dog"}, **layers
    )
    transformers.DetrForObjectDetection(config).save_pretrained(root / "detr")
    transformers.DetrImageProcessor(size={"shortest_edge": 48, "longest_edge": 80}).save_pretrained(root / "detr")
