"""Each family's real classes, tiny and with random weights."""

import json
import shutil

import pytest
import safetensors.torch
import torch
from huggingface_hub.errors import GatedRepoError

import noc_lightning as noc
from noc_lightning.core.errors import ModelError
from noc_lightning.decoding.scoring import token_scores
from noc_lightning.decoding.search import Search
from noc_lightning.drafting.pretrained import PretrainedDrafter
from noc_lightning.networks.hub import fetching
from noc_lightning.networks.image_to_text.model import CHAT_PROMPT, PretrainedModel
from noc_lightning.photos.loading import load_photo
from noc_lightning.photos.photo import Photo
from tests.drafting.documented import documented_inputs
from tests.helpers import trainer, write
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


@pytest.mark.parametrize("family", ["idefics3", "llava", "pixtral", "qwen2_vl"])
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
        of_photo = {name: value for name, value in given.items() if name.startswith(("pixel_", "image_"))}
        if "mm_token_type_ids" in given:
            of_photo["mm_token_type_ids"] = (tokens == model.config.image_token_id).long()
        scores = model.network(tokens, **of_photo).logits[0, -len(caption) - 1 :].log_softmax(1)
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


def changed(captioners, family, folder, change):
    shutil.copytree(captioners / family, folder, dirs_exist_ok=True)
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    change(weights, next(name for name in weights if name.endswith("down_proj.weight") or "output.dense.w" in name))
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def test_weights_that_the_files_lack_are_an_error(captioners, tmp_path):
    with pytest.raises(ModelError, match="lack 1 of its weights"):
        noc.Captioner.from_pretrained(changed(captioners, "llava", tmp_path, dict.pop))


@pytest.mark.parametrize("family", ["idefics3", "qwen2_vl"])
def test_scores_that_are_no_numbers_are_an_error_and_replace_no_sidecar(
    lightning, captioners, photos, tmp_path, family
):
    photos[0].save(photo := tmp_path / "a.png")
    lightning("caption", photo, "--model", captioners / family, "--sidecar=txt")
    before = (tmp_path / "a.txt").read_text()
    overflowing = changed(captioners, family, tmp_path / "model", lambda weights, name: weights[name].mul_(1e7))
    assert lightning("caption", photo, "--model", overflowing, "--precision=16", "--sidecar=txt").refused("not numbers")
    assert (tmp_path / "a.txt").read_text() == before


@pytest.mark.parametrize("beam_size", [1, 3])
def test_a_trained_captioner_that_has_diverged_is_an_error(p2c_run, photos, beam_size):
    module = noc.P2CModule.load_from_checkpoint(p2c_run, beam_size=beam_size)
    for weight in module.parameters():
        weight.data.fill_(torch.nan)
    with pytest.raises(ModelError, match="not numbers"):
        noc.Captioner(module)(photos)


def test_an_adapter_is_refused_on_a_base_that_has_changed(lightning, captioners, vlm_run, tmp_path):
    checkpoint = torch.load(vlm_run / "checkpoints/last.ckpt")
    other = changed(captioners, "idefics3", tmp_path / "base", lambda weights, name: weights[name].add_(1e-3))
    checkpoint["noc_lightning"]["module"]["init_args"]["pretrained"] = str(other)
    torch.save(checkpoint, tmp_path / "moved.ckpt")
    with pytest.raises(ModelError, match="other weights"):
        noc.Captioner.load(tmp_path / "moved.ckpt")


def test_the_commit_of_any_hub_model_is_known(captioners, tmp_path, monkeypatch):
    shutil.copytree(captioners / "llava", tmp_path / "models--someone--model/snapshots" / (commit := "a" * 40))
    write(tmp_path / "models--someone--model/refs/main", commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert [PretrainedModel("someone/model", revision=name).commit for name in (None, "main")] == [commit] * 2


def test_a_gated_model_says_what_to_do():
    gated = GatedRepoError.__new__(GatedRepoError)
    with pytest.raises(noc.InputError, match=r"Accept its terms.*hf auth login"), fetching("someone/model"):
        raise OSError("You are trying to access a gated repo.") from gated


def test_a_large_photo_gives_a_bounded_number_of_tokens(captioners, photos):
    model = PretrainedModel(str(captioners / "qwen2_vl"))
    model.processor.image_processor.size.longest_edge = 12_845_056  # as the real ones have it
    assert model.begin([photos[0].resize((2048, 2048))]).tokens.shape[1] < 900


@pytest.mark.parametrize("opening", ["<think>\n", "{{ '' if enable_thinking is false else '<think>' }}"])
def test_no_caption_is_written_inside_a_thought(captioners, opening):
    model = PretrainedModel(str(captioners / "llava"))
    model.processor.chat_template += opening
    prompt = model.processor.decode(model.prompt_tokens)
    assert prompt.count("<think>") == prompt.count("</think>")


@pytest.mark.parametrize("family", ["idefics3", "qwen2_vl"])
@torch.no_grad()
def test_a_prompt_gets_the_whole_answer_that_generate_gives(captioners, photos, family, monkeypatch):
    monkeypatch.setattr("noc_lightning.drafting.whole_answers.whole_answer", lambda text, is_cut: text)
    drafter = noc.Captioner.from_pretrained(captioners / family, prompt=CHAT_PROMPT).drafter
    drafter.search, given = Search(60), documented_inputs(family, captioners, photos[:1])
    theirs = drafter.model.network.generate(**given, max_new_tokens=60)[0, given["input_ids"].shape[1] :]
    (draft,) = drafter.draft([Photo(photos[0])], [])
    assert len(theirs) > 40 and draft.text == drafter.model.processor.decode(theirs, skip_special_tokens=True)
    assert drafter._retold(Photo(photos[0]), "two dogs ") != draft.text


def test_a_precision_that_cannot_train_is_one_error(demo, tmp_path):
    with pytest.raises(noc.InputError, match="bf16-mixed"):
        trainer(tmp_path, precision="bf16-true").fit(noc.VLMModule(), noc.DemoDataModule(demo))
