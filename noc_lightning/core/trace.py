"""How a caption came about, in a form that a report can show for any captioner."""

from typing import ClassVar, NamedTuple, Protocol


class TraceItem(NamedTuple):
    """A word or name in an explanation, with a note under it."""

    text: str
    note: str = ""
    marked: bool = False


class Trace(Protocol):
    before_title: ClassVar[str]

    @property
    def before(self) -> str | None:
        """The caption before revision, or without constraints."""

    def explain(self) -> dict[str, list[TraceItem]]:
        """Its stages by title."""
