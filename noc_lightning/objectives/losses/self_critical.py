"""Stage 3: self-paraphrasing by the self-critical policy gradient (Rennie et al., 2017)."""

from collections.abc import Mapping
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn

from noc_lightning.core import InputError
from noc_lightning.objectives.loss_input import LossInput
from noc_lightning.objectives.losses.base import Loss
from noc_lightning.objectives.part import Needs, Resources
from noc_lightning.objectives.reference import divergences, trained_weights, with_weights
from noc_lightning.objectives.rewards.base import Rollouts
from noc_lightning.objectives.writer import Predictions


def advantages(rewards: Tensor, baseline: str) -> Tensor:
    """(photos, captions) -> (photos, samples): r(sample) - r(greedy), which is first, or - the others' mean."""
    if baseline == "greedy":
        return rewards[:, 1:] - rewards[:, :1]
    return rewards - (rewards.sum(dim=1, keepdim=True) - rewards) / (rewards.shape[1] - 1)


class SelfCritical(Loss):
    """The mean over samples of -(r(sample) - baseline) log p(sample), where r adds up the rewards.

    Captions are sampled without a graph or dropout, and scored afterwards in one pass, with both.

    Args:
        samples: For each photo: 1 in the paper, 5 in its authors' code.
        per_token: Average log p over a caption's tokens (the authors' code) instead of summing it.
        baseline: The `greedy` caption's reward (the paper), or the `mean` of the photo's other samples.
        kl_weight: Beyond the paper: adds this times KL(p || p_ref), at the tokens of the scored samples and summed or
            averaged as log p is. p_ref is the captioner as it was when this loss began, and the checkpoint keeps it.
    """

    def __init__(
        self,
        samples: int = 1,
        per_token: bool = False,
        baseline: Literal["greedy", "mean"] = "greedy",
        kl_weight: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if samples < 1 + (baseline == "mean"):
            raise InputError("self_critical.samples must be 1 or more, and 2 or more with the mean as baseline.")
        self.samples, self.per_token, self.baseline = samples, per_token, baseline
        self.kl_weight = kl_weight
        self._reference: dict[str, Tensor] | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"reference": self._reference}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._reference = state.get("reference")

    def needs(self) -> Needs:
        return Needs(rewards=True)

    def setup(self, resources: Resources) -> None:
        if not resources.rewards:
            raise InputError(
                "model.self_critical needs a reward: cider_reward, association_reward, "
                "repetition_reward or extra_rewards."
            )
        self._rewards = resources.rewards

    def __call__(self, step: LossInput) -> Tensor | None:
        pieces, limit = step.writer.pieces, step.module.max_length

        if self.kl_weight and self._reference is None:  # before any rank has learned from a reward
            self._reference = trained_weights(cast(nn.Module, step.writer))

        # 1. Write captions, and reward them.
        drawn = step.sample(self.samples, with_greedy=self.baseline == "greedy")
        rollouts = Rollouts(step.batch, [], [], [])
        for photo, captions in enumerate(drawn):
            rollouts.photos.extend([photo] * len(captions))
            rollouts.captions.extend(map(pieces.decode, captions))
            rollouts.ended.extend(len(caption) < limit for caption in captions)
        gains = advantages(self._reward(step, rollouts).view(len(step), -1), self.baseline).tolist()

        # 2. Score the samples that did better or worse than their baseline.
        photos, samples, weights = [], [], []
        for photo, captions in enumerate(drawn):
            for caption, gain in zip(captions[-self.samples :], gains[photo], strict=True):
                if gain != 0:
                    photos.append(photo)
                    samples.append([*caption, pieces.end][:limit])
                    weights.append((gain, 1 / len(samples[-1]) if self.per_token else 1))
        if not samples:
            return None
        predictions = step.predict(photos, samples)
        token_gains, token_weights = predictions.log_probabilities.new_tensor(weights)[predictions.captions].T
        by_token = -token_gains * predictions.of_targets

        # 3. Keep near the reference.
        if self.kl_weight:
            distances = divergences(predictions, self._predict_as_reference(step, photos, samples))
            step.log("kl", distances.detach().mean())
            by_token = by_token + self.kl_weight * distances
        return (token_weights * by_token).sum() / (len(step) * self.samples)

    def _predict_as_reference(self, step: LossInput, photos: list[int], samples: list[list[int]]) -> Predictions:
        with with_weights(cast(nn.Module, step.writer), self._reference or {}):
            return LossInput(step.module, step.batch).predict(photos, samples)

    @torch.no_grad()
    def _reward(self, step: LossInput, rollouts: Rollouts) -> Tensor:
        """(captions,), on the host and in single precision."""
        total = torch.zeros(len(rollouts.captions))
        for name, reward in self._rewards.items():
            rows = [row for row, photo in enumerate(rollouts.photos) if reward.applies_to(step.batch.records[photo])]
            if rows:
                with torch.autocast(step.batch.device.type, enabled=False):
                    values = torch.as_tensor(reward(rollouts.take(rows))).float().cpu()
                step.log(name, values.mean())
                total[rows] += reward.weight * (values if reward.cap is None else values.clamp(max=reward.cap))
        step.log("reward", total.mean())
        return total
