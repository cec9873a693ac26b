"""Pretrained captioners, against what a careful user of transformers and peft would write."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import peft
import torch
import transformers
from PIL import Image
from timing import Bench, Seconds, require
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers.modeling_outputs import BaseModelOutputWithPooling

from noc_lightning import Batch, Captioner, Detections, Record, VLMModule
from noc_lightning.cli.process import reuse_freed_memory
from noc_lightning.core.defaults import DEFAULT_ADAPTER, DEFAULT_MODEL, PINNED_REVISIONS, SMALL_MODEL
from noc_lightning.data.vision import Features
from noc_lightning.drafting.settings import DRAFTING
from noc_lightning.networks.hub import fetching
from noc_lightning.networks.image_to_text.decoder import SharedPromptStepper
from noc_lightning.networks.image_to_text.model import CHAT_PROMPT
from noc_lightning.networks.image_to_text.tokens import with_one_ending
from noc_lightning.photos.folders import find_photos
from noc_lightning.photos.loading import load_photo
from noc_lightning.photos.photo import Photo
from noc_lightning.text.tidying import whole_sentence
from noc_lightning.vlm.module import VLMLearned

BEAMS, BATCH, MAX_LENGTH = DRAFTING.beam_size, 8, DRAFTING.most_tokens
PHOTOS = 16
LEAST_AGREEMENT = 0.75  # the two searches weigh an ending at different steps, and half precision breaks near ties
CAPTIONS = [
    "A man in a red jacket is riding a horse along the beach",
    "Two people stand beside a brown horse near the water",
    "A rider and his horse walking on the sand at sunset",
    "Someone on horseback passes a row of small wooden huts",
    "The horse carries a man past the waves on a cloudy day",
]
_SCRATCH = tempfile.TemporaryDirectory()


@cache
def photo_files(data: Path, count: int) -> list[Path]:
    """nocaps' photos. Without them, parts of scikit-image's."""
    if (folder := data / "nocaps-sample/images").is_dir() and len(photos := find_photos(folder)) >= count:
        return photos[:count]
    from skimage import data as samples

    print("(on parts of scikit-image's photos, as there is no nocaps-sample)")
    whole = [Image.fromarray(load()) for load in (samples.astronaut, samples.chelsea, samples.coffee, samples.rocket)]
    for number in range(count):
        photo, margin = whole[number % 4], number // 4 % 64
        photo.crop((margin, margin, photo.width, photo.height)).save(Path(_SCRATCH.name, f"{number}.jpg"))
    return [Path(_SCRATCH.name, f"{number}.jpg") for number in range(count)]


@cache
def _ours(bench: Bench, name: str | None = None, beams: int = BEAMS) -> Captioner:
    """With no name, the default captioner."""
    settings = {"beam_size": beams, "batch_size": bench.photos(BATCH), "precision": bench.precision}
    if folder := bench.random_models:
        name, settings = folder / "captioner", settings | {"finder": folder / "finder", "detector": folder / "detector"}
    return Captioner.from_pretrained(name, device=bench.device, **settings)


def _weights(bench: Bench, name: str) -> str:
    return str(bench.random_models / "captioner") if bench.random_models else name


def _theirs(bench: Bench, name: str | None) -> tuple[Any, Any]:
    """With one view of 512 pixels for each photo, as ours has."""
    base = _weights(bench, name or DEFAULT_MODEL)
    source = {"pretrained_model_name_or_path": base, "revision": PINNED_REVISIONS.get(base)}
    with fetching(base):
        processor = transformers.AutoProcessor.from_pretrained(**source, do_image_splitting=False)
        processor.image_processor.size = type(processor.image_processor.size)(longest_edge=512)
        model = transformers.AutoModelForImageTextToText.from_pretrained(**source, dtype=bench.half or torch.float32)
    if name is None and not bench.random_models:
        model = peft.PeftModel.from_pretrained(model, DEFAULT_ADAPTER).merge_and_unload()
    return model.to(bench.device).eval(), processor


def _prompt(processor: Any) -> str:
    content = [{"type": "image"}, {"type": "text", "text": CHAT_PROMPT}]
    return processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)


class Script:
    """transformers' cached `generate`, with our rules for one sentence so that both write the same."""

    def __init__(self, bench: Bench, name: str | None = None) -> None:
        (self.model, self.processor), ours = _theirs(bench, name), _ours(bench, name).drafter.model
        self.steers = ours.needs_steering
        self.alphabet, self.marks = ours.tokens.marks(self.model.lm_head.out_features, bench.device)

    def inputs(self, files: list[Path]) -> Any:
        photos = [[Image.open(file).convert("RGB")] for file in files]
        given = self.processor(images=photos, text=[_prompt(self.processor)] * len(files), return_tensors="pt")
        return given.to(self.model.device, self.model.dtype)

    def encode(self, inputs: Any) -> list[Tensor]:
        """Once for each photo. Left to itself, `generate` may encode a copy for each beam."""
        features = self.model.get_image_features(
            inputs["pixel_values"], inputs["pixel_attention_mask"], return_dict=True
        )
        return features.pooler_output

    def write(self, tokens: Tensor, images: list[Tensor]) -> list[str]:
        def one_sentence(written: Tensor, scores: Tensor) -> Tensor:
            scores, length = with_one_ending(scores, written[:, -1], self.marks), written.shape[1] - tokens.shape[1]
            if self.steers and length == 0:
                return scores.masked_fill(~self.marks.openings, -torch.inf).log_softmax(dim=1)
            scores[:, self.marks.end] -= torch.inf if self.steers and length < DRAFTING.fewest_tokens else 0
            return scores.masked_fill(self.alphabet.banned, -torch.inf)

        found = self.model.generate(
            input_ids=tokens,
            attention_mask=torch.ones_like(tokens),
            mm_encoder_outputs={"image": BaseModelOutputWithPooling(pooler_output=images)},
            num_beams=BEAMS,
            do_sample=False,
            max_new_tokens=MAX_LENGTH,
            eos_token_id=self.marks.end,
            logits_processor=[one_sentence],
        )
        return list(
            map(whole_sentence, self.processor.batch_decode(found[:, tokens.shape[1] :], skip_special_tokens=True))
        )


def _require_agreement(bench: Bench, ours: list[str], theirs: list[str]) -> None:
    """Random weights make every choice a near tie."""
    same = sum(first == second for first, second in zip(ours, theirs, strict=True))
    print(f"({same} of {len(ours)} captions are the same)")
    require(bench.random_models or same >= LEAST_AGREEMENT * len(ours), "their captions")


@torch.inference_mode()
def vlm_beam(bench: Bench) -> Seconds:
    """From the photos' vectors on: the prompt and the search."""
    script, captioner = Script(bench, SMALL_MODEL), _ours(bench, SMALL_MODEL).drafter
    inputs = script.inputs(photo_files(bench.data, bench.photos(BATCH)))
    images, model = script.encode(inputs), captioner.model

    def ours() -> list[str]:
        prompts = SharedPromptStepper.begin(model.network, model.prompts(images))
        return [draft.text for draft in captioner.draft_after(prompts, len(images))]

    _require_agreement(bench, ours(), script.write(inputs["input_ids"], images))
    return bench.race(ours, lambda: script.write(inputs["input_ids"], images))


@torch.inference_mode()
def vlm_caption(bench: Bench) -> Seconds:
    """Ours checks its captions, and the script does not."""
    script, captioner, files, step = Script(bench), _ours(bench), photo_files(bench.data, PHOTOS), bench.photos(BATCH)
    written: dict[str, list[str]] = {}

    def ours() -> None:
        written["ours"] = [result.text for result in captioner(files)]

    def baseline() -> None:
        written["theirs"] = []
        for start in range(0, len(files), step):
            inputs = script.inputs(files[start : start + step])
            written["theirs"] += script.write(inputs["input_ids"], script.encode(inputs))

    captioner(files[:1])
    seconds = bench.race(ours, baseline)
    _require_agreement(bench, written["ours"], written["theirs"])
    return seconds


@torch.inference_mode()
def _draft(captioner: Captioner, files: list[Path]) -> None:
    for start in range(0, len(files), captioner.batch_size):
        captioner.drafter.draft([Photo(load_photo(file)) for file in files[start : start + captioner.batch_size]], [])


def vlm_check(bench: Bench) -> Seconds:
    """The baseline is the part of the same call that drafts. After the first round, the nouns are in the cache."""
    captioner, files = _ours(bench), photo_files(bench.data, PHOTOS)
    captioner(files[:1])
    draft, seconds = captioner.drafter.draft, Seconds([], [])

    def timed(*arguments: Any) -> Any:
        drafts = []
        seconds.baseline[-1] += bench.seconds(lambda: drafts.extend(draft(*arguments)))
        return drafts

    reuse_freed_memory()
    with patch.object(captioner.drafter, "draft", timed):
        for _ in range(bench.rounds):
            seconds.baseline.append(0.0)
            seconds.ours.append(bench.seconds(lambda: captioner(files)))
    return seconds


def vlm_size(bench: Bench) -> Seconds:
    """The default's drafts. The baseline is SmolVLM-256M's, by greedy search."""
    default, small, files = _ours(bench), _ours(bench, SMALL_MODEL, 1), photo_files(bench.data, PHOTOS)
    _draft(default, files[:1]), _draft(small, files[:1])
    return bench.race(lambda: _draft(default, files), lambda: _draft(small, files))


def vlm_names(bench: Bench, objects: str | Path = "open-images") -> Seconds:
    """The baseline is our own run without names. The names' vectors are in the cache, as after a first call."""
    captioner, files = _ours(bench), photo_files(bench.data, PHOTOS)
    captioner(files[:1], objects)
    return bench.race(lambda: captioner(files, objects), lambda: captioner(files))


def vlm_examples(bench: Bench) -> Seconds:
    return vlm_names(bench, bench.data / "own-objects/keepsakes/examples")


@torch.inference_mode()
def vlm_peak(bench: Bench) -> Seconds:
    """The baseline is a bound: the image tower's and the prompt's FLOPs at the best rate of a matrix product."""
    captioner, files, seconds = _ours(bench), photo_files(bench.data, PHOTOS), Seconds([], [])
    model = captioner.drafter.model
    tower, decoder = model.network.model.vision_model, model.network.model.text_model
    patches, sizes = (tower.config.image_size // tower.config.patch_size) ** 2, tower.config
    flops = 2 * patches * sum(weight.numel() for weight in tower.encoder.parameters())
    flops += 4 * patches**2 * sizes.hidden_size * sizes.num_hidden_layers
    flops += 2 * len(model.prompt_tokens) * sum(weight.numel() for weight in decoder.layers.parameters())
    print(f"({flops / 1e9:.0f} GFLOPs a photo)")
    captioner(files[:1])
    reuse_freed_memory()
    for _ in range(bench.rounds):
        seconds.ours.append(bench.seconds(lambda: captioner(files)))
        seconds.baseline.append(len(files) * flops / bench.best_rate())
    return seconds


def vlm_bf16(bench: Bench) -> Seconds:
    """What `--precision bf16` gains. The baseline is our own run in single precision, so the captions may differ."""
    half, full = (_ours(replace(bench, precision=precision), SMALL_MODEL) for precision in ("bf16", "32"))
    files = photo_files(bench.data, bench.photos(BATCH))
    half(files[:1]), full(files[:1])
    return bench.race(lambda: half(files), lambda: full(files))


def vlm_train(bench: Bench) -> Seconds:
    """Forward, backward and AdamW. Ours reads the photos' vectors as the store gives them."""
    files, module = photo_files(bench.data, bench.photos(2)), VLMModule(_weights(bench, SMALL_MODEL))
    module.build(VLMLearned(width=0, caption_words=["a"], classes=[], ancestors={}, revision=None))
    module.to(bench.device).writer.model.to(bench.device)
    module.writer.store_in(bench.half or torch.float32)
    vectors = module.writer.model.image_tokens([Image.open(file).convert("RGB") for file in files])
    features = [Features.of_tokens(tokens.half().cpu().numpy(), Detections()) for tokens in vectors]
    batch = Batch.of([Record(row, "", CAPTIONS) for row in range(len(files))], features).to(bench.device)

    base, processor = _theirs(bench, SMALL_MODEL)
    targets = r"model\.text_model\..*_proj"
    model = peft.get_peft_model(base, peft.LoraConfig(r=module.rank, lora_alpha=module.alpha, target_modules=targets))
    texts = [f"{_prompt(processor)} {text}.<end_of_utterance>" for text in CAPTIONS] * len(files)
    photos = [[Image.open(file).convert("RGB")] for file in files for _ in CAPTIONS]
    processor.tokenizer.padding_side = "right"
    inputs = processor(images=photos, text=texts, padding=True, return_tensors="pt").to(bench.device, base.dtype)
    start = len(processor(images=photos[:1], text=[_prompt(processor)])["input_ids"][0])
    # The full stop and the end marker are one token of ours, so the marker is not scored here.
    labels = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, -100)[:, start:]
    labels[labels == processor.tokenizer.convert_tokens_to_ids("<end_of_utterance>")] = -100

    def their_loss() -> Tensor:
        logits = model(**inputs, logits_to_keep=labels.shape[1] + 1, use_cache=False).logits[:, :-1]
        return cross_entropy(logits.float().flatten(0, 1), labels.flatten())

    def stepping(loss: Any, network: torch.nn.Module) -> Any:
        optimizer = torch.optim.AdamW([weight for weight in network.parameters() if weight.requires_grad], 1e-6)

        def step() -> None:
            optimizer.zero_grad()
            with bench.autocast():
                value = loss()
            value.backward()
            optimizer.step()

        return step

    with torch.no_grad(), bench.autocast():
        require(torch.allclose(module.losses(batch)["cross_entropy"], their_loss(), rtol=0.03), "their loss")
    return bench.race(stepping(lambda: module.losses(batch)["cross_entropy"], module), stepping(their_loss, model))
