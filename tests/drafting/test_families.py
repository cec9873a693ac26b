"""Each family's real classes, tiny and with random weights."""

import json
import shutil

import pytest
import torch

import noc_lightning as noc
from noc_lightning.core.errors import ModelError
from noc_lightning.decoding.scoring import token_scores
from noc_lightning.decoding.search import Search
from noc_lightning.drafting.pretrained import PretrainedDrafter
from noc_lightning.networks.image_to_text.model import PretrainedModel
from noc_lightning.photos.loading import load_photo
from tests.drafting.documented import documented_inputs
from tests.helpers import write
from tests.tiny_models import CAPTIONERS

every_family = pytest.mark.parametrize("family", CAPTIONERS)


@pytest.fixture(scope="module")
def photos(demo):
    first, second = (load_photo(demo / f"images/00000{number}.png") for number in (1, 2))
    return [first, second.resize((40, 130))]


@every_family
@torch.no_grad()
def test_stepping_gives_the_scores_of_the_models_own_generate(captioners, photos, family):
    model = PretrainedModel(str(captioners / family))
    step, given = model.begin(photos), documented_inputs(family, captioners, photos)
    settings = {"max_new_tokens": 6, "min_new_tokens": 6, "output_logits": True, "return_dict_in_generate": True}
    theirs = model.network.generate(**given, **settings, forced_eos_token_id=None)
    skipped = family == "florence2"  # its forced first token
    scores, tokens = torch.stack(theirs.logits, 1).log_softmax(2)[:, skipped:], theirs.sequences[:, skipped - 6 :]

    assert torch.allclose(step(tokens[:, :1])[:, 0], scores[:, 0], atol=1e-4)
    step.follow(torch.zeros(2, 3, dtype=torch.long))  # three hypotheses, of which the last one follows theirs
    written = torch.stack([tokens[:, 0] * 0 + 8, tokens[:, 0] * 0 + 9, tokens[:, 0]], dim=1)
    assert torch.allclose(step(written)[:, 2], scores[:, 1], atol=1e-4)
    step.follow(torch.full((2, 1), 2))
    second_photo = step.select(torch.tensor([1]))
    assert torch.allclose(second_photo(tokens[1:, 1:2])[:, 0], scores[1:, 2], atol=1e-4)
    assert torch.allclose(step(tokens[:, 1:2])[:, 0], scores[:, 2], atol=1e-4)
    assert not torch.allclose(scores[0], scores[1], atol=1e-3)


@torch.no_grad()
def test_given_captions_score_as_in_one_forward_pass(captioners, photos):
    model = PretrainedModel(str(captioners / "llava"))
    step, captions = model.begin(photos[:1]), [model.tokens.encode(text) for text in ("a dog", "two cats on a couch")]
    alphabet, _ = model.tokens.marks(step.vocabulary, model.device)
    given = documented_inputs("llava", captioners, photos[:1])
    prompt, pixels = given["input_ids"], given["pixel_values"]
    for caption, ours in zip(
        captions, token_scores(step.select(torch.tensor([0, 0])), alphabet, captions), strict=True
    ):
        logits = model.network(torch.cat([prompt, torch.tensor([caption])], dim=1), pixel_values=pixels).logits
        theirs = logits[0, prompt.shape[1] - 1 :].log_softmax(1)[range(len(ours)), [*caption, alphabet.end]]
        assert ours == pytest.approx(theirs.tolist(), abs=1e-4)


@pytest.mark.parametrize("family", ["idefics3", "llava"])
@torch.no_grad()
def test_the_judge_scores_sentences_as_the_models_own_forward_pass_does(captioners, photos, family):
    """Where a sentence ends, any token that would end it counts."""
    model = PretrainedModel(str(captioners / family))
    drafter, given = PretrainedDrafter(model, Search(8)), documented_inputs(family, captioners, photos[1:])
    captions = [*map(model.tokens.encode, ("a dog on a couch", "a dog", "a cat on a couch", "a dog")), []]
    texts = [model.processor.decode([token]) for token in range(len(model.processor.tokenizer))]
    endings = [token for token, text in enumerate(texts) if text in ("</s>", "\n", ".", "!", "?")]
    for caption, ours in zip(captions, drafter.token_scores(model.begin(photos), 1, captions), strict=True):
        tokens = torch.cat([given["input_ids"], torch.tensor([caption], dtype=torch.long)], dim=1)
        scores = model.network(tokens, pixel_values=given["pixel_values"]).logits[0, -len(caption) - 1 :].log_softmax(1)
        theirs = [*scores[range(len(caption)), caption].tolist(), float(scores[-1, endings].logsumexp(0))]
        assert ours == pytest.approx(theirs, abs=1e-4)


@every_family
def test_every_family_writes_a_sentence_with_the_names_as_typed(captioners, tiny, photos, family):
    captioner = noc.Captioner.from_pretrained(captioners / family, finder=str(tiny / "clip"), beam_size=2)
    names = ["Éclair No. 5", "okapi"]
    for result in captioner(photos, must_mention=names):
        assert "Éclair No. 5" in result.text and ("okapi" in result.text or result.text.startswith("Okapi"))
        assert result.text.endswith(".")
        assert {placement.name for placement in result.trace.placements} == set(names)


@pytest.mark.parametrize("family", ["blip", "git"])
def test_a_plain_captioner_goes_on_from_the_prompt(captioners, photos, family):
    assert noc.Captioner.from_pretrained(captioners / family, prompt="two dogs")(photos[0]).text.startswith("Two dogs")


def test_a_prompt_is_the_instruction_and_its_markers_stay_text(captioners, photos):
    model = PretrainedModel(str(captioners / "llava"), prompt="describe <image> this </s>")
    prompt = model.prompt_tokens
    assert "describe < image> this < /s>" in model.processor.decode(prompt)
    assert prompt.count(model.processor.tokenizer.image_token_id) == 4


def test_an_unsupported_model_is_called_so(tiny, tmp_path):
    empty = write(tmp_path / "empty/notes.txt", "").parent
    for folder, phrase in ((tiny / "clip", "not supported"), (empty, "config.json")):
        with pytest.raises(ModelError, match=phrase) as caught:
            noc.Captioner.from_pretrained(folder)
        assert "network" not in str(caught.value)


def test_no_remote_code_runs_unless_asked_for(captioners, tmp_path, monkeypatch):
    folder = shutil.copytree(captioners / "git", tmp_path / "theirs")
    config = json.loads((folder / "config.json").read_text())
    write(folder / "config.json", config | {"model_type": "theirs", "auto_map": {"AutoConfig": "theirs.Config"}})
    write(folder / "theirs.py", f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    with pytest.raises(ModelError, match="--trust_remote_code"):
        noc.Captioner.from_pretrained(folder)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(ModelError):
        noc.Captioner.from_pretrained(folder, trust_remote_code=True)
    assert (tmp_path / "ran").exists()


@pytest.mark.gpu
@every_family
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_every_family_on_a_gpu(captioners, tiny, photos, family, dtype):
    captioner = noc.Captioner.from_pretrained(captioners / family, device="cuda", finder=str(tiny / "clip"))
    captioner.drafter.model.network.to(dtype)
    assert all("okapi" in result.text for result in captioner(photos, must_mention="okapi"))
