"""A pretrained model's vocabulary, and what each token means for a sentence."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from noc_lightning.decoding.stepper import Alphabet
from noc_lightning.text.grammar import FUNCTION_WORDS
from noc_lightning.text.prose import ABBREVIATION

# With these a model begins a sentence about what is in the photo. Left alone, it may begin one about the picture
# ("The image shows"), or a list of words.
_OPENINGS = "a|an|two|three|four|five|six|several|some|many|people"


class Marks(NamedTuple):
    """What some tokens mean for a sentence.

    Attributes:
        end: The token that stands for every way of ending it.
        closing: (some,): the tokens that end the answer, and full stops and the like.
        is_stop: (some,): which of those are stops, and do not end the sentence after an abbreviation.
        abbreviations: (vocabulary,), true for "St", "No", a digit or a single capital.
        openings: (vocabulary,), true for the tokens that a caption may begin with.
    """

    end: int
    closing: Tensor
    is_stop: Tensor
    abbreviations: Tensor
    openings: Tensor


def with_one_ending(scores: Tensor, before: Tensor, marks: Marks, never: float = -torch.inf) -> Tensor:
    """Move the probability of every token that would end the sentence to the end token.

    Args:
        scores: (..., vocabulary) log-probabilities of what follows the tokens `before`, (...).
        never: The score that the other endings are left with.
    """
    closing = scores.index_select(-1, marks.closing)
    goes_on = marks.is_stop & marks.abbreviations[before][..., None]
    ending = closing.masked_fill(goes_on, -torch.inf).logsumexp(dim=-1, keepdim=True)
    closing = torch.where(marks.closing == marks.end, ending, closing.masked_fill(~goes_on, never))
    return scores.index_copy(-1, marks.closing, closing)


class Tokens:
    """Text as a model's tokens, and what each token means for a sentence.

    Args:
        ends: The tokens at which the model's own `generate` stops.
    """

    def __init__(self, tokenizer: Any, ends: Sequence[int | None]) -> None:
        self.tokenizer = tokenizer
        candidates = [*ends, tokenizer.eos_token_id, tokenizer.sep_token_id]
        self.ends = [token for token in dict.fromkeys(candidates) if token is not None]
        self.marks = cache(self._marks)

    def encode(self, text: str) -> list[int]:
        """As words in the middle of a sentence. Text that looks like a marker stays text."""
        return self.tokenizer.encode(f" {text}", add_special_tokens=False, split_special_tokens=True)

    def encode_opening(self, text: str, likeliest_first: int | None = None) -> list[int]:
        """As the beginning of a text. For an answer, the model's own first token shows whether a space comes first."""
        first = "" if likeliest_first is None else self.tokenizer.convert_ids_to_tokens(likeliest_first) or ""
        spaced = f" {text}" if first.startswith(("Ġ", "▁", " ")) else text
        return self.tokenizer.encode(spaced, add_special_tokens=False, split_special_tokens=True)

    def decode(self, tokens: Sequence[int]) -> str:
        text = self.tokenizer.decode(list(tokens), skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return re.sub(r" ([-']) | ([.,])", lambda mark: mark[1] or mark[2], text).strip()

    def for_whole_answers(self, size: int, device: torch.device) -> tuple[Alphabet, Marks]:
        """Only the model's own end tokens close these, and they may have line ends and markup."""
        (alphabet, marks), ends = self.marks(size, device), torch.tensor(sorted(self.ends), device=device)
        never = torch.zeros_like(alphabet.banned)
        return Alphabet(alphabet.start, alphabet.end, never, never), marks._replace(
            closing=ends, is_stop=never[: len(ends)]
        )

    @torch.inference_mode(False)  # validation may be the first to ask, and training uses them too
    def _marks(self, size: int, device: torch.device) -> tuple[Alphabet, Marks]:
        """For an output layer of this size, which may be larger than the tokenizer's vocabulary."""
        # Only after a word does a token show whether it brings a space.
        word = self.encode("a")
        pairs = [[*word, token] for token in range(min(size, len(self.tokenizer)))]
        decoded = self.tokenizer.backend_tokenizer.decode_batch(pairs, skip_special_tokens=True)
        texts = [text.lstrip()[1:] for text in decoded] + [""] * (size - len(pairs))

        def where(pattern: str) -> Tensor:
            return torch.tensor(list(map(bool, map(re.compile(pattern).match, texts))), device=device)

        ends = where(r"\s*\n")
        ends[self.ends] = True
        closing = (ends | where(r"\s?[\"')]*[.!?]")).nonzero()[:, 0]
        abbreviations, openings = where(rf" ?({ABBREVIATION})$"), where(rf"(?i) ?({_OPENINGS})$")
        marks = Marks(self.ends[0], closing, ~ends[closing], abbreviations, openings)
        banned = where(r"$|.*[\n*#`]")  # markers and markup
        banned[self.ends[0]] = False
        function_tokens = self.encode(" ".join(FUNCTION_WORDS))
        return Alphabet(self.ends[0], self.ends[0], banned, where(r"[^\W_]|['-]"), function_tokens), marks
