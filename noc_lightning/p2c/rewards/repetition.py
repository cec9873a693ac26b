"""r_rep."""

from typing import TYPE_CHECKING

from scipy.optimize import linear_sum_assignment
from torch import Tensor

from noc_lightning.data.module import CaptionDataModule
from noc_lightning.p2c.rewards.base import Reward, Rollouts
from noc_lightning.text.vocabulary import split_words

if TYPE_CHECKING:
    from noc_lightning.p2c.module import P2CModule


def repetition_reward(vectors: Tensor) -> float:
    """1 - max_a mean_i cos(v_i, v_a(i)), over one-to-one assignments a with a(i) != i. `vectors` is (words, width).

    A caption of under two words has no assignment, and earns nothing.
    """
    if len(vectors) < 2:
        return 0.0
    cosines = (vectors @ vectors.T).fill_diagonal_(-1e4).numpy()
    return 1 - float(cosines[linear_sum_assignment(cosines, maximize=True)].mean())


class RepetitionReward(Reward):
    """Higher where a caption's words are less alike. Words without a vector are left out."""

    usual_photos = "uncaptioned"

    def prepare(self, module: "P2CModule", data: CaptionDataModule) -> None:
        self._vectors = module.load_vectors(data)

    def __call__(self, rollouts: Rollouts) -> list[float]:
        sentences = ([word for word in split_words(caption) if word in self._vectors] for caption in rollouts.captions)
        return [repetition_reward(self._vectors.of(words)) for words in sentences]
