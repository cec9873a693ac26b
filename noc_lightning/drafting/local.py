"""Which local model drafts, and how, for a user's settings."""

import os

from noc_lightning.core import DEFAULT_ADAPTER, DEFAULT_MODEL, InputError
from noc_lightning.decoding.search import Search
from noc_lightning.drafting.pretrained import PretrainedDrafter
from noc_lightning.drafting.settings import DRAFTING
from noc_lightning.drafting.styles import INSTRUCTIONS, Style
from noc_lightning.drafting.whole_answers import WholeAnswers
from noc_lightning.files.text import PathLike
from noc_lightning.networks.devices import Device, Precision, precision_for, usable_device
from noc_lightning.networks.image_to_text.model import PretrainedModel


def pretrained_drafter(
    name: PathLike | None = None,
    prompt: str | None = None,
    style: Style = "sentence",
    device: Device | None = None,
    beam_size: int | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
    precision: Precision | None = None,
) -> PretrainedDrafter:
    """Its weights are not loaded yet. `Captioner.from_pretrained` documents the arguments."""
    if beam_size is not None and beam_size < 1:
        raise InputError("beam_size must be 1 or more.")
    model = PretrainedModel(DEFAULT_MODEL if name is None else os.fspath(name), prompt, revision, trust_remote_code)
    model.to(usable_device(device))
    model.precision = precision_for(model.name, model.device, precision)
    if style == "long" and not prompt:
        if not model.is_chat:
            raise InputError(
                f"{model.name} takes no instructions. For a long description, give its own task as the prompt."
            )
        model.prompt = INSTRUCTIONS[style]
    if model.prompt and not model.first_words:
        return WholeAnswers(model, Search(DRAFTING.most_tokens_of_answer, beam_size or 1))
    if name is None and revision is None:
        model.adapter, model.has_learned_captions = DEFAULT_ADAPTER, True
        beam_size = beam_size or DRAFTING.beam_size
    return PretrainedDrafter(model, Search(DRAFTING.most_tokens, beam_size or 1))
