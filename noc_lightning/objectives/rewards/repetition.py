"""r_rep."""

from scipy.optimize import linear_sum_assignment
from torch import Tensor

from noc_lightning.objectives.part import Needs, Resources
from noc_lightning.objectives.rewards.base import Reward, Rollouts
from noc_lightning.text.vocabulary import split_words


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

    def needs(self) -> Needs:
        return Needs(self.photos, word_vectors=True)

    def setup(self, resources: Resources) -> None:
        self._vectors = resources.word_vectors

    def __call__(self, rollouts: Rollouts) -> list[float]:
        sentences = ([word for word in split_words(caption) if word in self._vectors] for caption in rollouts.captions)
        return [repetition_reward(self._vectors.of(words)) for words in sentences]
