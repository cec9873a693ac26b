"""Loading an image-to-text model, and asking it for a caption in the way that its family expects."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from noc_lightning.core import DEFAULT_MODEL, PINNED_REVISIONS, InputError, ModelError, first_line
from noc_lightning.core.parts import Spec
from noc_lightning.networks.attention import UnfusedAttention
from noc_lightning.networks.devices import attention_for_any_shape
from noc_lightning.networks.fingerprints import fingerprint
from noc_lightning.networks.frozen import Frozen
from noc_lightning.networks.hub import cached_first, commit_of, fetching, whole_network
from noc_lightning.networks.image_to_text.adapter import add_adapter
from noc_lightning.networks.image_to_text.decoder import FAMILIES, SharedPromptStepper
from noc_lightning.networks.image_to_text.stepper import DecoderStepper
from noc_lightning.networks.image_to_text.tokens import Tokens
from noc_lightning.photos.loading import small_copy, stretched

CHAT_PROMPT = "Describe this photo in one sentence of at most twelve words."
# Families that are no chat models, but must be told their task.
_TASK_PROMPTS = {"florence2": "<CAPTION>", "paligemma": "<image>caption en", "kosmos-2": "An image of"}
# Families in which text is the caption's first words, and no instruction.
_CONTINUE_TEXT = ("blip", "git", "vision-encoder-decoder")
_MOST_OBLONG = 16
_LONGEST_SIDE = 768  # pixels. Some families make a token of every patch, and one batch would fill the memory.
_PHOTOS_AT_ONCE_ON_CPU = 1  # the layers' outputs then stay in the processor's cache
_DTYPES = {"32": torch.float32, "16": torch.float16, "bf16": torch.bfloat16}

PromptRead = DecoderStepper | SharedPromptStepper
"""A stepper that has seen the photos and the prompt, and nothing else yet."""


class PretrainedModel(Frozen):
    """A frozen image-to-text model of transformers.

    Args:
        name: Its name on the hub, or a folder.
        prompt: The instruction; by default one that suits the family.
        revision: A commit on the hub. The default model's is pinned, so that its captions stay what we measured.
        trust_remote_code: Run the Python code that the model's repository ships.
    """

    has_learned_captions = False
    """Whether an adapter has taught it how a caption goes."""

    adapter: Path | None = None
    """The folder of an adapter that goes into the weights as they load."""

    def __init__(
        self,
        name: str = DEFAULT_MODEL,
        prompt: str | None = None,
        revision: str | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        self.name, self.prompt, self.trust_remote_code = name, prompt, trust_remote_code
        self.revision = revision or PINNED_REVISIONS.get(name)

    @cached_property
    def config(self) -> Any:
        from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoConfig
        from transformers.models.auto.configuration_auto import CONFIG_MAPPING

        with fetching(self.name):
            stated = cached_first(_stated_config, self.name, revision=self.revision)
            kind = stated.get("model_type")
            if kind not in CONFIG_MAPPING and not (self.trust_remote_code and "auto_map" in stated):
                advice = "It ships its own code: if you trust that, pass --trust_remote_code."
                advice = advice if "auto_map" in stated else "A newer transformers may know it."
                raise ModelError(f"{self.name} is not supported: transformers has no model of type {kind!r}. {advice}")
            config = self._loaded(AutoConfig)
        if kind in CONFIG_MAPPING and type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            raise ModelError(f"{self.name} is not supported: a {kind} model does not turn photos into text.")
        return config

    @cached_property
    def processor(self) -> Any:
        from transformers import AutoImageProcessor, AutoProcessor, AutoTokenizer

        with fetching(self.name):
            if self.config.model_type == "vision-encoder-decoder":  # these come with two halves and no processor
                return _Halves(self._loaded(AutoImageProcessor), self._loaded(AutoTokenizer))
            processor = self._loaded(AutoProcessor)
        if not (hasattr(processor, "image_processor") and hasattr(processor, "tokenizer")):
            raise ModelError(f"{self.name} is not supported: it lacks the files of a tokenizer or an image processor.")
        images = processor.image_processor
        if getattr(images, "do_image_splitting", False) and hasattr(images, "max_image_size"):
            # One view of the whole photo. Cut into tiles, it takes up to 17 times as long.
            images.do_image_splitting, images.size = False, type(images.size)(**images.max_image_size)
        processor.tokenizer.padding_side = "left"
        return processor

    @cached_property
    def tokens(self) -> Tokens:
        ends = self.network.generation_config.eos_token_id
        return Tokens(self.processor.tokenizer, ends if isinstance(ends, list) else [ends])

    @property
    def is_chat(self) -> bool:
        return bool(getattr(self.processor, "chat_template", None))

    @property
    def shares_prompt(self) -> bool:
        """Whether `decoder.py` can run its language model."""
        has_any_size = getattr(getattr(self.config, "vision_config", None), "model_type", None) == "pixtral"
        return self.config.model_type in FAMILIES and self.is_chat and not has_any_size

    @property
    def instruction(self) -> str:
        """What a chat model is asked."""
        return self.prompt or CHAT_PROMPT

    @property
    def needs_steering(self) -> bool:
        return self.is_chat and self.prompt is None and not self.has_learned_captions

    @cached_property
    def commit(self) -> str | None:
        return (
            self.revision if re.fullmatch("[0-9a-f]{40}", self.revision or "") else commit_of(self.name, self.revision)
        )

    @property
    def inference_dtype(self) -> torch.dtype:
        if self.precision is not None:
            return _DTYPES[self.precision]
        if self.device.type != "cuda":
            return torch.float32
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16

    def load(self) -> nn.Module:
        from transformers import AutoModelForImageTextToText

        with fetching(self.name):
            network = whole_network(
                AutoModelForImageTextToText, self.name, config=self.config, dtype=self.inference_dtype, **self._source
            )
            if self.adapter:
                add_adapter(network, self.adapter)
        return network

    def fingerprint(self) -> Spec:
        """The weights alone: the image tower does not see the prompt."""
        return {"name": fingerprint(self.name), "revision": self.commit}

    def fetch(self) -> None:
        self._prompt_text, self.tokens  # noqa: B018

    @torch.no_grad()
    def image_tokens(self, photos: Sequence[Image.Image]) -> list[Tensor]:
        """For each photo (its tokens, width): the image tower's vectors. Only where it `shares_prompt`."""
        step, vectors = _PHOTOS_AT_ONCE_ON_CPU if self.device.type == "cpu" else len(photos), list[Tensor]()
        gains_unfused = self.device.type == "cpu" and self.network.dtype == torch.bfloat16
        for start in range(0, len(photos), step):
            pictures = [[_not_a_sliver(photo)] for photo in photos[start : start + step]]
            inputs = self.processor.image_processor(images=pictures, return_tensors="pt")
            pixels = {name: value for name, value in inputs.to(self.device).items() if name.startswith("pixel_")}
            pixels["pixel_values"] = pixels["pixel_values"].to(self.network.dtype)
            with attention_for_any_shape(self.device), UnfusedAttention() if gains_unfused else nullcontext():
                vectors += self.network.get_image_features(**pixels, return_dict=True).pooler_output
        return vectors

    def prompts(self, images: Sequence[Tensor]) -> Tensor:
        """(photos, slots, width): the prompt's embeddings, with each photo's `image_tokens` in their places."""
        tokens = torch.tensor(self.prompt_tokens, device=images[0].device).expand(len(images), -1)
        embeddings = self.network.get_input_embeddings()(tokens)
        is_image = (tokens == self.network.config.image_token_id)[..., None]
        return embeddings.masked_scatter(is_image, torch.cat(list(images)).to(embeddings.dtype))

    def begin(self, photos: Sequence[Image.Image], hint: str = "") -> PromptRead:
        """`hint` goes before a chat model's instruction."""
        read = self._read_shared(photos) if self.shares_prompt and not hint else self._read_alone(photos, hint)
        if read.next_scores is not None and read.next_scores.isnan().any():
            advice = (
                "Try --precision bf16 or 32." if self.network.dtype == torch.float16 else "Its weights may be damaged."
            )
            raise ModelError(f"{self.name} gives scores that are not numbers. {advice}")
        return read

    def _read_shared(self, photos: Sequence[Image.Image]) -> SharedPromptStepper:
        dtype = str(self.network.dtype)
        kept = self.remembered(photos, lambda new: [{"tokens": own} for own in self.image_tokens(new)], dtype)
        return SharedPromptStepper.begin(self.network, self.prompts([own["tokens"].to(self.device) for own in kept]))

    def _read_alone(self, photos: Sequence[Image.Image], hint: str) -> DecoderStepper:
        pictures = [small_copy(_not_a_sliver(photo), _LONGEST_SIDE) for photo in photos]
        try:
            inputs = self._inputs(pictures, self._chat(hint) if hint and self.is_chat else self._prompt_text)
            return DecoderStepper.begin(self.network, inputs.to(self.device, self.network.dtype))
        except (TypeError, ValueError, AttributeError, KeyError) as error:
            raise ModelError(f"{self.name} is not supported: it cannot be run ({first_line(error)}).") from error

    @cached_property
    def around_instruction(self) -> tuple[int, list[int]]:
        """For another question to a model that `shares_prompt`: the slots that stay, and the tokens that follow it."""
        instruction, prompt = self._as_plain_text(self.instruction), self.prompt_tokens
        closing = (self._prompt_text or "").rpartition(instruction.strip())[2]
        encode = partial(self.processor.tokenizer.encode, add_special_tokens=False)
        after_image = len(prompt) - prompt[::-1].index(self.network.config.image_token_id)
        return max(after_image, len(prompt) - len(encode(instruction + closing))), encode(closing)

    @property
    def first_words(self) -> str:
        """The prompt, where the model takes it for the beginning of its caption."""
        return (self.prompt or "") if self.config.model_type in _CONTINUE_TEXT else ""

    def after_prompt(self, caption: str) -> str:
        """What the model would itself have to write of this caption."""
        words = self.first_words
        return caption[len(words) :].lstrip() if caption.lower().startswith(words.lower()) else caption

    @property
    def _source(self) -> dict[str, Any]:
        return {"revision": self.revision, "trust_remote_code": self.trust_remote_code}

    def _loaded(self, auto_class: Any) -> Any:
        return cached_first(auto_class.from_pretrained, self.name, **self._source)

    def _inputs(self, pictures: Sequence[Image.Image], text: str | None) -> Any:
        if text is None:
            return self.processor(images=pictures, return_tensors="pt")
        # A chat template writes the opening marker itself.
        has_start = self.is_chat and text.startswith(self.processor.tokenizer.bos_token or "\0")
        images, texts = [[picture] for picture in pictures] if self.is_chat else pictures, [text] * len(pictures)
        markers = {"add_special_tokens": False} if has_start else {}
        inputs = self.processor(images=images, text=texts, padding=True, return_tensors="pt", **markers)
        if self.config.model_type == "git":  # its closing marker would end the caption
            inputs.update({name: inputs[name][:, :-1] for name in ("input_ids", "attention_mask")})
            inputs.pop("token_type_ids", None)
        return inputs

    @cached_property
    def prompt_tokens(self) -> list[int]:
        """In the families that share a prompt, every photo has the same number of tokens."""
        return self._inputs([Image.new("RGB", (64, 64))], self._prompt_text)["input_ids"][0].tolist()

    @cached_property
    def _prompt_text(self) -> str | None:
        if not self.is_chat:
            if self.prompt and isinstance(self.processor, _Halves):
                raise InputError(f"{self.name} takes no prompt.")
            return self.prompt or _TASK_PROMPTS.get(self.config.model_type)
        return self._chat()

    def _chat(self, hint: str = "") -> str:
        """A thinking model's template may open a thought whatever it is told. That is closed at once."""
        content = [{"type": "image"}, {"type": "text", "text": self._as_plain_text(hint + self.instruction)}]
        may_think = {"enable_thinking": False} if "enable_thinking" in str(self.processor.chat_template) else {}
        text = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, **may_think
        )
        return f"{text}\n</think>\n\n" if text.rstrip().endswith("<think>") else text

    def _as_plain_text(self, text: str) -> str:
        """A space in each of the model's markers, such as `<image>`, keeps a user's words from being taken for one."""
        markers = [marker for marker in self.processor.tokenizer.get_added_vocab() if marker.strip() and marker in text]
        pattern = "|".join(map(re.escape, markers))
        return re.sub(pattern, lambda found: f"{found[0][0]} {found[0][1:]}", text) if markers else text


class _Halves:
    def __init__(self, image_processor: Any, tokenizer: Any) -> None:
        self.image_processor, self.tokenizer = image_processor, tokenizer

    def __call__(self, **inputs: Any) -> Any:
        return self.image_processor(**inputs)


def _stated_config(name: str, **arguments: Any) -> dict[str, Any]:
    from transformers import PreTrainedConfig

    if not (stated := PreTrainedConfig.get_config_dict(name, **arguments)[0]):
        raise ModelError(f"{name} has no config.json, so it is no model of transformers.")
    return stated


def _not_a_sliver(photo: Image.Image) -> Image.Image:
    """Processors refuse a sliver, and take a side of one or three pixels for the colours."""
    return stretched(photo, max(max(photo.size) // _MOST_OBLONG, 32))
