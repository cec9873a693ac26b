"""Stage II: the perplexity predictor."""

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits


class PerplexityPredictor(nn.Module):
    """m_t = sigmoid(W h_t + b): how likely the word written from h_t stands in for an object."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(hidden_size, 1)

    def forward(self, hidden: Tensor) -> Tensor:
        """(..., hidden) -> m, (...)."""
        return self.linear(hidden)[..., 0].float().sigmoid()

    def loss(self, hidden: Tensor, novel: Tensor) -> Tensor:
        """The mean of -n_t log m_t - (1 - n_t) log(1 - m_t), for (words, hidden) and (words,)."""
        return binary_cross_entropy_with_logits(self.linear(hidden)[..., 0].float(), novel.float())
