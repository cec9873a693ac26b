import itertools
from dataclasses import dataclass, replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from noc_lightning import InputError
from noc_lightning.decoding import beam, sampling
from noc_lightning.decoding.automaton import build_automaton
from noc_lightning.decoding.repeats import RepeatPenalty
from noc_lightning.decoding.search import Search
from noc_lightning.decoding.stepper import Alphabet

START, END, CAT, HOT, DOG, CHER = range(6)
ALPHABET = Alphabet(START, END, torch.arange(6) == START, torch.arange(6) == CHER)


@dataclass
class Trigrams:
    """Each photo has its own table of log p(token | the two before)."""

    table: torch.Tensor
    last: torch.Tensor

    @classmethod
    def random(cls, photos, seed):
        logits = 2 * torch.randn(photos, 6, 6, 6, generator=torch.Generator().manual_seed(seed))
        return cls(logits.log_softmax(dim=3), torch.zeros(photos, 1, dtype=torch.long))

    def __call__(self, tokens):
        before, self.last = self.last, tokens
        return self.table[torch.arange(len(tokens))[:, None], before, tokens]

    def follow(self, parents):
        self.last = self.last.gather(1, parents)

    def select(self, photos):
        return replace(self, table=self.table[photos], last=self.last[photos])


def met(caption, constraints):
    def says(phrase):
        ends = (
            start + len(phrase)
            for start in range(len(caption))
            if tuple(caption[start : start + len(phrase)]) == phrase
        )
        return any([*caption, END][end] != CHER for end in ends)

    return sum(any(map(says, forms)) for forms in constraints)


def exhaustive(table, max_length, constraints, needed, penalty):
    def rank(caption):
        tokens = [START, START, *caption, END]
        total = sum(table[a][b][c] for a, b, c in zip(tokens, tokens[1:], tokens[2:], strict=False))
        return min(met(caption, constraints), needed), total / (len(caption) + 1) ** penalty

    return rank, max((list(c) for n in range(max_length) for c in itertools.product(range(CAT, 6), repeat=n)), key=rank)


phrases = st.tuples(st.sampled_from([CAT, HOT, DOG]), st.lists(st.sampled_from([CAT, HOT, DOG, CHER]), max_size=2)).map(
    lambda p: (p[0], *p[1])
)
constraint_lists = st.lists(st.lists(phrases, min_size=1, max_size=2).map(tuple), max_size=3)


def beam_search(*arguments, **settings):
    return [best.tokens for best in beam.beam_search(*arguments, **settings)]


def greedy(*arguments):
    return [best.tokens for best in sampling.greedy(*arguments)]


@given(
    st.lists(constraint_lists, min_size=1, max_size=3),
    st.integers(1, 3),
    st.sampled_from([0.0, 1.0]),
    st.integers(0, 99),
)
def test_a_wide_beam_equals_exhaustive_search(constraints, needed, penalty, seed):
    model = Trigrams.random(len(constraints), seed)
    found = beam_search(model, len(constraints), ALPHABET, 5, 256, penalty, constraints, [needed] * len(constraints))
    for caption, table, own in zip(found, model.table.tolist(), constraints, strict=True):
        rank, best = exhaustive(table, 5, own, needed, penalty)
        assert rank(caption) == pytest.approx(rank(best), abs=2e-3)


@given(st.integers(0, 99), st.integers(1, 4))
def test_runners_up_are_the_next_best_captions_with_their_own_scores(seed, length):
    model = Trigrams.random(2, seed)
    found = beam.beam_search(replace(model), 2, ALPHABET, length, 256, runners_up=3)
    for best, table in zip(found, model.table.tolist(), strict=True):
        rank, _ = exhaustive(table, length, [], 0, 1.0)
        every = [list(words) for n in range(length) for words in itertools.product(range(CAT, 6), repeat=n)]
        kept = [best, *best.runners_up]
        assert [one.tokens for one in kept] == sorted(every, key=rank, reverse=True)[:4]
        assert [sum(one.scores) / len(one.scores) for one in kept] == pytest.approx([rank(c.tokens)[1] for c in kept])


@given(st.lists(constraint_lists, min_size=2, max_size=4), st.integers(0, 99))
def test_a_narrow_beam_meets_the_constraints_whatever_the_batch(constraints, seed):
    together = beam_search(Trigrams.random(len(constraints), seed), len(constraints), ALPHABET, 12, 2, 1.0, constraints)
    for photo, own in enumerate(constraints):
        alone = Trigrams.random(len(constraints), seed).select(torch.tensor([photo]))
        assert beam_search(alone, 1, ALPHABET, 12, 2, 1.0, [own]) == [together[photo]]
        if all(CHER not in phrase for forms in own for phrase in forms):  # else one may undo another
            assert met(together[photo], own) == len(own)


def test_cat_is_not_met_by_catcher():
    model = Trigrams.random(1, 0)
    model.table[:] = -9
    model.table[0, :, START, CAT] = model.table[0, :, CAT, CHER] = model.table[0, :, CHER, END] = 0
    assert beam_search(replace(model), 1, ALPHABET, 4, 3) == [[CAT, CHER]]
    assert met(beam_search(model, 1, ALPHABET, 4, 3, 1.0, [[((CAT,),)]])[0], [((CAT,),)]) == 1


def test_three_words_need_eight_beams():
    assert build_automaton((((CAT,),), ((HOT,),), ((DOG,),)), frozenset()).bank_depths == [0, 1, 1, 1, 2, 2, 2, 3]


def test_too_many_constraints_are_refused():
    with pytest.raises(InputError, match="at most 6"):
        beam_search(Trigrams.random(1, 0), 1, ALPHABET, 4, 1, 1.0, [[((CAT,),)] * 7])


@given(st.integers(0, 99))
def test_greedy_takes_the_likeliest_token(seed):
    model = Trigrams.random(5, seed)
    for table, caption in zip(model.table, greedy(model, 5, ALPHABET, 9), strict=True):
        tokens = [START, START]
        while len(tokens) < 11 and (token := int(table[tokens[-2], tokens[-1], 1:].argmax()) + 1) != END:
            tokens.append(token)
        assert caption == tokens[2:]


def test_samples_follow_the_model_and_the_greedy_caption_comes_first():
    torch.manual_seed(0)
    model = Trigrams.random(1, 3)
    (drawn,) = sampling.sample(replace(model), 1, ALPHABET, 1, 20_000, with_greedy=True)
    shares = torch.tensor([[*caption.tokens, END][0] for caption in drawn[1:]]).bincount(minlength=6) / 20_000
    torch.testing.assert_close(
        shares, model.table[0, START, START].masked_fill(ALPHABET.banned, -torch.inf).softmax(0), atol=0.01, rtol=0
    )
    assert drawn[0].tokens == greedy(model, 1, ALPHABET, 1)[0]


def test_a_repeat_penalty_ends_a_loop():
    model = Trigrams.random(1, 0)
    model.table[:] = torch.tensor([-9, -3, -1, -2, -9, -9.0])
    assert greedy(replace(model), 1, ALPHABET, 4) == [[CAT] * 4]
    assert greedy(RepeatPenalty(model, torch.full((6,), 5.0)), 1, ALPHABET, 4) == [[CAT, HOT]]


def test_a_short_look_ahead_stops_sooner():
    def steps(look_ahead):
        model, calls = Trigrams.random(1, 0), []
        model.table[:] = torch.tensor([-9, -1, -1.5, -1.5, -9, -9.0])
        model.follow = lambda parents, follow=model.follow: calls.append(follow(parents))
        return beam_search(model, 1, ALPHABET, 20, 2, look_ahead=look_ahead), len(calls)

    (exact, many), (quick, few) = steps(None), steps(1)
    assert exact == quick and few == 4 < many


@given(st.lists(constraint_lists, min_size=1, max_size=4), st.integers(1, 3), st.integers(2, 12), st.integers(0, 99))
def test_a_search_gives_each_token_the_score_that_the_model_gives_it(constraints, beams, max_length, seed):
    model = Trigrams.random(len(constraints), seed)
    found = Search(max_length, beams)(replace(model), len(constraints), ALPHABET, constraints)
    for table, best in zip(model.table.tolist(), found, strict=True):
        tokens = [START, START, *best.tokens, END][: 2 + max_length]
        expected = [
            table[first][second][third] for first, second, third in zip(tokens, tokens[1:], tokens[2:], strict=False)
        ]
        assert best.scores == pytest.approx(expected, abs=1e-5)
