"""The trained stages of the cascade as one network, and its step function for search."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from noc_lightning.crn.captioner import PrimaryCaptioner, State
from noc_lightning.crn.perplexity import PerplexityPredictor
from noc_lightning.crn.scene import SceneReader
from noc_lightning.crn.visual_matching import VisualMatcher


class Seen(NamedTuple):
    """What the captioner keeps of each photo. The last three are None unless it sees the detections."""

    hidden: Tensor
    cell: Tensor
    summary: Tensor | None = None
    objects: Tensor | None = None
    present: Tensor | None = None

    def take(self, photos: Tensor) -> "Seen":
        return Seen(*(part if part is None else part.index_select(0, photos) for part in self))  # type: ignore[arg-type]


class CascadeNetwork(nn.Module):
    """The LRCN baseline has the captioner alone."""

    def __init__(
        self,
        captioner: PrimaryCaptioner,
        perplexity: PerplexityPredictor | None,
        matcher: VisualMatcher | None,
        scene: SceneReader | None,
    ) -> None:
        super().__init__()
        self.captioner, self.perplexity, self.matcher, self.scene = captioner, perplexity, matcher, scene

    def read(self, words: Tensor, labels: Tensor, seen: Seen) -> Tensor:
        """Whole captions (captions, steps), each with its own row of `seen` -> (captions, steps, hidden)."""
        hidden, _ = self.captioner(words, labels, (seen.hidden, seen.cell), seen.summary)
        return self.look(hidden, seen)

    def look(self, hidden: Tensor, seen: Seen) -> Tensor:
        if self.scene is None or seen.objects is None or seen.present is None:
            return hidden
        return self.scene.attend(hidden, seen.objects, seen.present)


@dataclass
class LstmStepper:
    """The label that is fed back is the predictor's own: n_t = [m_t > threshold].

    Attributes:
        state: h and c, each (photos, hypotheses, hidden).
        labels: (photos, hypotheses).
    """

    network: CascadeNetwork
    seen: Seen
    threshold: float
    state: State
    labels: Tensor

    @classmethod
    def begin(cls, network: CascadeNetwork, seen: Seen, threshold: float) -> Self:
        labels = torch.zeros(len(seen.hidden), 1, dtype=torch.long, device=seen.hidden.device)
        return cls(network, seen, threshold, (seen.hidden[:, None], seen.cell[:, None]), labels)

    def advance(self, tokens: Tensor) -> Tensor:
        """(photos, hypotheses) -> h_t, (photos, hypotheses, hidden)."""
        summary = None if self.seen.summary is None else self.seen.summary.repeat_interleave(tokens.shape[1], dim=0)
        state = (self.state[0].flatten(0, 1), self.state[1].flatten(0, 1))
        _, (last, cell) = self.network.captioner(tokens.reshape(-1, 1), self.labels.reshape(-1, 1), state, summary)
        self.state = (last.unflatten(0, tokens.shape), cell.unflatten(0, tokens.shape))
        hidden = self.network.look(self.state[0], self.seen)
        if self.network.perplexity is not None:
            self.labels = (self.network.perplexity(hidden) > self.threshold).long()
        return hidden

    def __call__(self, tokens: Tensor) -> Tensor:
        return self.network.captioner.logits(self.advance(tokens)).log_softmax(dim=2)

    def follow(self, parents: Tensor) -> None:
        rows = torch.arange(len(parents), device=parents.device)[:, None]
        self.state, self.labels = (
            (self.state[0][rows, parents], self.state[1][rows, parents]),
            self.labels[rows, parents],
        )

    def select(self, photos: Tensor) -> Self:
        state = (self.state[0][photos], self.state[1][photos])
        return replace(self, seen=self.seen.take(photos), state=state, labels=self.labels[photos])
