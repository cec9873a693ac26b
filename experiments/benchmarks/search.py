"""Beam search. Random weights never write the end token, so every caption takes all 20 steps."""

from dataclasses import dataclass, replace

import models
import torch
import transformers
from models import BEAMS, MAX_LENGTH, REGIONS, SMALL, TAG_TOKENS
from timing import Bench, Seconds, require
from torch import Tensor

from noc_lightning import Batch, P2CModule
from noc_lightning.decoding.beam import beam_search


def _setting(bench: Bench, photos: int, context: tuple[int, int] = (REGIONS, TAG_TOKENS)) -> tuple[P2CModule, Batch]:
    module = models.captioner(bench.device)
    module.writer.network.bias.data[module.writer.pieces.end] = -100
    return module, models.photos(bench.photos(photos), bench.device, context=context)


def _search(module: P2CModule, batch: Batch, constraints: list | None = None) -> list[list[int]]:
    writer, must_meet = module.writer, [2] * len(batch)
    step = writer.stepper(writer.encode(batch), MAX_LENGTH)
    found = beam_search(step, len(batch), writer.alphabet, MAX_LENGTH, BEAMS, 1.0, constraints, must_meet)
    return [best.tokens for best in found]


@torch.no_grad()
def beam(bench: Bench, context: tuple[int, int] = (REGIONS, TAG_TOKENS)) -> Seconds:
    """The decoder is another model, which needs one token a step where ours needs two, so no results are compared."""
    module, batch = _setting(bench, 8, context)
    decoder = transformers.BertLMHeadModel(transformers.BertConfig(is_decoder=True)).to(bench.device).eval()
    prompts = torch.randint(1000, 2000, (len(batch), sum(context)), device=bench.device)

    def baseline() -> None:
        written = decoder.generate(prompts, num_beams=BEAMS, max_new_tokens=MAX_LENGTH, do_sample=False, use_cache=True)
        require(written.shape[1] == sum(context) + MAX_LENGTH, "their captions' length")

    with bench.autocast():
        return bench.race(lambda: _search(module, batch), baseline)


def beam_small(bench: Bench) -> Seconds:
    return beam(bench, SMALL)


@dataclass
class _UncachedStepper:
    published: models.Published
    module: P2CModule
    photos: Tensor
    written: Tensor

    def __call__(self, tokens: Tensor) -> Tensor:
        self.written = torch.cat([self.written, tokens[..., None]], dim=2)
        asked = torch.nn.functional.pad(self.written.flatten(0, 1), (0, 1), value=self.module.writer.pieces.mask)
        hidden = self.published(self.photos.repeat_interleave(tokens.shape[1]), asked)[:, -1]
        logits = self.published.model.cls(hidden).float()
        logits[:, self.module.writer.pieces.end] -= 100
        return logits.log_softmax(dim=1).unflatten(0, tokens.shape)

    def follow(self, parents: Tensor) -> None:
        self.written = self.written[torch.arange(len(parents), device=parents.device)[:, None], parents]

    def select(self, photos: Tensor) -> "_UncachedStepper":
        return replace(self, photos=self.photos[photos], written=self.written[photos])


@torch.no_grad()
def beam_published(bench: Bench) -> Seconds:
    module, batch = _setting(bench, 2)
    published, found = models.Published(module, batch), {}
    published.model.eval()

    def baseline() -> None:
        photos = torch.arange(len(batch), device=bench.device)
        step = _UncachedStepper(published, module, photos, photos.new_zeros(len(batch), 1, 0))
        found["baseline"] = beam_search(step, len(batch), module.writer.alphabet, MAX_LENGTH, BEAMS, 1.0)

    with bench.autocast():
        ours = _search(module, batch)
        seconds = bench.race(lambda: _search(module, batch), baseline)
    theirs = [best.tokens for best in found["baseline"]]
    require(bench.half or ours == theirs, "their captions")  # half precision breaks near ties at random
    return seconds


@torch.no_grad()
def constrained(bench: Bench) -> Seconds:
    """Three objects for each photo, each with a singular and a plural."""
    module, batch = _setting(bench, 4)
    objects = [
        [((first,), (first + 1,)) for first in range(100 + 6 * row, 106 + 6 * row, 2)] for row in range(len(batch))
    ]

    def ours() -> None:
        for caption, wanted in zip(_search(module, batch, objects), objects, strict=True):
            require(
                sum(any(form[0] in caption for form in forms) for forms in wanted) >= 2, "the constraints that are met"
            )

    with bench.autocast():
        return bench.race(ours, lambda: _search(module, batch))
