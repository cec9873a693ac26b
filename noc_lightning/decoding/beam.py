"""Beam search, with or without constraints. Without any, the automaton has one state and this is the plain search."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from noc_lightning.core import MAX_CONSTRAINTS, InputError
from noc_lightning.decoding.automaton import NEW_WORD, SAME_WORD, Automaton, Constraint, build_automaton, tokens_of
from noc_lightning.decoding.stepper import CHECK_EVERY, Alphabet, Hypothesis, Stepper

_UNMET_COST = 1e4  # more than any caption's score, so one that meets more constraints always wins
_MOST_HYPOTHESES = 8192  # at once, over all photos; each holds a row of the vocabulary's width


@torch.no_grad()
def beam_search(
    step: Stepper,
    photos: int,
    alphabet: Alphabet,
    max_length: int,
    beam_size: int,
    length_penalty: float = 1.0,
    constraints: Sequence[Sequence[Constraint]] | None = None,
    must_meet: Sequence[int] | None = None,
    look_ahead: int | None = None,
    runners_up: int = 0,
) -> list[Hypothesis]:
    """Each photo's best caption.

    Captions are ranked by log p(caption) / length ** length_penalty, where both count the end token and the
    length is at most `max_length`. If none meets `must_meet` constraints, one that meets the most is returned.

    Args:
        constraints: For each photo, the objects that it may be made to name.
        must_meet: For each photo, how many of them; by default all.
        look_ahead: A photo is done once no hypothesis could win within this many more tokens. By default it is done
            only when none could ever win, which takes about twice as many steps.
        runners_up: How many further captions to keep. The search does not go on for their sake.
    """
    constraints = constraints or [()] * photos
    if (most := max(map(len, constraints))) > MAX_CONSTRAINTS:
        raise InputError(f"A caption can have at most {MAX_CONSTRAINTS} constraints, not {most}.")
    needed = [len(wanted) for wanted in constraints]
    if must_meet:
        needed = list(map(min, needed, must_meet))
    used = sorted(tokens_of(chain.from_iterable(constraints)))
    continuing = {token for token, flag in zip(used, alphabet.continues[used].tolist(), strict=True) if flag}
    automata = [build_automaton(tuple(wanted), frozenset(tokens_of(wanted) & continuing)) for wanted in constraints]
    # Photos with as many banks search together, so that none pays for another's beams.
    groups = defaultdict(list)
    for photo, automaton in enumerate(automata):
        groups[len(automaton.bank_depths)].append(photo)
    captions: dict[int, Hypothesis] = {}
    ahead = max_length if look_ahead is None else look_ahead
    for banks, members in groups.items():
        at_once = max(1, _MOST_HYPOTHESES // (banks * beam_size))
        for group in (members[start : start + at_once] for start in range(0, len(members), at_once)):
            stepper = step if len(group) == photos else step.select(torch.tensor(group, device=alphabet.banned.device))
            own = [automata[i] for i in group], [needed[i] for i in group]
            found = _search(stepper, *own, alphabet, max_length, beam_size, length_penalty, ahead, 1 + runners_up)
            captions.update(zip(group, found, strict=True))
    return [captions[photo] for photo in range(photos)]


class _Tables(NamedTuple):
    """Some photos' automata, padded to one size. Padding tokens are the end token, which is never a candidate."""

    tokens: Tensor  # (photos, phrase tokens)
    moves: Tensor  # (photos, states, symbols)
    bank: Tensor  # (photos, states)
    unmet: Tensor  # (photos, states)

    @classmethod
    def of(cls, automata: list[Automaton], needed: list[int], alphabet: Alphabet) -> "_Tables":
        states, tokens = max(len(a.moves) for a in automata), max(len(a.tokens) for a in automata)

        def padded(row: list, size: int, filler: object) -> list:
            return row + [filler] * (size - len(row))

        rows = (
            [padded(a.tokens, tokens, alphabet.end) for a in automata],
            [padded([padded(row, 2 + tokens, 0) for row in a.moves], states, [0] * (2 + tokens)) for a in automata],
            [padded(a.bank, states, 0) for a in automata],
            [
                padded([max(0, n - met) for met in a.met_at_end], states, 0)
                for a, n in zip(automata, needed, strict=True)
            ],
        )
        return cls(*(torch.tensor(table, dtype=torch.long, device=alphabet.banned.device) for table in rows))


def _search(
    step: Stepper,
    automata: list[Automaton],
    needed: list[int],
    alphabet: Alphabet,
    max_length: int,
    beam_size: int,
    length_penalty: float,
    look_ahead: int,
    keep: int,
) -> list[Hypothesis]:
    device, photos = alphabet.banned.device, len(automata)
    tables = _Tables.of(automata, needed, alphabet)
    active = torch.arange(photos, device=device)
    # Finished captions, (photos, keep): the best first.
    best = torch.full((photos, keep, max_length), alphabet.end, device=device)
    best_steps = torch.zeros(photos, keep, max_length, device=device)  # each token's own score
    best_scores = torch.full((photos, keep), -torch.inf, device=device)
    # Live hypotheses, (photos, hypotheses): bank by bank, `beam_size` each. An empty place scores -inf.
    written, steps = best[:, :1].clone(), best_steps[:, :1].clone()
    tokens = torch.full((photos, 1), alphabet.start, device=device)
    scores, states = torch.zeros(photos, 1, device=device), torch.zeros_like(tokens)

    for length in range(1, max_length + 1):
        log_probabilities = step(tokens)
        rows = torch.arange(len(active), device=device)
        steps[..., length - 1] = log_probabilities[..., alphabet.end]
        ending = (scores + log_probabilities[..., alphabet.end]) / length**length_penalty
        ending = ending - _UNMET_COST * tables.unmet.gather(1, states)
        ranked = torch.cat([best_scores[active], ending], dim=1).sort(dim=1, descending=True, stable=True)
        kept = rows[:, None], ranked.indices[:, :keep]
        best[active] = torch.cat([best[active], written], dim=1)[kept]
        best_steps[active] = torch.cat([best_steps[active], steps], dim=1)[kept]
        best_scores[active] = ranked.values[:, :keep]
        if length == max_length:
            break

        gains, candidates, symbols = _candidates(log_probabilities, tables.tokens, alphabet, beam_size)
        totals = (scores[..., None] + gains).flatten(1)
        reached = tables.moves[rows[:, None], states][..., symbols].flatten(1)
        banks = max(sum(depth <= length for depth in automaton.bank_depths) for automaton in automata)
        in_bank = tables.bank.gather(1, reached)[:, None] == torch.arange(banks, device=device)[:, None]
        top = totals[:, None].masked_fill(~in_bank, -torch.inf).topk(min(beam_size, totals.shape[1]))
        scores, chosen = top.values.flatten(1), top.indices.flatten(1)
        parents = chosen // gains.shape[2]
        tokens, states = candidates.flatten(1).gather(1, chosen), reached.gather(1, chosen)
        written, steps = written[rows[:, None], parents], steps[rows[:, None], parents]
        written[..., length - 1], steps[..., length - 1] = tokens, gains.flatten(1).gather(1, chosen)
        step.follow(parents)

        if length % CHECK_EVERY == 0:
            # A log-probability only falls, so this is the most that a live hypothesis can still score.
            longest = min(max_length, length + look_ahead)
            hope = scores.amax(dim=1) / max(longest**length_penalty, length**length_penalty)
            going = (hope > best_scores[active, 0]).nonzero()[:, 0]
            if not len(going):
                break
            if len(going) < len(active):
                step, tables = step.select(going), _Tables(*(table[going] for table in tables))
                live = (active, written, steps, tokens, scores, states)
                active, written, steps, tokens, scores, states = (part[going] for part in live)
    found, counts = [], best_scores.isfinite().sum(dim=1).tolist()
    for captions, by_token, count in zip(best.tolist(), best_steps.tolist(), counts, strict=True):
        first, *others = (Hypothesis.until_end(*pair, alphabet.end) for pair in zip(captions, by_token, strict=True))
        found.append(first._replace(runners_up=tuple(others[: max(count - 1, 0)])))
    return found


def _candidates(
    log_probabilities: Tensor, phrase_tokens: Tensor, alphabet: Alphabet, most: int
) -> tuple[Tensor, Tensor, Tensor]:
    """All tokens that could enter a beam: the best `most` of each ordinary symbol, and every token of a phrase.

    Returns their log-probabilities and ids, both (photos, hypotheses, candidates), and their symbols (candidates,).
    """
    most, device = min(most, log_probabilities.shape[2]), log_probabilities.device
    log_probabilities[..., alphabet.end] = -torch.inf
    if not phrase_tokens.shape[1]:
        gains, tokens = log_probabilities.masked_fill_(alphabet.banned, -torch.inf).topk(most)
        return gains, tokens, torch.full((most,), NEW_WORD, device=device)
    forced = phrase_tokens[:, None].expand(-1, log_probabilities.shape[1], -1)
    forced_gains = log_probabilities.gather(2, forced)
    log_probabilities.scatter_(2, forced, -torch.inf)
    new = log_probabilities.masked_fill(alphabet.banned | alphabet.continues, -torch.inf).topk(most)
    same = log_probabilities.masked_fill_(alphabet.banned | ~alphabet.continues, -torch.inf).topk(most)
    ordinary = [torch.full((most,), symbol, device=device) for symbol in (NEW_WORD, SAME_WORD)]
    return (
        torch.cat([new.values, same.values, forced_gains], dim=2),
        torch.cat([new.indices, same.indices, forced], dim=2),
        torch.cat([*ordinary, torch.arange(2, 2 + forced.shape[2], device=device)]),
    )
