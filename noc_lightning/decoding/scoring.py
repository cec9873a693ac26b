"""The likelihood of given captions, from any stepper."""

from collections.abc import Sequence

import torch

from noc_lightning.decoding.stepper import Alphabet, Stepper


@torch.no_grad()
def token_scores(step: Stepper, alphabet: Alphabet, captions: Sequence[Sequence[int]]) -> list[list[float]]:
    """log p(token | photo, the tokens before it), with the end token last. The stepper has a photo for each caption."""
    length = 1 + max(map(len, captions))
    rows = [[alphabet.start, *caption, *[alphabet.end] * (length - len(caption))] for caption in captions]
    tokens = torch.tensor(rows, device=alphabet.banned.device)
    columns = [step(tokens[:, at, None])[:, 0].gather(1, tokens[:, at + 1, None]) for at in range(length)]
    table = torch.cat(columns, dim=1).tolist()
    return [scores[: len(caption) + 1] for caption, scores in zip(captions, table, strict=True)]
