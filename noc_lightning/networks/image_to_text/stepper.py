"""Any model that can `generate`, as a step function for our searches.

Families differ in how a photo reaches their decoder, and each one's `generate` knows its own way. So `generate` is left
to set the decoder up, and hands it over where its own loop would begin (transformers' `custom_generate`).
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import torch
from torch import Tensor

from noc_lightning.networks.devices import attention_for_any_shape


class _HandOver(Exception):
    """Leaves `generate` before a family's own last steps, which expect finished captions."""


@dataclass
class DecoderStepper:
    """Hypotheses are the decoder's rows, photo after photo. It begins with the prompt read, so any start token will do.

    Attributes:
        decoder: The part of the model that writes.
        tokens: (rows, tokens so far), with the prompt.
        state: The decoder's other inputs: its key/value cache, masks, and what it attends to.
        next_scores: (rows, vocabulary), until the first call takes them.
    """

    decoder: Any
    tokens: Tensor
    state: dict[str, Any]
    hypotheses: int = 1
    next_scores: Tensor | None = None
    vocabulary: int = 0

    @classmethod
    def begin(cls, model: Any, inputs: Mapping[str, Any]) -> Self:
        """Encode the photos and read the prompt, once for all later searches."""

        def hand_over(decoder: Any, tokens: Tensor, generation_config: Any, **state: Any) -> NoReturn:
            del state["logits_processor"], state["stopping_criteria"]
            step = cls(decoder, tokens, state)
            with attention_for_any_shape(tokens.device):
                step.next_scores = step._keep(decoder._prefill(tokens, generation_config, state))
            step.vocabulary = step.next_scores.shape[1]
            if (marker := generation_config.forced_bos_token_id) is not None:  # as BART's decoder must begin
                step.next_scores = None
                step.next_scores = step(tokens.new_full((len(tokens), 1), marker))[:, 0]
            raise _HandOver(step)

        plain = {"num_beams": 1, "do_sample": False, "use_cache": True, "cache_implementation": None}
        try:
            model.generate(**inputs, **plain, max_new_tokens=1, custom_generate=hand_over)
        except _HandOver as handed:
            return handed.args[0]
        raise TypeError(f"{type(model).__name__} has a `generate` that cannot be steered")

    def __call__(self, tokens: Tensor) -> Tensor:
        scores, self.next_scores = self.next_scores, None
        if scores is None:
            self.tokens = torch.cat([self.tokens, tokens.reshape(-1, 1)], dim=1)
            inputs = self.decoder.prepare_inputs_for_generation(self.tokens, next_sequence_length=1, **self.state)
            with attention_for_any_shape(tokens.device):
                scores = self._keep(self.decoder(**inputs, return_dict=True))
        return scores.unflatten(0, tokens.shape)

    def follow(self, parents: Tensor) -> None:
        first_rows = self.hypotheses * torch.arange(len(parents), device=parents.device)
        self._take((first_rows[:, None] + parents).flatten())
        self.hypotheses = parents.shape[1]

    def select(self, photos: Tensor) -> Self:
        """A copy, so that this stepper can serve another search."""
        chosen = replace(self, state=self.state | {"cache": copy.deepcopy(self.state["cache"])})
        places = torch.arange(self.hypotheses, device=photos.device)
        chosen._take((self.hypotheses * photos[:, None] + places).flatten())
        return chosen

    def _keep(self, outputs: Any) -> Tensor:
        """Note a pass in the state, and return its log-probabilities of the next token: (rows, vocabulary)."""
        is_encoder_decoder = self.decoder.config.is_encoder_decoder
        state = self.decoder._update_model_kwargs_for_generation(outputs, self.state, is_encoder_decoder)
        # The photo is in the cache by now. Its inputs may have any number of rows for each photo.
        self.state = {name: value for name, value in state.items() if not _is_photo_input(name)}
        return outputs.logits[:, -1].float().log_softmax(dim=1)

    def _take(self, rows: Tensor) -> None:
        self.state["cache"].reorder_cache(rows)
        self.state = {name: _rows_of(name, value, rows, len(self.tokens)) for name, value in self.state.items()}
        self.tokens = self.tokens[rows]
        if self.next_scores is not None:
            self.next_scores = self.next_scores[rows]


def _is_photo_input(name: str) -> bool:
    return name.startswith(("pixel_", "mm_encoder_"))


def _rows_of(name: str, value: Any, rows: Tensor, count: int) -> Any:
    if name == "encoder_outputs":
        return type(value)(**{key: _rows_of(key, item, rows, count) for key, item in value.items()})
    if not isinstance(value, Tensor) or value.ndim == 0:
        return value
    axis = 1 if name == "position_ids" and value.ndim == 3 else 0  # a position may have several coordinates
    return value.index_select(axis, rows) if value.shape[axis] == count else value
