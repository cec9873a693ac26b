"""Stage 2: self-paraphrasing by the self-critical policy gradient (Rennie et al., 2017)."""

from typing import TYPE_CHECKING, Any, Literal

import torch
from torch import Tensor

from noc_lightning.data.module import CaptionDataModule
from noc_lightning.errors import InputError
from noc_lightning.p2c.rewards.base import Rollouts
from noc_lightning.p2c.step import Loss, Step

if TYPE_CHECKING:
    from noc_lightning.p2c.module import P2CModule


def advantages(rewards: Tensor, baseline: str) -> Tensor:
    """(photos, captions) -> (photos, samples): r(sample) - r(greedy), which is first, or - the others' mean."""
    if baseline == "greedy":
        return rewards[:, 1:] - rewards[:, :1]
    return rewards - (rewards.sum(dim=1, keepdim=True) - rewards) / (rewards.shape[1] - 1)


class SelfCritical(Loss):
    """The mean over samples of -(r(sample) - baseline) log p(sample), where r adds up the module's rewards.

    Captions are sampled without a graph, and scored afterwards in one pass.

    Args:
        samples: For each photo: 1 in the paper, 5 in its authors' code.
        per_token: Average log p over a caption's tokens (the authors' code) instead of summing it.
        baseline: The `greedy` caption's reward (the paper), or the `mean` of the photo's other samples.
    """

    def __init__(
        self, samples: int = 1, per_token: bool = False, baseline: Literal["greedy", "mean"] = "greedy", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if samples < 1 + (baseline == "mean"):
            raise InputError("self_critical.samples must be 1 or more, and 2 or more with the mean as baseline.")
        self.samples, self.per_token, self.baseline = samples, per_token, baseline

    def prepare(self, module: "P2CModule", data: CaptionDataModule) -> None:
        if not module.active_rewards:
            raise InputError(
                "model.self_critical needs a reward: cider_reward, association_reward, "
                "repetition_reward or extra_rewards."
            )
        for reward in module.active_rewards.values():
            reward.prepare(module, data)

    def __call__(self, step: Step) -> Tensor | None:
        pieces, limit = step.writer.pieces, step.module.max_length
        drawn = step.sample(self.samples, with_greedy=self.baseline == "greedy")
        everything = [(photo, caption) for photo, own in enumerate(drawn) for caption in own]
        rollouts = Rollouts(
            step.batch,
            photos=[photo for photo, _ in everything],
            captions=[pieces.decode(caption) for _, caption in everything],
            ended=[len(caption) < limit for _, caption in everything],
        )
        gains = advantages(self._rewards(step, rollouts).view(len(step), -1), self.baseline).flatten().tolist()
        sampled = [
            (photo, [*caption, pieces.end][:limit])
            for photo, own in enumerate(drawn)
            for caption in own[-self.samples :]
        ]
        useful = [(photo, caption, gain) for (photo, caption), gain in zip(sampled, gains, strict=True) if gain != 0]
        if not useful:
            return None
        predictions = step.predict([photo for photo, _, _ in useful], [caption for _, caption, _ in useful])
        weights = [gain / (len(caption) if self.per_token else 1) for _, caption, gain in useful]
        return -(
            predictions.log_probabilities.new_tensor(weights)[predictions.captions] * predictions.of_targets
        ).sum() / len(sampled)

    @torch.no_grad()
    def _rewards(self, step: Step, rollouts: Rollouts) -> Tensor:
        """(captions,), on the host and in single precision."""
        total = torch.zeros(len(rollouts.captions))
        for name, reward in step.module.active_rewards.items():
            rows = [row for row, photo in enumerate(rollouts.photos) if reward.applies_to(step.batch.records[photo])]
            if rows:
                with torch.autocast(step.batch.image.device.type, enabled=False):
                    values = torch.as_tensor(reward(rollouts.take(rows))).float().cpu()
                step.log(name, values.mean())
                total[rows] += reward.weight * (values if reward.cap is None else values.clamp(max=reward.cap))
        step.log("reward", total.mean())
        return total
