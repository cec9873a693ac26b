"""Beyond the paper: learning novel words from the model's own constrained captions.

A word that is never sampled is never rewarded, so the paper's losses hardly teach a new one. This does.
"""

from typing import TYPE_CHECKING, Any

from torch import Tensor

from noc_lightning.data.module import CaptionDataModule
from noc_lightning.decoding.beam import beam_search
from noc_lightning.p2c.forced_words import fit_objects
from noc_lightning.p2c.losses.paraphrasing import require_uncaptioned
from noc_lightning.p2c.step import Loss, Step
from noc_lightning.text.grammar import FUNCTION_WORDS
from noc_lightning.text.names import ObjectName

if TYPE_CHECKING:
    from noc_lightning.p2c.module import P2CModule


class SelfTraining(Loss):
    """Cross-entropy on captions of uncaptioned photos, into which beam search has forced one novel object.

    The object passes the module's `constraints`, no training caption names it, and the photo's labels confirm it.

    Args:
        beam_size: Of that search.
        margin: Keep a forced caption only if its association score beats the free caption's by this much, which may be
            negative. None keeps all.
    """

    def __init__(self, beam_size: int = 3, margin: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.beam_size, self.margin = beam_size, margin

    def prepare(self, module: "P2CModule", data: CaptionDataModule) -> None:
        require_uncaptioned(data, "self_training")
        if self.margin is not None:
            module.association.prepare(module, data)

    def __call__(self, step: Step) -> Tensor | None:
        step, module, writer = step.uncaptioned, step.module, step.writer
        objects = {}
        for row, (found, labels) in enumerate(zip(step.batch.detections, step.batch.labels, strict=True)):
            names = module.constraints(found, module.assets["ancestors"], module.is_novel)
            if confirmed := [name for name in names if module.is_novel(name) and (labels is None or name in labels)]:
                objects[row] = ObjectName(confirmed[0])
        if not objects:
            return None
        step = step.part(list(objects))
        constraints = [[writer.constraint(item)] for item in objects.values()]
        with step.writing() as context:
            stepper = writer.stepper(context, module.max_length, constraints)
            forced = beam_search(
                stepper,
                len(step),
                writer.alphabet,
                module.max_length,
                self.beam_size,
                module.length_penalty,
                constraints,
            )
        texts = [
            fit_objects(writer.pieces.decode(own), [(item, item)])
            for own, item in zip(forced, objects.values(), strict=True)
        ]
        kept = [row for row, text in enumerate(texts) if text and text.split()[-1] not in FUNCTION_WORDS]
        if self.margin is not None and kept:
            both = [texts[row] for row in kept] + [writer.pieces.decode(step.greedy[row]) for row in kept]
            with_object, free = module.association(step.batch, kept * 2, both).chunk(2)
            kept = [row for row, gain in zip(kept, (with_object - free).tolist(), strict=True) if gain >= self.margin]
        step.log("forced_captions_kept", len(kept) / len(step))
        if not kept:
            return None
        step.show("forced captions", texts[kept[0]])
        return -step.predict(
            kept, [[*writer.pieces.encode(texts[row]), writer.pieces.end] for row in kept]
        ).of_targets.mean()
