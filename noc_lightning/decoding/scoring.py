"""The likelihood of given captions, from any stepper."""

from collections.abc import Sequence

import torch

from noc_lightning.decoding.stepper import Alphabet, Stepper


@torch.no_grad()
def token_scores(
    step: Stepper, alphabet: Alphabet, captions: Sequence[Sequence[Sequence[int]]]
) -> list[list[list[float]]]:
    """log p(token | photo, the tokens before it) for each photo's captions, with the end token last.

    A photo's captions are its hypotheses, so the photo is read once for all of them.
    """
    photos, width = len(captions), max(map(len, captions))
    length = 1 + max(max(map(len, written), default=0) for written in captions)
    targets = torch.full((photos, width, length), alphabet.end)
    for photo, written in enumerate(captions):
        for number, caption in enumerate(written):
            targets[photo, number, : len(caption)] = torch.tensor(caption, dtype=torch.long)
    targets = targets.to(alphabet.banned.device)

    first = step(targets.new_full((photos, 1), alphabet.start)).expand(-1, width, -1)
    step.follow(targets.new_zeros(photos, width))
    columns = [first.gather(2, targets[..., :1])]
    for position in range(1, length):
        columns.append(step(targets[..., position - 1]).gather(2, targets[..., position, None]))
    table = torch.cat(columns, dim=2).tolist()
    return [
        [scores[: len(caption) + 1] for caption, scores in zip(written, rows, strict=False)]
        for written, rows in zip(captions, table, strict=True)
    ]
