"""What a captioner gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from noc_lightning.core.trace import Trace
from noc_lightning.text.names import Mentions, NameRequest, ObjectName, respell
from noc_lightning.text.sentence import Sentence
from noc_lightning.vision.detections import Detections


@dataclass
class Caption:
    """One photo's caption.

    Attributes:
        objects: The detected or requested objects that it names, and their scores.
        novel: Those of them that the user asked for, or that no training caption names.
    """

    text: str
    detections: Detections
    trace: Trace
    objects: dict[str, float]
    novel: list[ObjectName]

    @classmethod
    def of(
        cls,
        text: str,
        trace: Trace,
        detections: Detections,
        requests: Sequence[NameRequest],
        is_novel: Callable[[str], bool] | None,
    ) -> "Caption":
        """`is_novel` is None for a text that is spelled right already. CRN and P2C write in lower case."""
        asked = {request.object.name: request.object for request in requests}
        if is_novel is not None:
            text = _with_required(respell(text, asked.values()), requests)
        found = detections.distinct()
        scores = dict(zip(found.names, found.scores.tolist(), strict=True))
        scores |= {request.object.name: request.score for request in requests}
        named = Mentions(asked.get(name, name) for name in scores).named_in(text)
        novel = [
            asked.get(name) or ObjectName(name) for name in named if name in asked or (is_novel and is_novel(name))
        ]
        return cls(text, detections, trace, {name: scores[name] for name in named}, novel)


def _with_required(text: str, requests: Sequence[NameRequest]) -> str:
    """A search that runs out of tokens may leave a name out."""
    sentence = Sentence(text)
    for request in requests:
        if request.required and not request.object.is_spelled_in(text):
            sentence.append(request.object)
    return sentence.text()
