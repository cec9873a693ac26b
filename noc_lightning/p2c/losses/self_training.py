"""Beyond the paper: learning novel words from the model's own constrained captions.

A word that is never sampled is never rewarded, so the paper's losses hardly teach a new one. This does.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor

from noc_lightning.base.evaluation import gather
from noc_lightning.catalog import is_general
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import Record, id_key
from noc_lightning.decoding.beam import beam_search
from noc_lightning.p2c.forced_words import fit_objects
from noc_lightning.p2c.losses.paraphrasing import require_uncaptioned
from noc_lightning.p2c.step import Loss, Step
from noc_lightning.text.grammar import FUNCTION_WORDS
from noc_lightning.text.names import Mentions, ObjectName

if TYPE_CHECKING:
    from noc_lightning.p2c.module import P2CModule


class SelfTraining(Loss):
    """Cross-entropy on captions of uncaptioned photos, into which beam search has forced one novel object.

    The object passes the module's `constraints`, no training caption names it, and the photo's labels confirm it.
    All captions are written once, when this loss begins, and the checkpoint keeps them. A model that goes on learning
    its own latest captions soon writes little else.

    Args:
        beam_size: Of that search.
        stand_ins: The search may instead write one of this many known classes, the nearest by `word_vectors`, and the
            name then takes its place. A model that never read "zebra" tacks it on, but it knows where "giraffe" goes.
        repeat_penalty: What a word's log-probability loses in that search for each earlier use.
        margin: Keep a forced caption only if its association score beats the free caption's by this much, which may be
            negative. None keeps all.
    """

    def __init__(
        self,
        beam_size: int = 3,
        stand_ins: int = 0,
        repeat_penalty: float = 2.0,
        margin: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.beam_size, self.stand_ins, self.repeat_penalty, self.margin = beam_size, stand_ins, repeat_penalty, margin

    def prepare(self, module: "P2CModule", data: CaptionDataModule) -> None:
        require_uncaptioned(data, "self_training")
        self._data, self._nearest = data, _nearest_known(module, data, self.stand_ins) if self.stand_ins else {}
        if self.margin is not None:
            module.association.prepare(module, data)

    def __call__(self, step: Step) -> Tensor | None:
        step, module, pieces = step.uncaptioned, step.module, step.writer.pieces
        if "forced_captions" not in module.assets:
            module.assets["forced_captions"] = self._write_all(module)
        texts = [module.assets["forced_captions"].get(id_key(record.id)) for record in step.batch.records]
        kept = {row: text for row, text in enumerate(texts) if text}
        if not kept:
            return None
        step.show("forced captions", next(iter(kept.values())))
        captions = [[*pieces.encode(text), pieces.end] for text in kept.values()]
        return -step.part(list(kept)).predict(range(len(kept)), captions).of_targets.mean()

    def _write_all(self, module: "P2CModule") -> dict[str, str]:
        """Captions by photo id. The ranks share the work."""
        loader = self._data.eval_loader("uncaptioned", training=True)
        written = gather([self.write(Step(module, batch.to(module.device))) for batch in loader])
        return {id_key(record.id): text for record, text in written}

    def write(self, step: Step) -> list[tuple[Record, str]]:
        """A caption for those of the step's photos that show a novel object."""
        module, objects = step.module, {}
        for row, (found, labels) in enumerate(zip(step.batch.detections, step.batch.labels, strict=True)):
            names = module.constraints(found, module.assets["ancestors"], module.is_novel)
            if confirmed := [name for name in names if module.is_novel(name) and (labels is None or name in labels)]:
                objects[row] = confirmed[0]
        if not objects:
            return []
        step = step.part(list(objects))
        texts = self._search(step, list(objects.values()))
        kept = [row for row, text in enumerate(texts) if text and text.split()[-1] not in FUNCTION_WORDS]
        if self.margin is not None and kept:
            both = [texts[row] for row in kept] + [step.writer.pieces.decode(step.greedy[row]) for row in kept]
            with_object, free = module.association(step.batch, kept * 2, both).chunk(2)
            kept = [row for row, gain in zip(kept, (with_object - free).tolist(), strict=True) if gain >= self.margin]
        return [(step.batch.records[row], texts[row]) for row in kept]

    def _search(self, step: Step, names: Sequence[str]) -> list[str]:
        module, writer = step.module, step.writer
        choices = [  # a class that the photo shows too keeps its own meaning
            [ObjectName(name), *(ObjectName(known) for known in self._nearest.get(name, ()) if known not in tags)]
            for name, tags in zip(names, writer.tags(step.batch), strict=True)
        ]
        constraints = [[tuple(form for item in own for form in writer.constraint(item))] for own in choices]
        with step.writing() as context:
            stepper = writer.stepper(context, module.max_length, constraints, self.repeat_penalty)
            settings = module.max_length, self.beam_size, module.length_penalty
            forced = beam_search(stepper, len(step), writer.alphabet, *settings, constraints)
        return [_with_object(writer.pieces.decode(tokens), own) for tokens, own in zip(forced, choices, strict=True)]


def _nearest_known(module: "P2CModule", data: CaptionDataModule, most: int) -> dict[str, list[str]]:
    vectors, classes = module.load_vectors(data), module.assets["classes"]
    known = [name for name in classes if not module.is_novel(name) and not is_general(name)]
    ranks = (vectors.of(classes) @ vectors.of(known).T).argsort(dim=1, descending=True)[:, :most]
    return {name: [known[row] for row in own] for name, own in zip(classes, ranks.tolist(), strict=True)}


def _with_object(text: str, choices: Sequence[ObjectName]) -> str:
    """The object is `choices[0]`. Where the text lacks it, it takes the place of the first other choice."""
    named = Mentions(choices).named_in(text)
    written = [choices[0].name] if choices[0].name in named else named[:1]
    return fit_objects(text, [(ObjectName(name), choices[0]) for name in written])
