"""Beyond the paper: a captioner that sees the detections."""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from noc_lightning.photos.detections import Detections
from noc_lightning.text.vectors import WordVectors

_FACTS = 4
_NAME_NORM = 5.0


def describe(detections: Sequence[Detections], vectors: WordVectors) -> tuple[Tensor, Tensor]:
    """For each detected class its name's vector, best score, largest box's side, number of boxes and weight.

    Returns (photos, classes, vector width + 4) and which of those are no padding.
    """
    classes = [list(dict.fromkeys(found.names)) for found in detections]
    facts = []
    for found, names in zip(detections, classes, strict=True):
        sides = found.areas**0.5
        for name in names:
            rows = [row for row, other in enumerate(found.names) if other == name]
            scores = found.scores[rows]
            boxes, weight = min((scores > 0.8).sum(), 4) / 4, (scores**4 * sides[rows] ** 0.5).max()
            facts.append([scores.max(), sides[rows].max(), boxes, weight])
    present = torch.arange(max([1, *map(len, classes)])) < torch.tensor([len(names) for names in classes])[:, None]
    described = torch.zeros(*present.shape, vectors.width + _FACTS)
    names_vectors = vectors.of(chain.from_iterable(classes)) * _NAME_NORM
    described[present] = torch.cat([names_vectors, torch.tensor(facts, dtype=torch.float32).reshape(-1, _FACTS)], dim=1)
    return described, present


class SceneReader(nn.Module):
    """Shows the captioner the detected names as word vectors, so a novel one acts like its nearest known ones."""

    def __init__(
        self, vector_width: int, image_width: int, embedding_size: int, hidden_size: int, dropout: float
    ) -> None:
        super().__init__()
        self.name, self.facts = nn.Linear(vector_width, hidden_size), nn.Linear(_FACTS, hidden_size)
        self.summary, self.image = nn.Linear(vector_width, embedding_size), nn.Linear(image_width, embedding_size)
        self.query = nn.Linear(hidden_size, hidden_size)
        self.nothing = nn.Parameter(torch.zeros(1, 1, hidden_size))
        self.dropout = nn.Dropout(dropout)

    def forward(self, described: Tensor, present: Tensor, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A summary for the LSTM's input (photos, embedding), and objects to attend to with their mask."""
        names, facts = self.dropout(described[..., :-_FACTS]), described[..., -_FACTS:]
        weights = facts[..., -1:]
        summary = self.summary((names * weights).sum(dim=1)) + self.image(self.dropout(image))
        summary = summary.tanh()  # bounded, or it drowns the words
        objects = self.name(names) * weights + self.facts(facts)
        objects = torch.cat([self.nothing.expand(len(objects), -1, -1), objects.float()], dim=1)
        return summary.float(), objects, torch.cat([torch.ones_like(present[:, :1]), present], dim=1)

    def attend(self, hidden: Tensor, objects: Tensor, present: Tensor) -> Tensor:
        """h_t plus the objects that it looks at: (captions, steps, hidden)."""
        return hidden + scaled_dot_product_attention(self.query(hidden), objects, objects, present[:, None])
