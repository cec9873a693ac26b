"""Greedy decoding and sampling."""

from functools import partial

import torch
from torch import Tensor

from noc_lightning.decoding.stepper import CHECK_EVERY, Alphabet, Hypothesis, Stepper


def greedy(step: Stepper, photos: int, alphabet: Alphabet, max_length: int) -> list[Hypothesis]:
    """The likeliest token at each step."""
    return [captions[0] for captions in sample(step, photos, alphabet, max_length, samples=0, with_greedy=True)]


@torch.no_grad()
def sample(
    step: Stepper, photos: int, alphabet: Alphabet, max_length: int, samples: int, with_greedy: bool = False
) -> list[list[Hypothesis]]:
    """For each photo `samples` captions drawn from the model, after its greedy caption if that is asked for.

    A caption of `max_length` tokens was cut there; a shorter one ended by itself.
    """
    device, width = alphabet.banned.device, samples + with_greedy
    written = torch.full((photos, width, max_length), alphabet.end, device=device)
    written_scores = torch.zeros(photos, width, max_length, device=device)
    active = torch.arange(photos, device=device)
    ended = torch.zeros(photos, width, dtype=torch.bool, device=device)
    tokens = torch.full((photos, 1), alphabet.start, device=device)
    for position in range(max_length):
        scores = step(tokens).masked_fill_(alphabet.banned, -torch.inf)
        if position == 0:
            step.follow(tokens.new_zeros(photos, width))
            scores = scores.expand(-1, width, -1)
        chosen = [scores[:, : int(with_greedy)].argmax(dim=2), _draw(scores[:, int(with_greedy) :])]
        tokens = torch.cat(chosen, dim=1).masked_fill_(ended, alphabet.end)
        written[active, :, position] = tokens
        written_scores[active, :, position] = scores.gather(2, tokens[..., None])[..., 0].float()
        ended |= tokens == alphabet.end
        if position % CHECK_EVERY == CHECK_EVERY - 1:
            going = (~ended.all(dim=1)).nonzero()[:, 0]
            if not len(going):
                break
            if len(going) < len(active):
                step, active, ended, tokens = step.select(going), active[going], ended[going], tokens[going]
    hypothesis = partial(Hypothesis.until_end, end=alphabet.end)
    return [list(map(hypothesis, *photo)) for photo in zip(written.tolist(), written_scores.tolist(), strict=True)]


def _draw(log_probabilities: Tensor) -> Tensor:
    """One token a row, by inverting the cumulative distribution: one random number a row, not one a token."""
    cumulative = log_probabilities.softmax(dim=-1).cumsum(dim=-1)
    total = cumulative[..., -1:]
    point = (1 - torch.rand_like(total)) * total  # in (0, total], so never on a token of probability 0
    return torch.searchsorted(cumulative, point)[..., 0].clamp_(max=cumulative.shape[-1] - 1)
