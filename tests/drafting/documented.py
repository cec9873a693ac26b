"""Each family's inputs by its processor's documented call, with none of our code."""

import transformers

from noc_lightning.networks.image_to_text.model import CHAT_PROMPT


def documented_inputs(family, captioners, photos):
    processor = transformers.AutoProcessor.from_pretrained(captioners / family)
    if family in ("blip", "git"):
        return processor(images=photos, return_tensors="pt")
    if family == "florence2":
        return processor(text=["<CAPTION>"] * len(photos), images=photos, return_tensors="pt")
    if family == "idefics3":  # one view of the whole photo, at the size of one tile
        settings = {"do_image_splitting": False, "size": {"longest_edge": 32}}
        processor = transformers.AutoProcessor.from_pretrained(captioners / family, **settings)
    processor.tokenizer.padding_side = "left"
    content = [{"type": "image"}, {"type": "text", "text": CHAT_PROMPT}]
    prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    images = [[photo] for photo in photos]
    return processor(text=[prompt] * len(photos), images=images, padding=True, return_tensors="pt")
