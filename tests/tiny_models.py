"""The real classes of the pretrained models, tiny and with random weights, saved as the hub has them."""

import string

import numpy as np
import tokenizers
import torch
import transformers

from noc_lightning.networks.patches import PatchEncoder, Patches
from noc_lightning.photos.colours import to_lab


class ColourPatches(PatchEncoder):
    """A patch is its colour, and all but white draws attention."""

    encoded = 0

    def load(self):
        return torch.nn.Identity()

    def encode(self, photo):
        type(self).encoded += 1
        small = photo.resize((20, 20), 0)
        pixels = torch.tensor(np.asarray(small) / 255, dtype=torch.float32)
        vectors = torch.nn.functional.normalize(pixels - 0.45, dim=2)
        return Patches(vectors, 1.01 - pixels.amin(dim=2), torch.from_numpy(to_lab(small)))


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


WORDS = "a an the two dog dogs cat horse couch on with is lying and of photo describe this".split()
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = {**SIZES, "image_size": 32, "patch_size": 16}
CHAT = (
    "{% for part in messages[0].content %}{{ 'IMAGE' if part.type == 'image' else part.text }}{% endfor %}"
    "{{ '\\nAnswer:' }}"
)


def word_pieces():
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "-", *WORDS, *letters, *(f"##{c}" for c in letters)]
    return transformers.BertTokenizer({piece: number for number, piece in enumerate(dict.fromkeys(pieces))})


def byte_pairs(**markers):
    model = tokenizers.ByteLevelBPETokenizer()
    model.train_from_iterator([" ".join(["", *WORDS, "A"])] * 3, 400, special_tokens=["<s>", "<pad>", "</s>"])
    usual = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>"}
    return transformers.TokenizersBackend(tokenizer_object=model._tokenizer, **usual, extra_special_tokens=markers)


def square(kind):
    return kind(size={"height": 32, "width": 32}, do_center_crop=False)


def blip():
    tokenizer = word_pieces()
    text = {**SIZES, "vocab_size": len(tokenizer), "encoder_hidden_size": 16, "initializer_range": 0.5}
    text |= {"bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3, "pad_token_id": 0}
    config = transformers.BlipConfig(text_config=text, vision_config=VISION | {"initializer_range": 0.5})
    return config, transformers.BlipProcessor(square(transformers.BlipImageProcessor), tokenizer)


def git():
    tokenizer = word_pieces()
    config = transformers.GitConfig(
        vision_config=VISION, vocab_size=len(tokenizer), bos_token_id=2, eos_token_id=3, initializer_range=0.5, **SIZES
    )
    return config, transformers.GitProcessor(square(transformers.CLIPImageProcessor), tokenizer)


def florence2():
    tokenizer, images = byte_pairs(image_token="<image>"), square(transformers.CLIPImageProcessor)
    tokenizer.backend_tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    images.image_seq_length = 2
    text = {"model_type": "bart", "vocab_size": len(tokenizer), "d_model": 16, "init_std": 0.5}
    for side in ("encoder", "decoder"):
        text |= {f"{side}_layers": 1, f"{side}_ffn_dim": 16, f"{side}_attention_heads": 2}
    vision = {
        "embed_dim": [8] * 4,
        "num_heads": [1] * 4,
        "num_groups": [1] * 4,
        "depths": [1] * 4,
        "projection_dim": 16,
    }
    config = transformers.Florence2Config(
        text_config=text, vision_config=vision, image_token_id=tokenizer.image_token_id
    )
    return config, transformers.Florence2Processor(images, tokenizer)


def llava():
    tokenizer = byte_pairs(image_token="<image>")
    text = {"model_type": "llama", "vocab_size": len(tokenizer), "initializer_range": 0.5, **SIZES}
    config = transformers.LlavaConfig(
        vision_config={"model_type": "clip_vision_model", **VISION},
        text_config=text | {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2},
        image_token_index=tokenizer.image_token_id,
        vision_feature_layer=-1,
    )
    images, chat = square(transformers.CLIPImageProcessor), CHAT.replace("IMAGE", "<image>")
    return config, transformers.LlavaProcessor(images, tokenizer, 16, "default", chat, num_additional_image_tokens=1)


def idefics3():
    """The default captioner's family."""
    markers = ["<image>", "<fake_token_around_image>", "<end_of_utterance>", "<global-img>"]
    tokenizer = byte_pairs(**{f"marker_{number}": marker for number, marker in enumerate(markers)})
    text = {"model_type": "llama", "vocab_size": len(tokenizer), "initializer_range": 0.5, **SIZES}
    config = transformers.Idefics3Config(
        vision_config=VISION | {"patch_size": 8, "initializer_range": 0.5},
        text_config=text | {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "num_key_value_heads": 1},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=1,
    )
    images = transformers.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    return config, transformers.Idefics3Processor(images, tokenizer, 4, CHAT.replace("IMAGE", "<image>"))


def qwen2_vl():
    """Its photos differ in their number of tokens, and its positions have three coordinates."""
    markers = {name: f"<|{name}|>" for name in ("image_token", "video_token", "vision_start", "vision_end")}
    tokenizer = byte_pairs(**markers)
    ids = {
        f"{name.removesuffix('_token')}_token_id": tokenizer.convert_tokens_to_ids(markers[name]) for name in markers
    }
    text = {**SIZES, "vocab_size": len(tokenizer), "num_key_value_heads": 2, "initializer_range": 0.5}
    text |= {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    text["rope_parameters"] = {"rope_type": "default", "mrope_section": [2, 1, 1], "rope_theta": 100.0}
    vision = {"depth": 1, "embed_dim": 16, "hidden_size": 16, "num_heads": 2}
    config = transformers.Qwen2VLConfig(text_config=text, vision_config=vision, **ids)
    images = transformers.Qwen2VLImageProcessor(size={"shortest_edge": 28 * 28, "longest_edge": 6 * 28 * 28})
    chat = CHAT.replace("IMAGE", "<|vision_start|><|image_token|><|vision_end|>")
    return config, transformers.Qwen2VLProcessor(images, tokenizer, transformers.Qwen2VLVideoProcessor(), chat)


def pixtral():
    """LLaVA's class, but with as many tokens as a photo has patches."""
    tokenizer = byte_pairs(image_token="[IMG]", line="[IMG_BREAK]", last="[IMG_END]")
    text = {"model_type": "mistral", "vocab_size": len(tokenizer), "initializer_range": 0.5, "num_key_value_heads": 2}
    config = transformers.LlavaConfig(
        vision_config={"model_type": "pixtral", **VISION, "image_size": 64},
        text_config=text | SIZES | {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2},
        image_token_index=tokenizer.image_token_id,
        vision_feature_layer=-1,
        vision_feature_select_strategy="full",
    )
    images = transformers.PixtralImageProcessor(size={"longest_edge": 64}, patch_size={"height": 16, "width": 16})
    return config, transformers.PixtralProcessor(images, tokenizer, chat_template=CHAT.replace("IMAGE", "[IMG]"))


CAPTIONERS = {make.__name__: make for make in (blip, git, florence2, llava, idefics3, qwen2_vl, pixtral)}


def write_captioners(root):
    for name, make in CAPTIONERS.items():
        torch.manual_seed(0)
        config, processor = make()
        model = transformers.AutoModelForImageTextToText.from_config(config)
        if name == "florence2":
            model.generation_config.update(forced_bos_token_id=0, decoder_start_token_id=2, eos_token_id=2)
        model.save_pretrained(root / name)
        processor.save_pretrained(root / name)
