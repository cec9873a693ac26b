"""A set of losses, rewards and an association model: handing each what it needs, and adding up the losses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from torch import Tensor

from noc_lightning.core import InputError, warn
from noc_lightning.data.features import PhotoNeeds
from noc_lightning.data.records import TRAINING, Split
from noc_lightning.networks.image_text import ImageTextModel
from noc_lightning.objectives.association.base import Association
from noc_lightning.objectives.loss_input import LossInput
from noc_lightning.objectives.losses.base import Loss
from noc_lightning.objectives.losses.cross_entropy import CrossEntropy
from noc_lightning.objectives.part import Objective, Resources, TrainingData
from noc_lightning.objectives.rewards.base import Reward
from noc_lightning.text.vectors import WordVectors

Weighted = TypeVar("Weighted", Loss, Reward)
_KINDS = ("captioned", "uncaptioned")


def switched_on(named: Mapping[str, Weighted | None], extra: Sequence[Weighted] | None) -> dict[str, Weighted]:
    """The parts that are set and have a weight. An extra one goes by its class's name."""
    parts = dict(named)
    for part in extra or ():
        name = type(part).__name__
        parts[f"{name}_{len(parts)}" if name in parts else name] = part
    return {name: part for name, part in parts.items() if part is not None and part.weight != 0}


class Objectives:
    """What one training stage optimises.

    Attributes:
        word_vectors: Read once, in a fresh fit, if any part needs them.
    """

    def __init__(self, losses: dict[str, Loss], rewards: dict[str, Reward], association: Association) -> None:
        self.losses, self.rewards, self.association = losses, rewards, association
        self.word_vectors: WordVectors | None = None

    def parts(self) -> list[Objective]:
        """The losses, and whatever they need in turn."""
        parts: list[Objective] = [*self.losses.values()]
        if any(part.needs().rewards for part in parts):
            parts += self.rewards.values()
        if any(part.needs().association for part in parts):
            parts.append(self.association)
        return parts

    @property
    def photo_needs(self) -> PhotoNeeds:
        """A gate judges only uncaptioned photos, so the others often need no vectors."""
        models: dict[str, ImageTextModel] = {}
        for part in self.parts():
            models.update(part.needs().image_vectors)
        judged = {part.needs().association for part in self.parts()} - {None}
        has_other_readers = any(part.needs().image_vectors for part in self.parts() if part is not self.association)
        only_uncaptioned = judged == {"uncaptioned"} and not has_other_readers
        return PhotoNeeds(models, ("uncaptioned",) if only_uncaptioned else TRAINING)

    @property
    def detected(self) -> tuple[Split, ...]:
        """The splits whose detections some part reads."""
        kinds = {part.needs().photos for part in self.parts() if part.needs().detections}
        return tuple(split for split, kind in zip(TRAINING, _KINDS, strict=True) if kinds & {kind, "all"})

    def setup(self, resources: Resources, read_vectors: Callable[[], WordVectors]) -> None:
        """Refuse data that does not fit, then hand each part what it declared."""
        if not self.losses:
            raise InputError("Every loss has weight 0, so there is nothing to train.")
        self._check(resources.data)
        for part in self.parts():
            needs = part.needs()
            if needs.word_vectors and self.word_vectors is None:
                self.word_vectors = read_vectors()
            declared = replace(
                resources,
                word_vectors=self.word_vectors if needs.word_vectors else None,
                association=self.association if needs.association else None,
                rewards=self.rewards if needs.rewards else {},
            )
            with part.untracked():
                part.setup(declared)

    def terms(self, given: LossInput, epoch: int) -> dict[str, Tensor]:
        """Weighted losses by name. One that the batch gives nothing for is absent."""
        if given.writer.training:
            chosen = {name: loss for name, loss in self.losses.items() if loss.is_used_in(epoch)}
        else:
            chosen = {name: loss for name, loss in self.losses.items() if loss.validates}
            chosen = chosen or {"cross_entropy": CrossEntropy()}
        return {name: loss.weight * term for name, loss in chosen.items() if (term := loss(given)) is not None}

    def state_dict(self) -> dict[str, Any]:
        return {
            "word_vectors": self.word_vectors.as_plain() if self.word_vectors else None,
            "losses": {name: loss.state_dict() for name, loss in self.losses.items()},
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state["word_vectors"]:
            self.word_vectors = WordVectors(**state["word_vectors"])
        for name in self.losses.keys() & state["losses"].keys():
            self.losses[name].load_state_dict(state["losses"][name])

    def _check(self, data: TrainingData) -> None:
        has = {"all": True, "captioned": len(data.captioned) > 0, "uncaptioned": data.has_uncaptioned}
        sizes = {"captioned": "data.batch_size", "uncaptioned": "data.uncaptioned_batch_size"}
        for name, loss in self.losses.items():
            if not has[kind := loss.needs().photos]:
                raise InputError(
                    f"model.{name} learns from {kind} photos, and the batches hold none. "
                    f"Set {sizes[kind]}, or use another stage's config."
                )
        for name, reward in self.rewards.items():
            if reward in self.parts() and not has[kind := reward.needs().photos]:
                warn(f"model.{name} has no effect: it is for {kind} photos, and {sizes[kind]} is 0.")
        learned_from = {loss.needs().photos for loss in self.losses.values()}
        if data.has_uncaptioned and learned_from == {"captioned"}:
            warn("data.uncaptioned_batch_size has no effect: no loss learns from uncaptioned photos.")
