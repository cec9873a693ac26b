"""The trained stages of the cascade as one network, and its step function for search."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from noc_lightning.crn.captioner import PrimaryCaptioner, State
from noc_lightning.crn.perplexity import PerplexityPredictor
from noc_lightning.crn.scene import SceneReader
from noc_lightning.crn.visual_matching import VisualMatcher


class PhotoEncoding(NamedTuple):
    """What the captioner keeps of each photo. The last three are None unless it sees the detections."""

    hidden: Tensor
    cell: Tensor
    summary: Tensor | None = None
    objects: Tensor | None = None
    present: Tensor | None = None

    def take(self, photos: Tensor) -> "PhotoEncoding":
        return PhotoEncoding(*(part if part is None else part.index_select(0, photos) for part in self))  # type: ignore[arg-type]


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

    def read(self, words: Tensor, labels: Tensor, encoding: PhotoEncoding) -> Tensor:
        """Whole captions (captions, steps), each with its own row of `encoding` -> (captions, steps, hidden)."""
        hidden, _ = self.captioner(words, labels, (encoding.hidden, encoding.cell), encoding.summary)
        return self.look(hidden, encoding)

    def look(self, hidden: Tensor, encoding: PhotoEncoding) -> Tensor:
        if self.scene is None or encoding.objects is None or encoding.present is None:
            return hidden
        return self.scene.attend(hidden, encoding.objects, encoding.present)


@dataclass
class LstmStepper:
    """The label that is fed back is the predictor's own: n_t = [m_t > threshold].

    Attributes:
        state: h and c, each (photos, hypotheses, hidden).
        labels: (photos, hypotheses).
    """

    network: CascadeNetwork
    encoding: PhotoEncoding
    threshold: float
    state: State
    labels: Tensor

    @classmethod
    def begin(cls, network: CascadeNetwork, encoding: PhotoEncoding, threshold: float) -> Self:
        labels = torch.zeros(len(encoding.hidden), 1, dtype=torch.long, device=encoding.hidden.device)
        return cls(network, encoding, threshold, (encoding.hidden[:, None], encoding.cell[:, None]), labels)

    def advance(self, tokens: Tensor) -> Tensor:
        """(photos, hypotheses) -> h_t, (photos, hypotheses, hidden)."""
        summary = (
            None if self.encoding.summary is None else self.encoding.summary.repeat_interleave(tokens.shape[1], dim=0)
        )
        state = (self.state[0].flatten(0, 1), self.state[1].flatten(0, 1))
        _, (last, cell) = self.network.captioner(tokens.reshape(-1, 1), self.labels.reshape(-1, 1), state, summary)
        self.state = (last.unflatten(0, tokens.shape), cell.unflatten(0, tokens.shape))
        hidden = self.network.look(self.state[0], self.encoding)
        if self.network.perplexity is not None:
            self.labels = (self.network.perplexity(hidden) > self.threshold).long()
        return hidden

    def __call__(self, tokens: Tensor) -> Tensor:
        return self.network.captioner.logits(self.advance(tokens)).log_softmax(dim=2)

    def follow(self, parents: Tensor) -> None:
        rows = torch.arange(len(parents), device=parents.device)[:, None]
        self.state = self.state[0][rows, parents], self.state[1][rows, parents]
        self.labels = self.labels[rows, parents]

    def select(self, photos: Tensor) -> Self:
        state = (self.state[0][photos], self.state[1][photos])
        return replace(self, encoding=self.encoding.take(photos), state=state, labels=self.labels[photos])
