"""Training moves what it should."""

from dataclasses import replace

import pytest
import torch

import noc_lightning as noc
from noc_lightning.decoding.repeats import with_repeat_penalty
from noc_lightning.decoding.stepper import Hypothesis
from noc_lightning.objectives.loss_input import LossInput
from noc_lightning.objectives.losses import self_training
from noc_lightning.objectives.rewards.base import Rollouts
from tests.helpers import trainer


class SaysThe(noc.Paraphraser):
    def fill(self, sentences):
        return [[word or "the" for word in words] for words in sentences]


class Prefers(noc.Association):
    def __init__(self, word, by):
        self.word, self.by = word, by

    def __call__(self, batch, photos, captions):
        return torch.tensor([self.by * caption.split().count(self.word) for caption in captions])


@pytest.fixture
def data(demo):
    return noc.DemoDataModule(demo, batch_size=8, uncaptioned_batch_size=8)


@pytest.fixture
def trained(p2c_run, data):
    """A prepared module with the given losses, and a batch for it."""

    def make(**settings):
        torch.manual_seed(0)
        usual = {"word_vectors": "vectors.txt", "whole_photo_region": True, "dropout": 0, "max_length": 14}
        module = noc.P2CModule("tiny-bert", init_from=p2c_run / "checkpoints/last.ckpt", **usual, **settings)
        module.prepare(data)
        return module, next(iter(data.train_dataloader()))

    return make


def log_probability(module, batch, row, text, skip=0):
    return LossInput(module, batch).predict([row], [module.writer.pieces.encode(text)], [skip]).of_targets.sum().item()


@pytest.mark.parametrize("loss", [{"vivo": noc.Vivo()}, {"cross_entropy": noc.CrossEntropy("published")}])
def test_the_masked_losses_fall(data, tmp_path, loss):
    torch.manual_seed(0)
    module, batch = noc.P2CModule("tiny-bert", learning_rate=0.005, **loss), next(iter(data.eval_loader("val")))
    module.prepare(data)
    (before,) = module.eval().losses(batch).values()
    trainer(tmp_path, max_epochs=2, limit_val_batches=0).fit(module.train(), data)
    (after,) = module.eval().losses(batch).values()
    assert after < 0.8 * before


def test_an_open_gate_teaches_the_new_word(trained, monkeypatch):
    loss = noc.Paraphrasing(SaysThe("tiny-bert"), margin=0.1)
    module, batch = trained(paraphrasing=loss, association=Prefers("the", 0.5))
    monkeypatch.setattr(loss, "maskable", lambda words: [0])
    photo = batch.take([8])
    expected = -torch.tensor(0.4).tanh() * log_probability(module, photo, 0, "the")
    assert module.losses(photo)["paraphrasing"].item() == pytest.approx(expected.item(), rel=1e-4)


def test_a_closed_gate_gives_no_gradient(trained, data, tmp_path):
    module, _ = trained(paraphrasing=noc.Paraphrasing(SaysThe("tiny-bert")), association=Prefers("the", -0.5))
    before = {key: weight.clone() for key, weight in module.state_dict().items()}
    fitting = trainer(tmp_path, max_steps=2, limit_val_batches=0)
    fitting.fit(module, data)
    assert fitting.callback_metrics["train/open_gates"] == 0
    assert all(torch.equal(weight, before[key]) for key, weight in module.state_dict().items())
    assert "(gate 0.00)" in (tmp_path / "samples.txt").read_text()


def test_nouns_and_object_names_are_never_masked(trained):
    loss = noc.Paraphrasing(noc.Paraphraser("tiny-bert"), gate="none")
    pieces = trained(paraphrasing=loss)[0].writer.pieces
    words = pieces.words(pieces.encode("a zebra is standing on the grass"))
    assert [words[at].text for at in loss.maskable(words)] == ["a", "is", "standing", "on", "the"]
    loss.masked = "verbs"
    assert [words[at].text for at in loss.maskable(words)] == ["standing"]


def test_the_policy_gradient_worked_example(trained, monkeypatch):
    reward = noc.AssociationReward(weight=2, cap=1.5)
    module, batch = trained(self_critical=noc.SelfCritical(), association_reward=reward, association=Prefers("a", 1))
    greedy, drawn = (module.writer.pieces.encode(text) for text in ("a dog", "a a a"))
    monkeypatch.setattr(LossInput, "sample", lambda *_, **__: [[greedy, drawn]])
    photo = batch.take([0])
    log_p = LossInput(module, photo).predict([0], [[*drawn, module.writer.pieces.end]]).of_targets.sum()
    assert torch.isclose(module.losses(photo)["self_critical"], -2 * (1.5 - 1) * log_p)


def test_a_reward_rises(trained, data, tmp_path):
    settings = {"association_reward": noc.AssociationReward(), "association": Prefers("there", 1)}
    module, batch = trained(self_critical=noc.SelfCritical(4), learning_rate=0.002, **settings)

    def share():
        drawn = [caption for own in LossInput(module, batch).sample(8) for caption in own]
        return sum("there" in module.writer.pieces.decode(caption) for caption in drawn) / len(drawn)

    before = share()
    trainer(tmp_path, max_steps=12, limit_val_batches=0).fit(module, data)
    assert share() > before + 0.3


def test_each_reward_goes_to_its_photos_and_ranks_captions(trained):
    rewards = {"cider_reward": noc.CiderReward(), "repetition_reward": noc.RepetitionReward()}
    rewards |= {"association_reward": noc.AssociationReward(), "association": noc.VifidelAssociation()}
    module, batch = trained(self_critical=noc.SelfCritical(), **rewards)
    given = {
        name: [own.applies_to(batch.records[row]) for row in (0, 8)] for name, own in module.objectives.rewards.items()
    }
    assert given == {"cider_reward": [1, 0], "association_reward": [1, 1], "repetition_reward": [0, 1]}
    rollouts = Rollouts(batch, [0, 0], [batch.references[0][0], "green green green"], [True, True])
    for reward in module.objectives.rewards.values():
        good, bad = reward(rollouts)
        assert good > bad


def test_self_training_teaches_words_that_no_caption_has(p2c_run, demo):
    module = noc.P2CModule.load_from_checkpoint(p2c_run / "checkpoints/last.ckpt", max_constraints=0)
    captions = module.caption(next(iter(noc.DemoDataModule(demo).eval_loader("test"))))
    assert {item.name for caption in captions for item in caption.novel} == {"zebra", "bus", "pizza"}


@pytest.mark.parametrize(("weight", "expected"), [(0, "two zebras standing"), (2, "a zebra on the grass")])
def test_self_training_puts_the_name_in_the_best_stand_ins_place(trained, monkeypatch, weight, expected):
    loss = noc.SelfTraining(stand_ins=2, association_weight=weight)
    module, batch = trained(self_training=loss, association=noc.VifidelAssociation())
    photo, pieces, asked, shown = batch.take([8]), module.writer.pieces, [], []
    photo.detections[0] = noc.Detections(["zebra", "cat"], [1, 1], [(0, 0, 1, 1)] * 2)
    photo.records[0] = replace(photo.records[0], labels=["zebra"])
    written = {"horse": ("two horses standing", [-1, -1]), "dog": ("a dog on the grass", [-2])}

    def search(*arguments):
        asked.append(set(map(pieces.decode, arguments[-1][0][0])))
        text, scores = written[shown[-1][0]]
        return [Hypothesis(pieces.encode(text), scores)]

    encode = module.writer.encode
    loss._association = lambda batch, photos, texts: torch.tensor([float("grass" in text) for text in texts])
    monkeypatch.setattr(module.writer, "encode", lambda batch, tags=(): shown.extend(tags) or encode(batch))
    monkeypatch.setattr(self_training, "beam_search", search)
    ((_, caption),) = loss.write(LossInput(module, photo))
    assert caption.text == expected
    assert sorted(shown) == [["dog", "cat"], ["horse", "cat"]]
    assert asked == [{"zebra", "zebras", tags[0], f"{tags[0]}s"} for tags in shown]


def test_self_training_keeps_its_first_captions(trained, data, tmp_path):
    module, batch = trained(self_training=noc.SelfTraining(), learning_rate=0.05)
    module.losses(batch)
    first = dict(module.objectives.losses["self_training"].captions)
    fitting = trainer(tmp_path, max_steps=3, limit_val_batches=0)
    fitting.fit(module, data)
    fitting.save_checkpoint(tmp_path / "last.ckpt")
    assert (
        first
        and noc.P2CModule.load_from_checkpoint(tmp_path / "last.ckpt").objectives.losses["self_training"].captions
        == first
    )


def test_the_repeat_penalty_spares_function_words(trained):
    module, batch = trained()
    writer, tokens = module.writer, module.writer.pieces.encode("a dog")
    with torch.no_grad():
        steps = [
            with_repeat_penalty(writer.stepper(writer.encode(batch.take([0])), 5), writer.alphabet, penalty)
            for penalty in (0, 2)
        ]
        plain, penalised = ([step(torch.tensor([[token]])) for token in tokens][-1][0, 0] for step in steps)
    assert (plain - penalised)[tokens].tolist() == pytest.approx([0, 2], abs=1e-5)


@pytest.mark.parametrize("score", ["cosine", "bank", "batch"])
def test_clip_scores_use_the_stored_image_vectors(trained, data, tiny, score):
    model = noc.TransformersClip(str(tiny / "clip"))
    association = noc.ClipAssociation(model, score, scale=2, bank_size=1000)
    _, batch = trained(paraphrasing=noc.Paraphrasing(noc.Paraphraser("tiny-bert")), association=association)
    records, texts = list(data.records("uncaptioned")), ["a dog", "a bus"]
    cosines = model.to("cpu").embed_texts(texts) @ model.embed_images([record.load() for record in records]).T
    own = [records.index(batch.records[row]) for row in (8, 9)]
    pair = model.scale * cosines[:, own]
    expected = {
        "cosine": cosines[:, own],
        "bank": (model.scale * cosines).softmax(1)[:, own],
        "batch": (pair.softmax(0) + pair.softmax(1)) / 2,
    }
    assert torch.allclose(association(batch, [8, 9], texts), 2 * expected[score].diagonal(), atol=5e-3)


def test_srpl_learns_to_tell_a_photos_caption(trained, data, tmp_path):
    torch.manual_seed(0)
    fitting = trainer(tmp_path, max_epochs=6, limit_val_batches=0)
    fitting.fit(noc.SrplModule(16, 32, min_word_count=1, learning_rate=0.01), data)
    fitting.save_checkpoint(tmp_path / "srpl.ckpt")
    association = noc.SrplAssociation(tmp_path / "srpl.ckpt")
    module, batch = trained(
        self_critical=noc.SelfCritical(), association_reward=noc.AssociationReward(), association=association
    )
    pairs = [(photo, own[0]) for photo in range(8) for own in batch.references[:8]]
    scores = module.association(batch, *zip(*pairs, strict=True)).view(8, 8)
    assert (scores.diagonal() > scores.mean(dim=1)).sum() >= 7
