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
    seen, words = module._encode(batch), torch.randint(len(module.vocabulary), (len(batch), 5))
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


def with_rival_boxes(batch):
    """One more region for each photo, with the opposite features, and detected as a taxi."""
    rival = noc.Detections(["taxi"], [0.5], [(0, 0, 0.1, 0.1)])
    return replace(
        batch,
        regions=torch.cat([-batch.regions[:, :1], batch.regions], dim=1),
        boxes=torch.cat([torch.tensor(rival.boxes).expand(len(batch), 1, 4), batch.boxes], dim=1),
        region_counts=[count + 1 for count in batch.region_counts],
        detections=[found + rival for found in batch.detections],
    )


@pytest.mark.parametrize("pseudo_objects", [True, False])
def test_the_published_network_and_lrcn_learn(demo, tmp_path, pseudo_objects, monkeypatch):
    torch.manual_seed(0)
    data = noc.DemoDataModule(demo)
    module = noc.CRNModule("vectors.txt", 0, 1, 30, 16, 4, 32, pseudo_objects=pseudo_objects, learning_rate=0.01)
    module.prepare(data)
    # The drawings show one class each, and matching has nothing to choose unless there is a rival box.
    batch = with_rival_boxes(next(iter(data.eval_loader("train"))))
    before = module.eval().losses(batch)
    monkeypatch.setattr(module, "on_before_batch_transfer", lambda batch, _: with_rival_boxes(batch))
    trainer(tmp_path, max_epochs=6, limit_val_batches=0).fit(module.train(), data)
    after = module.eval().losses(batch)
    assert list(after) == (["caption", "perplexity", "matching"] if pseudo_objects else ["caption"])
    assert all(after[name] < 0.8 * before[name] for name in after)
    assert any(caption.trace.replacements for caption in module.caption(batch)) == pseudo_objects
