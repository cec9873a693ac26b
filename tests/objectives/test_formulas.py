"""A worked example for each loss, reward and association model."""

import math
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance_nd

from noc_lightning import AbsentObjectsReward, Record
from noc_lightning.objectives.association.clip import retrieval_in_batch
from noc_lightning.objectives.association.vifidel import word_movers_distance
from noc_lightning.objectives.losses.cross_entropy import smoothed_cross_entropy
from noc_lightning.objectives.losses.paraphrasing import gates
from noc_lightning.objectives.losses.self_critical import advantages
from noc_lightning.objectives.part import Resources, TrainingData
from noc_lightning.objectives.rewards.base import Rollouts
from noc_lightning.objectives.rewards.repetition import repetition_reward
from noc_lightning.objectives.writer import Predictions
from noc_lightning.p2c.srpl import triplet_loss
from noc_lightning.p2c.vivo import hungarian_targets


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_cross_entropy_equals_torchs(smoothing):
    logits, targets = torch.arange(12.0).view(3, 4).sin(), torch.tensor([0, 3, 1])
    ours = smoothed_cross_entropy(Predictions(logits.log_softmax(1), targets, targets), smoothing)
    assert torch.isclose(ours, torch.nn.functional.cross_entropy(logits, targets, label_smoothing=smoothing))


def test_masked_tags_are_matched_within_their_photo():
    probabilities = torch.tensor([[0.1, 0.3, 0.6], [0.8, 0.1, 0.1], [0.1, 0.8, 0.1]])
    assert hungarian_targets(probabilities.log(), torch.tensor([0, 1, 2]), [2, 1]).tolist() == [1, 0, 2]


def test_the_gate():
    paraphrased, original = torch.tensor([0.9, 0.55, 0.1], requires_grad=True), torch.full((3,), 0.5)
    soft = gates(paraphrased, original, 0.1, hard=False)
    assert soft.tolist() == pytest.approx([math.tanh(0.3), 0, 0])
    assert not soft.requires_grad
    assert gates(paraphrased, original, 0.1, hard=True).tolist() == [1, 0, 0]


def test_both_baselines():
    rewards = torch.tensor([[2.0, 1.0, 6.0]])
    assert advantages(rewards, "greedy").tolist() == [[-1, 4]]
    assert advantages(rewards, "mean").tolist() == [[-1.5, -3, 4.5]]


def test_repetition_worked_example():
    assert [repetition_reward(torch.eye(4)[words]) for words in ([0, 1, 2, 3], [0, 1, 0, 2], [0, 0])] == [1, 0.5, 0]


@given(st.integers(2, 5), st.integers(0, 99))
def test_repetition_equals_trying_every_assignment(words, seed):
    vectors = torch.nn.functional.normalize(torch.tensor(np.random.default_rng(seed).normal(size=(words, 3))))
    others = [order for order in permutations(range(words)) if all(at != to for at, to in enumerate(order))]
    best = max((vectors * vectors[list(order)]).sum(1).mean().item() for order in others)
    assert repetition_reward(vectors) == pytest.approx(1 - best)


@given(st.integers(1, 4), st.integers(2, 6), st.integers(0, 99))
def test_word_movers_distance_equals_scipys(labels, words, seed):
    first, second = np.split(np.random.default_rng(seed).normal(size=(labels + words, 3)), [labels])
    ours = word_movers_distance(torch.tensor(first), torch.tensor(second))
    assert ours == pytest.approx(wasserstein_distance_nd(first, second))


def test_retrieval_within_a_batch():
    texts = torch.tensor([[3.0, 1.0], [1.0, 1.0]]).log()
    assert retrieval_in_batch(torch.eye(2), texts, 1).tolist() == pytest.approx([0.75, 0.5])


def test_the_triplet_loss_takes_the_hardest_negatives():
    cosines = torch.tensor([[0.5, 0.4, 0.0], [0.6, 0.9, 0.0], [0.0, 0.0, 0.9]])
    assert triplet_loss(cosines, torch.arange(3), 0.2).item() == pytest.approx((0.1 + 0.3) / 3)


def test_the_absent_objects_reward_counts_each_class_that_no_box_or_reference_has():
    reward = AbsentObjectsReward()
    reward.setup(Resources(None, TrainingData(label_classes=["person", "dog", "couch", "bicycle"])))
    batch = SimpleNamespace(records=[Record(0, "", ["A pup on a sofa."], ["dog"])])
    captions = ["A dog on a couch.", "A man and a woman with a dog.", "A boy on a bike."]
    assert reward(Rollouts(batch, [0] * 3, captions, [True] * 3)) == [0, -1, -2]
    assert reward.applies_to(batch.records[0]) and not reward.applies_to(Record(1, "", ["No labels."]))
