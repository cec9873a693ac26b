"""All that the objectives know of a captioner."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from noc_lightning.data.batch import Batch
from noc_lightning.decoding.automaton import Constraint
from noc_lightning.decoding.search import Search
from noc_lightning.decoding.stepper import Alphabet, Stepper

Tokens = Sequence[int]


class Word(NamedTuple):
    """A word, and the tokens `start:end` that spell it."""

    text: str
    start: int
    end: int


class Predictions(NamedTuple):
    """The captioner's distributions at some tokens of some captions.

    Attributes:
        log_probabilities: (tokens, scored pieces).
        targets: (tokens,), the column of the token that stands there.
        captions: (tokens,), the number of its caption.
    """

    log_probabilities: Tensor
    targets: Tensor
    captions: Tensor

    @property
    def of_targets(self) -> Tensor:
        """(tokens,): log p(token | the tokens before it, photo)."""
        return self.log_probabilities.gather(1, self.targets[:, None])[:, 0]


class Pieces(Protocol):
    """A tokenizer. Its tokens hold no start or end marker."""

    end: int

    def encode(self, text: str) -> list[int]: ...

    def encode_caption(self, text: str) -> list[int]:
        """As the captioner would write this whole sentence."""

    def decode(self, tokens: Tokens) -> str: ...

    def words(self, tokens: Tokens) -> list[Word]: ...


class Writer(Protocol):
    """A captioner that can score captions and write its own. Most are an `nn.Module`, which brings `train`.

    A *context* is whatever it keeps of a batch's photos. The objectives only hand it back.

    Attributes:
        max_tokens: Of a caption that it can score, with the end token.
        has_dropout: Without any, one context serves both sampling and scoring.
    """

    training: bool
    max_tokens: int
    has_dropout: bool

    @property
    def pieces(self) -> Pieces: ...

    @property
    def alphabet(self) -> Alphabet: ...

    def train(self, mode: bool = True) -> object: ...

    def tags(self, batch: Batch) -> list[list[str]]:
        """For each photo, the detected names that the captioner is shown."""

    def encode(self, batch: Batch) -> Any:
        """The batch's context."""

    def predict(
        self, context: Any, photos: Sequence[int], captions: Sequence[Tokens], skip: Sequence[int]
    ) -> Predictions:
        """At every token of each caption but its first `skip`. `photos` gives each caption's row in the batch."""

    def stepper(self, context: Any, max_length: int, constraints: Sequence[Sequence[Constraint]] = ()) -> Stepper:
        """For a search. It must score the tokens of `constraints`, even those that it cannot learn."""

    def can_learn(self, tokens: Tokens) -> bool:
        """Whether `predict` has a column for each of these."""


class TaggedWriter(Writer, Protocol):
    """A captioner that reads tags, and can be shown others than the detected ones."""

    def encode(self, batch: Batch, tags: Sequence[Sequence[str]] | None = None) -> Any: ...


class NamedCaption(NamedTuple):
    """A caption into which one name has been put.

    Attributes:
        text: Empty if the name found no place.
        replaced: The noun that the name took the place of, if that is known.
    """

    name: str
    text: str
    replaced: str | None = None


@runtime_checkable
class RevisingWriter(Protocol):
    """A captioner that writes better when it is left alone and revised than under constraints."""

    def write_with_names(self, context: Any, names: Sequence[str], search: Search) -> list[NamedCaption]:
        """For each photo a caption with its one name."""


@runtime_checkable
class OnePassWriter(Protocol):
    """A captioner that is faster if it encodes the photos in the same pass as their captions."""

    def unencoded(self, batch: Batch) -> Any:
        """What `predict` takes in the place of a context."""


@runtime_checkable
class MaskingWriter(Protocol):
    """A masked language model, which can also be trained as Oscar was."""

    def predict_masked(
        self, context: Any, photos: Sequence[int], captions: Sequence[Tokens], share: float, most: int
    ) -> Predictions:
        """At a random `share` of each caption's tokens, which it hides from itself: at least one, at most `most`."""
