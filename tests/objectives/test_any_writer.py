"""The objectives train a captioner that is no BERT: a table of bigrams."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import torch
from torch import nn

import noc_lightning as noc
from noc_lightning.data.vision import Features
from noc_lightning.decoding.stepper import Alphabet
from noc_lightning.objectives.part import Needs, Resources, TrainingData
from noc_lightning.objectives.training import Objectives
from noc_lightning.objectives.writer import Predictions, Word
from noc_lightning.text.vectors import WordVectors

WORDS = "<start> <end> a the dog zebra runs sleeps".split()


class Words:
    end = 1

    def encode(self, text):
        return [WORDS.index(word) for word in text.split() if word in WORDS] or [WORDS.index("zebra")]

    encode_caption = encode

    def decode(self, tokens):
        return " ".join(WORDS[token] for token in tokens)

    def words(self, tokens):
        return [Word(WORDS[token], position, position + 1) for position, token in enumerate(tokens)]


@dataclass
class BigramStepper:
    table: torch.Tensor

    def __call__(self, tokens):
        return self.table[tokens].log_softmax(dim=2)

    def follow(self, parents):
        pass

    def select(self, photos):
        return self


class Bigrams(nn.Module):
    max_tokens, has_dropout, pieces = 10, False, Words()

    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.zeros(len(WORDS), len(WORDS)))
        self.alphabet = Alphabet(0, 1, torch.arange(len(WORDS)) == 0, torch.zeros(len(WORDS), dtype=torch.bool))

    def tags(self, batch):
        return [[] for _ in range(len(batch))]

    def encode(self, batch):
        return "no context"

    def predict(self, context, photos, captions, skip):
        rows = []
        for number, caption in enumerate(captions):
            rows += [([0, *caption][at], caption[at], number) for at in range(skip[number], len(caption))]
        before, targets, owners = torch.tensor(rows).T
        return Predictions(self.table[before].log_softmax(dim=1), targets, owners)

    def stepper(self, context, max_length, constraints=()):
        return BigramStepper(self.table)

    def can_learn(self, tokens):
        return True


@dataclass
class Learner:
    writer: Bigrams = field(default_factory=Bigrams)
    max_length: int = 5

    def note(self, name, value):
        pass

    def note_example(self, name, text):
        pass


class Likes(noc.Association):
    def __init__(self, word):
        self.word = word

    def __call__(self, batch, photos, captions):
        return torch.tensor([float(self.word in caption.split()) for caption in captions])


class Fills(noc.Paraphraser):
    def fill(self, sentences):
        return [[word or "sleeps" for word in words] for words in sentences]


ZEBRA = noc.Detections(["zebra"], [1], [(0, 0, 1, 1)])
RECORDS = [noc.Record(1, "", ["a dog runs"]), noc.Record(2, "", labels=["zebra"])]
BATCH = noc.Batch.of(RECORDS, [Features(np.zeros(1), np.zeros((1, 1)), ZEBRA.boxes, ZEBRA)] * 2)
DATA = TrainingData(noc.Records.of(RECORDS[:1]), True, ["zebra"], uncaptioned_batches=lambda: [BATCH.take([1])])


def no_vectors():
    raise AssertionError("no part declared them")


def trained(learner, loss, rewards=None, association=None, steps=40):
    objectives = Objectives({"loss": loss}, rewards or {}, association)
    objectives.setup(Resources(learner.writer, DATA), no_vectors)
    optimizer = torch.optim.Adam(learner.writer.parameters(), 0.3)
    for _ in range(steps):
        for term in objectives.terms(noc.LossInput(learner, BATCH), epoch=0).values():
            optimizer.zero_grad()
            term.backward()
            optimizer.step()
    return learner.writer.pieces.decode(noc.LossInput(learner, BATCH).greedy[0])


@pytest.fixture
def learner():
    torch.manual_seed(0)
    learner = Learner()
    assert trained(learner, noc.CrossEntropy(label_smoothing=0.3)) == "a dog runs"
    return learner


def test_a_reward_teaches_it(learner):
    rewards = {"association_reward": noc.AssociationReward()}
    assert "zebra" in trained(learner, noc.SelfCritical(8), rewards, Likes("zebra"))


def test_self_training_teaches_it(learner):
    assert "zebra" in trained(learner, noc.SelfTraining())


@pytest.mark.parametrize(("liked", "expected"), [("sleeps", "a dog sleeps"), ("runs", "a dog runs")])
def test_a_paraphrase_teaches_it_if_the_gate_opens(learner, liked, expected, monkeypatch):
    loss = noc.Paraphrasing(Fills())
    monkeypatch.setattr(loss, "maskable", lambda words: [2])
    assert trained(learner, loss, association=Likes(liked)).startswith(expected)


def test_per_token_divides_by_the_samples_length(learner, monkeypatch):
    monkeypatch.setattr(noc.LossInput, "sample", lambda step, *_, **__: [[[2, 4], [2, 5, 6]]] * len(step))
    losses = []
    for per_token in (False, True):
        objectives = Objectives({"": noc.SelfCritical(1, per_token)}, {"": noc.AssociationReward()}, Likes("zebra"))
        objectives.setup(Resources(learner.writer, DATA), no_vectors)
        losses.append(objectives.terms(noc.LossInput(learner, BATCH), 0)[""].item())
    assert losses[0] > 0
    assert losses[1] == pytest.approx(losses[0] / 4)


def test_published_masking_needs_a_masked_language_model(learner):
    with pytest.raises(noc.InputError, match="masked language model"):
        trained(learner, noc.CrossEntropy("published"))


def test_a_part_is_handed_what_it_declares_and_no_more():
    class Keeps(noc.Loss):
        def __init__(self, with_vectors):
            super().__init__()
            self.with_vectors = with_vectors

        def needs(self):
            return Needs(word_vectors=self.with_vectors)

        def setup(self, resources):
            self.handed = resources

    losses, vectors = {"a": Keeps(True), "b": Keeps(False)}, WordVectors(["dog"], torch.ones(1, 1))
    Objectives(losses, {"r": noc.CiderReward()}, Likes("a")).setup(Resources(Bigrams(), DATA), lambda: vectors)
    assert [loss.handed.word_vectors for loss in losses.values()] == [vectors, None]
    assert (losses["a"].handed.association, losses["a"].handed.rewards) == (None, {})


def test_a_loss_without_its_photos_is_refused_and_a_reward_gets_a_warning():
    resources = Resources(Bigrams(), replace(DATA, has_uncaptioned=False))
    with pytest.raises(noc.InputError, match="uncaptioned_batch_size"):
        Objectives({"self_training": noc.SelfTraining()}, {}, None).setup(resources, no_vectors)
    rewards = {"reward": noc.AssociationReward(photos="uncaptioned")}
    with pytest.warns(UserWarning, match="model.reward has no effect"):
        Objectives({"": noc.SelfCritical()}, rewards, Likes("a")).setup(resources, no_vectors)
