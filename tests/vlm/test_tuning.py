"""`VLMModule`, on the default captioner's real classes with tiny random weights."""

from functools import partial

import pytest
import torch

import noc_lightning as noc
from noc_lightning.core.defaults import PINNED_REVISIONS, SMALL_MODEL
from noc_lightning.decoding.scoring import token_scores
from noc_lightning.networks.fingerprints import fingerprint
from noc_lightning.networks.image_to_text.decoder import log_probabilities, read_captions
from noc_lightning.networks.image_to_text.model import PretrainedModel
from noc_lightning.objectives.reference import trained_weights
from noc_lightning.photos.loading import load_photo
from noc_lightning.training.export import export
from tests.drafting.documented import documented_inputs
from tests.helpers import read, trainer, weights, write


def prepared(captioners, demo, **settings):
    module, data = noc.VLMModule(captioners / "idefics3", **settings), noc.DemoDataModule(demo, eval_batch_size=3)
    data.setup("fit")
    module.prepare(data)
    return module, next(iter(data.eval_loader("val")))


@pytest.mark.parametrize("family", ["idefics3", "llava"])
@torch.no_grad()
def test_captions_that_share_a_prompt_score_as_the_model_scores_each_alone(captioners, demo, family):
    model = PretrainedModel(str(captioners / family))
    photos = [load_photo(demo / f"images/00000{number}.png") for number in (1, 2, 3)]
    rows = [2, 0, 2, 2]
    captions = [model.tokens.encode(text) for text in ("a dog", "two cats on a couch", "a", "the horse is lying")]
    hidden = read_captions(model.network, model.prompts(model.image_tokens(photos)), rows, captions)
    by_caption = log_probabilities(model.network, hidden).split([len(caption) for caption in captions])
    for row, caption, ours in zip(rows, captions, by_caption, strict=True):
        given = documented_inputs(family, captioners, [photos[row]])
        tokens = torch.cat([given.pop("input_ids"), torch.tensor([caption[:-1]], dtype=torch.long)], dim=1)
        theirs = model.network(tokens, pixel_values=given["pixel_values"]).logits[0, -len(caption) :].log_softmax(1)
        assert torch.allclose(ours, theirs, atol=1e-4)


@torch.no_grad()
def test_training_scores_a_caption_as_decoding_does(captioners, demo):
    module, batch = prepared(captioners, demo)
    writer = module.writer
    for weight in writer.parameters():
        weight.normal_(std=0.1)
    captions = [writer.pieces.encode_caption(text) for text in ("a dog.", "two 3.5 cats", "the horse")]
    context = writer.encode(batch)
    stepped = token_scores(writer.stepper(context, 24), writer.alphabet, captions)
    at_once = writer.predict(context, range(3), [[*caption, writer.pieces.end] for caption in captions], [0, 2, 0])
    assert at_once.of_targets.tolist() == pytest.approx(stepped[0] + stepped[1][2:] + stepped[2], abs=1e-4)
    assert at_once.log_probabilities.exp().sum(dim=1) == pytest.approx(1, abs=1e-4)
    assert [word.text for word in writer.pieces.words(captions[0])] == ["a", "dog"]


def test_the_checkpoint_holds_the_adapter_alone_and_captions_as_test_does(lightning, vlm_run, demo, tmp_path):
    saved = weights(vlm_run / "checkpoints/best.ckpt")
    assert len(saved) == 2 * 7 and all("lora_" in name and "text_model" in name for name in saved)
    assert all(weight.any() for weight in saved.values())
    assert lightning("test", f"--ckpt_path={vlm_run}", f"--trainer.default_root_dir={tmp_path}").status == 0
    rows = read(tmp_path / "test/captions.json")[:6]
    photos = [demo / f"images/{row['image_id']:06}.png" for row in rows]
    assert [result.text for result in noc.Captioner.load(vlm_run)(photos)] == [row["caption"] for row in rows]


def test_a_tuned_model_takes_names(lightning, vlm_run, demo, tiny):
    flags = [f"--ckpt_path={vlm_run / 'checkpoints/last.ckpt'}", f"--finder={tiny / 'clip'}"]
    outcome = lightning("caption", demo / "images/000001.png", *flags, "--must-mention=Éclair No. 5")
    assert outcome.status == 0 and "Éclair No. 5" in outcome.out


def test_the_tower_runs_once_and_the_encoder_never(captioners, demo, tmp_path, monkeypatch):
    seen, run = [], PretrainedModel.image_tokens
    monkeypatch.setattr(PretrainedModel, "image_tokens", lambda self, photos: seen.extend(photos) or run(self, photos))
    monkeypatch.setattr(noc.TimmEncoder, "load", None)
    monkeypatch.setattr(noc.DemoDetector, "detect", None)
    for prompt in (None, "describe this"):
        data = noc.DemoDataModule(demo, store=tmp_path / "store", subset={"train": 7, "val": 2})
        trainer(tmp_path, max_epochs=2).fit(noc.VLMModule(captioners / "idefics3", prompt=prompt), data)
    assert len(seen) == 9


def test_the_reference_holds_a_reward_back(captioners, demo, tmp_path):
    class Short(noc.Reward):
        def __call__(self, rollouts):
            return [-len(caption) / 10 for caption in rollouts.captions]

    def drift(kl_weight):
        torch.manual_seed(0)
        loss = noc.SelfCritical(4, baseline="mean", kl_weight=kl_weight)
        module, batch = prepared(captioners, demo, self_critical=loss, extra_rewards=[Short()], max_length=6)
        given, captions = noc.LossInput(module, batch), [module.writer.pieces.encode("a dog on a couch")] * 3
        start, before = trained_weights(module.writer), given.predict(range(3), captions).log_probabilities.detach()
        optimizer = torch.optim.Adam(module.parameters(), 0.003)
        for _ in range(40):
            optimizer.zero_grad()
            sum(module.losses(batch).values()).backward()
            optimizer.step()
        if kl_weight:
            assert all(torch.equal(start[name], weight) for name, weight in loss.state_dict()["reference"].items())
        after = given.predict(range(3), captions).log_probabilities.detach()
        return float((after.exp() * (after - before))[::5].sum())

    assert drift(30) < drift(0) / 3


@pytest.fixture
def taught_from_labels(captioners, tiny, demo, tmp_path, monkeypatch):
    for number in (1, 2, 3):
        write(tmp_path / f"photos/{number}.png", (demo / f"images/00000{number}.png").read_bytes())
    labels = write(tmp_path / "labels.csv", "file,name\nphotos/1.png,Boston terrier\nphotos/2.png,\n")
    monkeypatch.setattr("noc_lightning.drafting.pretrained.whole_sentence", lambda *_, **__: "A terrier sleeps.")
    loss = noc.SelfTraining(objects="labels")
    module = noc.VLMModule(captioners / "idefics3", self_training=loss, word_model=str(tiny / "clip"))
    data = noc.FolderDataModule(tmp_path / "photos", labels=labels, batch_size=0, uncaptioned_batch_size=3)
    with monkeypatch.context() as patch:
        patch.setattr(noc.FasterRCNNDetector, "load", None)
        (fitting := trainer(tmp_path)).fit(module, data)
    fitting.save_checkpoint(tmp_path / "taught.ckpt")
    return loss


def test_self_training_teaches_labels_with_no_detector(taught_from_labels):
    assert taught_from_labels.captions == {"1.png": "A Boston terrier sleeps."}


@pytest.mark.parametrize("is_exported", [False, True])
def test_a_name_from_labels_is_written_only_where_it_is_found(taught_from_labels, tmp_path, monkeypatch, is_exported):
    source, photo = tmp_path / "taught.ckpt", tmp_path / "photos/3.png"
    if is_exported:
        export(source, source := tmp_path / "exported")
    finding, missing = (noc.Captioner.load(source, threshold=at, detector=noc.DemoDetector()) for at in (0, 1))
    for draft in ("A Boston terrier sleeps.", "A terrier sleeps."):
        monkeypatch.setattr("noc_lightning.drafting.pretrained.whole_sentence", lambda *_, text=draft, **__: text)
        assert finding(photo).text == "A Boston terrier sleeps."
        assert missing(photo).text == "A terrier sleeps."
    assert not finding.revise(photo, "Our terrier sleeps.").trace.placements
    assert finding.revise(photo, "Our terrier sleeps.", "Boston terrier").trace.placements


@pytest.mark.parametrize(
    ("family", "settings", "phrase"),
    [("blip", {}, "cannot be tuned"), ("idefics3", {"targets": ["query"]}, "no query. Choose from down_proj")],
)
def test_what_cannot_be_tuned_is_refused(captioners, demo, tmp_path, family, settings, phrase):
    with pytest.raises(noc.InputError, match=phrase):
        trainer(tmp_path).fit(noc.VLMModule(captioners / family, **settings), noc.DemoDataModule(demo))


def test_the_repetition_reward_needs_no_file_of_vectors(captioners, demo):
    reward = noc.RepetitionReward(photos="all")
    module, batch = prepared(captioners, demo, self_critical=noc.SelfCritical(), repetition_reward=reward)
    twice, once = reward(noc.Rollouts(batch, [0, 0], ["dog dog horse horse", "dog cats horse couch"], [True, True]))
    assert twice == pytest.approx(0, abs=1e-5) and once > 0.5
    assert not module.objectives.state_dict()["word_vectors"]


def test_stored_image_tokens_outlive_a_change_of_our_code(captioners):
    """The code of a class is part of a store's key only where the class is a user's."""
    folder = str(captioners / "idefics3")
    assert PretrainedModel(folder, "any prompt").fingerprint() == {"name": fingerprint(folder), "revision": None}
    assert PretrainedModel(SMALL_MODEL).fingerprint() == {
        "name": SMALL_MODEL,
        "revision": PINNED_REVISIONS[SMALL_MODEL],
    }


def test_a_captioner_runs_in_the_precision_that_is_asked(captioners, vlm_run, demo):
    folder, photo = captioners / "idefics3", demo / "images/000001.png"
    for load in (partial(noc.Captioner.from_pretrained, folder), partial(noc.Captioner.load, vlm_run)):
        captioner = load(precision="bf16")
        network = captioner.drafter.model.network
        assert {weight.dtype for weight in network.parameters()} == {torch.bfloat16}
        assert network.get_decoder().rotary_emb.inv_freq.dtype == torch.float32
        assert captioner(photo).text
        with pytest.raises(noc.InputError, match="precision must be"):
            load(precision="8")


def test_merging_the_adapter_changes_no_caption(vlm_run, demo):
    module = noc.VLMModule.load_from_checkpoint(vlm_run / "checkpoints/last.ckpt")
    photos = [demo / f"images/00000{number}.png" for number in (1, 2, 3)]
    with torch.no_grad():
        for weight in module.parameters():
            weight.normal_(std=0.3, generator=torch.Generator().manual_seed(0))
    before = [result.text for result in noc.Captioner(module)(photos)]
    module.end_training(precision=None)
    assert not any("lora" in name for name, _ in module.writer.model.network.named_modules())
    assert [result.text for result in noc.Captioner(module)(photos)] == before
