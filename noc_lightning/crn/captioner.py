"""Stage I: the primary captioner."""

import torch
from torch import Tensor, nn

State = tuple[Tensor, Tensor]


class PrimaryCaptioner(nn.Module):
    """h_t = LSTM([E w_{t-1}; E_n n_{t-1}], h_{t-1}) and p_t = softmax(W h_t), with h_0 and c_0 from the image."""

    def __init__(
        self, words: int, image_width: int, embedding_size: int, label_size: int, hidden_size: int, dropout: float
    ) -> None:
        super().__init__()
        self.word_embedding = nn.Embedding(words, embedding_size)
        self.label_embedding = nn.Embedding(2, label_size) if label_size else None
        self.to_hidden, self.to_cell = nn.Linear(image_width, hidden_size), nn.Linear(image_width, hidden_size)
        self.lstm = nn.LSTM(embedding_size + label_size, hidden_size, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(hidden_size, words)

    def first_state(self, image: Tensor) -> State:
        """(photos, image width) -> h_0 and c_0, each (photos, hidden)."""
        image = self.dropout(image)
        return self.to_hidden(image).float(), self.to_cell(image).float()

    def forward(self, words: Tensor, labels: Tensor, state: State, scene: Tensor | None = None) -> tuple[Tensor, State]:
        """Words and novel labels (captions, steps) -> hidden states (captions, steps, hidden), and the last state.

        `scene`, (captions, embedding), is added to every word.
        """
        inputs = self.word_embedding(words)
        if scene is not None:
            inputs = inputs + scene[:, None]
        if self.label_embedding is not None:
            inputs = torch.cat([inputs, self.label_embedding(labels)], dim=2)
        # Few CPUs have half-precision LSTM kernels, and torch raises where they are missing.
        with torch.autocast("cpu", enabled=False):
            first = state[0][None].contiguous(), state[1][None].contiguous()
            hidden, (last, cell) = self.lstm(self.dropout(inputs), first)
        return hidden, (last[0].float(), cell[0].float())

    def logits(self, hidden: Tensor) -> Tensor:
        return self.output(self.dropout(hidden)).float()
