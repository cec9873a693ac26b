"""The finite automaton that tracks which constraints a caption has met (Anderson et al., 2017).

A state is (met, just spelled, begun): the constraints that are met, those whose last piece was just written, and
the beginnings of phrases that the caption ends with. A spelled constraint becomes met only when the next token
starts a new word, so "cat" is not met by "catcher".

Search gives one beam to each *bank*: the states that differ only in whether a spelled constraint is confirmed.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

Phrase = tuple[int, ...]
Constraint = tuple[Phrase, ...]
"""An object in each of its forms. Any one of them meets it."""

NEW_WORD, SAME_WORD = 0, 1
"""The symbols for tokens outside every phrase. Symbol 2 + i is `Automaton.tokens[i]`."""


class _State(NamedTuple):
    met: frozenset[int] = frozenset()
    spelled: frozenset[int] = frozenset()
    begun: frozenset[Phrase] = frozenset()


@dataclass(frozen=True)
class Automaton:
    """Its reachable states only; state 0 is the start.

    Attributes:
        moves: [state][symbol] -> state.
        bank: [state] -> bank. Banks are numbered in the order in which they can be reached.
        met_at_end: [state] -> how many constraints a caption has met if it ends there.
        bank_depths: [bank] -> the fewest tokens that reach it.
    """

    tokens: list[int]
    moves: list[list[int]]
    bank: list[int]
    met_at_end: list[int]
    bank_depths: list[int]


def tokens_of(constraints: Iterable[Constraint]) -> set[int]:
    tokens: set[int] = set()
    for forms in constraints:
        tokens.update(*forms)
    return tokens


@lru_cache(maxsize=4096)
def build_automaton(constraints: tuple[Constraint, ...], continuing: frozenset[int]) -> Automaton:
    """`continuing` holds those tokens of the phrases that continue a word."""
    tokens = sorted(tokens_of(constraints))
    symbols = [(None, False), (None, True), *((token, token in continuing) for token in tokens)]
    states, numbers, depths = [_State()], {_State(): 0}, [0]
    moves = []
    for state in states:  # grows while it is read: breadth first
        row = []
        for token, continues in symbols:
            after = _move(state, token, continues, constraints)
            if after not in numbers:
                numbers[after] = len(states)
                states.append(after)
                depths.append(depths[numbers[state]] + 1)
            row.append(numbers[after])
        moves.append(row)
    keys = [_bank_key(state, constraints) for state in states]
    banks = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return Automaton(
        tokens=tokens,
        moves=moves,
        bank=[banks[key] for key in keys],
        met_at_end=[len(state.met | state.spelled) for state in states],
        bank_depths=[depths[keys.index(key)] for key in banks],
    )


def _move(state: _State, token: int | None, continues: bool, constraints: tuple[Constraint, ...]) -> _State:
    met = state.met if continues else state.met | state.spelled
    endings = set() if token is None else {(*begun, token) for begun in (*state.begun, ())}
    wanted = _phrases(constraints, leaving_out=met)
    spelled = frozenset(number for number, phrase in wanted if phrase in endings)
    begun = frozenset(ending for ending in endings if any(_begins(ending, phrase) for _, phrase in wanted))
    return _State(met, spelled, begun)


def _bank_key(state: _State, constraints: tuple[Constraint, ...]) -> tuple[frozenset[int], Phrase]:
    reached = state.met | state.spelled
    wanted = _phrases(constraints, leaving_out=reached)
    under_way = [begun for begun in state.begun if any(_begins(begun, phrase) for _, phrase in wanted)]
    return reached, max(under_way, key=len, default=())


def _phrases(constraints: tuple[Constraint, ...], leaving_out: Collection[int]) -> list[tuple[int, Phrase]]:
    """Each phrase with the number of its constraint."""
    phrases = []
    for number, forms in enumerate(constraints):
        if number not in leaving_out:
            phrases += [(number, phrase) for phrase in forms]
    return phrases


def _begins(start: Phrase, phrase: Phrase) -> bool:
    return len(start) < len(phrase) and phrase[: len(start)] == start
