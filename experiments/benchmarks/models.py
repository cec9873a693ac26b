"""BERT-base with random weights, as our captioner and as the published one, and made-up photos for both."""

from dataclasses import asdict
from functools import cache

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from noc_lightning import Batch, Detections, P2CModule, Record
from noc_lightning.data.vision import Features
from noc_lightning.p2c.captioner import CAPTION_SLOTS
from noc_lightning.p2c.layers import BertShape
from noc_lightning.p2c.learned import P2CLearned
from noc_lightning.p2c.weights import load_bert_keys

REGIONS, TAG_TOKENS, FEATURES, MAX_LENGTH, BEAMS = 50, 30, 2048, 20, 5
CONTEXT = REGIONS + TAG_TOKENS
SMALL = (9, 4)
"""The regions, and the tag tokens with [SEP], that `coco_small/` gives a photo of the COCO sample on average."""
SHAPE = BertShape(vocabulary=30522, width=768, layers=12, heads=12, inner_width=3072, positions=512)
_MARKERS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


@cache
def bert(device: torch.device) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = transformers.BertForMaskedLM(transformers.BertConfig())
    model.get_input_embeddings().requires_grad_(False)
    return model.to(device)


def captioner(device: torch.device, **settings: object) -> P2CModule:
    """With the weights of `bert`."""
    pieces = [*_MARKERS, *(f"w{number}" for number in range(SHAPE.vocabulary - len(_MARKERS)))]
    tokenizer = transformers.BertTokenizer({piece: number for number, piece in enumerate(pieces)})
    module = P2CModule(max_length=MAX_LENGTH, **settings)
    no_words = {"caption_words": [], "classes": [], "ancestors": {}}
    as_json = tokenizer.backend_tokenizer.to_str()
    module.build(P2CLearned(width=FEATURES, shape=asdict(SHAPE), tokenizer=as_json, **no_words))
    load_bert_keys(module.writer.network, bert(device).state_dict(), "BERT", with_regions=False)
    return module.to(device).eval()


def photos(
    count: int, device: torch.device, captions: int = 5, context: tuple[int, int] = (REGIONS, TAG_TOKENS)
) -> Batch:
    """Each has a context of so many regions and tag tokens, and captions of 8 to 14 pieces: COCO's have 11."""
    chance = np.random.default_rng(0)

    def words(length: int) -> list[str]:
        return [f"w{number % 10_000}" for number in chance.zipf(1.3, length)]

    records = [
        Record(row, "", [" ".join(words(chance.integers(8, 15))) for _ in range(captions)]) for row in range(count)
    ]
    features = []
    for _ in records:
        regions, boxes = chance.random((context[0], FEATURES)), np.sort(chance.random((context[0], 4)))
        found = Detections(words(context[1] - 1), np.ones(context[1] - 1), boxes[: context[1] - 1])
        features.append(Features(regions[0], regions, boxes, found))
    return Batch.of(records, features).to(device)


class Published:
    """Oscar's way on transformers' BERT: one sequence of caption, tags and regions for each caption."""

    def __init__(self, module: P2CModule, batch: Batch) -> None:
        writer, self.model = module.writer, bert(module.device)
        self.project = nn.Sequential(writer.network.regions, writer.network.region_norm)
        tags = [writer.pieces.encode(" ".join(names))[: TAG_TOKENS - 1] for names in writer.tags(batch)]
        given = writer.context_input(batch, tags)
        self.tags, self.regions = torch.tensor(given.tags, device=module.device), given.regions

    def embed(self, tokens: Tensor, first_position: int = 0, segment: int = 0) -> Tensor:
        positions = torch.arange(tokens.shape[1], device=tokens.device)[None] + first_position
        return self.model.bert.embeddings(tokens, torch.full_like(tokens, segment), positions)

    def context(self, photos: Tensor) -> Tensor:
        """(captions, CONTEXT, width)."""
        tags = self.embed(self.tags[photos], CAPTION_SLOTS, 1)
        return torch.cat([tags, self.project(self.regions[photos]).to(tags.dtype)], dim=1)

    def __call__(self, photos: Tensor, captions: Tensor) -> Tensor:
        """(captions,) and (captions, slots) -> the captions' last hidden states."""
        hidden, slots = torch.cat([self.embed(captions), self.context(photos)], dim=1), captions.shape[1]
        places = torch.arange(hidden.shape[1], device=hidden.device)
        visible = (places >= slots) | ((places <= places[:, None]) & (places[:, None] < slots))
        return self.model.bert.encoder(hidden, visible[None, None]).last_hidden_state[:, :slots]
