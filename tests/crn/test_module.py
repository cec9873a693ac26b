from dataclasses import replace

import pytest
import torch

import noc_lightning as noc
from noc_lightning.crn.network import LstmStepper
from tests.helpers import trainer


@pytest.fixture(scope="module")
def batch(demo):
    return next(iter(noc.DemoDataModule(demo).eval_loader("test")))


def load(run, **overrides):
    return noc.CRNModule.load_from_checkpoint(run / "checkpoints/best.ckpt", **overrides)


@pytest.mark.parametrize("beam_size", [1, 3])
def test_revision_names_what_the_captioner_has_no_word_for(crn_run, batch, beam_size):
    module = load(crn_run, beam_size=beam_size)
    captions = module.caption(batch)
    assert {"zebra", "bus", "pizza"}.isdisjoint(module.vocabulary.words)
    assert [list(caption.objects) for caption in captions] == batch.labels
    assert {item.name for caption in captions for item in caption.novel} == {"zebra", "bus", "pizza"}
    assert [module.caption(batch.take([row]))[0].text for row in range(6)] == [own.text for own in captions[:6]]


def test_stepping_equals_reading_the_whole_caption(crn_run, batch):
    module = load(crn_run)
    seen, words = module._see(batch), torch.randint(len(module.vocabulary), (len(batch), 5))
    step, labels, hidden = LstmStepper.begin(module.network, seen, 0.15), [], []
    for column in words.split(1, dim=1):
        labels.append(step.labels)
        hidden.append(step.advance(column))
    assert torch.allclose(module.network.read(words, torch.cat(labels, 1), seen), torch.cat(hidden, 1), atol=1e-5)


def test_the_lstm_can_be_constrained_to_words_of_its_vocabulary(crn_run, batch):
    photo = batch.take([batch.labels.index(["dog"])])
    photo.detections[0] += noc.Detections(["taxi", "zebra"], [0.4, 0.4], [(0, 0, 0.1, 0.1)] * 2)
    assert "taxi" not in load(crn_run).caption(photo)[0].trace.words
    assert {"taxi", "taxis"} & set(load(crn_run, max_constraints=3, beam_size=3).caption(photo)[0].trace.words)


def test_a_novel_detection_is_no_wrong_answer_in_training(demo):
    module = noc.CRNModule("vectors.txt", hidden_size=16, embedding_size=16)
    module.prepare(data := noc.DemoDataModule(demo))
    batch = next(iter(data.train_dataloader()))

    def loss(name):
        also = noc.Detections([name], [1], [(0, 0, 0.1, 0.1)])
        return module.eval().losses(replace(batch, detections=[own + also for own in batch.detections]))["matching"]

    assert loss("zebra") == module.losses(batch)["matching"] < loss("dog")


@pytest.mark.parametrize("pseudo_objects", [True, False])
def test_the_published_network_and_lrcn_learn(demo, batch, tmp_path, pseudo_objects):
    torch.manual_seed(0)
    data = noc.DemoDataModule(demo)
    module = noc.CRNModule("vectors.txt", 0, 1, 30, 16, 4, 32, pseudo_objects=pseudo_objects, learning_rate=0.01)
    module.prepare(data)
    before = module.eval().losses(batch)
    trainer(tmp_path, max_epochs=4, limit_val_batches=0).fit(module.train(), data)
    after = module.eval().losses(batch)
    assert list(after) == (["caption", "perplexity", "matching"] if pseudo_objects else ["caption"])
    assert all(after[name] < before[name] for name in after.keys() - {"matching"})
    assert pseudo_objects or not any(caption.trace.replacements for caption in module.caption(batch))
