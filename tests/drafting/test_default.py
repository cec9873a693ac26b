"""The default captioner: who gets the adapter, how it is added, and the questions that the check asks."""

import json
import re
from itertools import pairwise

import pytest
import safetensors.torch
import torch
from PIL import Image

import noc_lightning as noc
from noc_lightning.cli.recipes import MODEL
from noc_lightning.core import DEFAULT_ADAPTER, DEFAULT_MODEL, PINNED_REVISIONS, SMALL_MODEL
from noc_lightning.drafting.judges import ask
from noc_lightning.files.digests import short_digest
from noc_lightning.photos.loading import load_photo
from noc_lightning.photos.photo import Photo
from noc_lightning.text.casing import sentence_case
from tests.helpers import write


@pytest.fixture
def tiny_default(monkeypatch, captioners, tiny_adapter):
    monkeypatch.setattr("noc_lightning.drafting.local.DEFAULT_MODEL", str(captioners / "idefics3"))
    monkeypatch.setattr("noc_lightning.drafting.local.DEFAULT_ADAPTER", tiny_adapter)


@pytest.fixture
def photo(demo):
    return Photo(load_photo(demo / "images/000001.png"))


def weights(captioner):
    return torch.cat([weight.flatten() for weight in captioner.drafter.model.network.parameters()])


def test_the_adapter_is_added_as_peft_adds_it_and_only_to_the_default(tiny_default, captioners, tiny_adapter):
    plain = weights(noc.Captioner.from_pretrained(captioners / "idefics3"))
    default = weights(noc.Captioner.from_pretrained())
    assert torch.allclose(default, weights(noc.Captioner.load(tiny_adapter)), atol=1e-6)
    assert not torch.allclose(default, plain, atol=1e-6)
    assert torch.equal(weights(noc.Captioner.from_pretrained(prompt="describe this")), plain)


def test_the_shipped_adapter_is_small_and_belongs_to_the_pinned_model():
    config = json.loads((DEFAULT_ADAPTER / "adapter_config.json").read_text())
    assert (config["base_model_name_or_path"], config["revision"]) == (DEFAULT_MODEL, PINNED_REVISIONS[DEFAULT_MODEL])
    file = DEFAULT_ADAPTER / "adapter_model.safetensors"
    assert file.stat().st_size < 20_000_000
    assert {tensor.dtype for tensor in safetensors.torch.load_file(file).values()} == {torch.float16}


@pytest.mark.parametrize("family", ["idefics3", "llava"])
@torch.no_grad()
def test_a_question_is_answered_as_if_it_had_been_the_prompt(captioners, photo, family):
    judge = noc.Captioner.from_pretrained(captioners / family).drafter.judge(photo)
    things = ["a dog on a couch", "a cat"]
    for thing, ours in zip(things, ask([(judge, thing) for thing in things]), strict=True):
        question = f"Answer yes or no. Does the image show {thing}?"
        model = noc.Captioner.from_pretrained(captioners / family, prompt=question).drafter.model
        scores = model.begin([photo.image]).next_scores[0]
        yes, no = (model.tokens.encode_opening(word, int(scores.argmax()))[0] for word in ("Yes", "No"))
        assert ours == pytest.approx(float(scores[yes] - scores[no]), abs=1e-4) and ours
    fresh = noc.Captioner.from_pretrained(captioners / family).drafter.judge(photo)
    assert judge(["a dog"]) == fresh(["a dog"])  # the questions have left the prompt as it was


@torch.no_grad()
def test_a_words_score_is_that_of_its_tokens(captioners, photo):
    drafter = noc.Captioner.from_pretrained(captioners / "llava").drafter
    prompts, tokens = drafter.model.begin([photo.image]), drafter.model.tokens
    first = int(prompts.next_scores[0].argmax())
    beginnings = [tokens.encode_opening(text, first) for text in ("two", "two okapis,", "two okapis, lying")]
    (by_token,) = drafter.token_scores(prompts, 0, beginnings[-1:])
    ends = [0, *map(len, beginnings), len(by_token)]
    expected = [sum(by_token[start:end]) for start, end in pairwise(ends)]
    assert drafter.judge(photo).by_word(["two okapis, lying"])[0] == pytest.approx(expected)


def test_rows_of_the_earlier_default_carry_on_but_not_under_another_model(
    lightning, tiny_default, captioners, demo, tmp_path
):
    output, photos = tmp_path / "out.jsonl", [demo / f"images/00000{number}.png" for number in (1, 2)]
    lightning("caption", photos[0], "--output", output)
    row = {key: value for key, value in json.loads(output.read_text()).items() if key not in ("confidence", "doubtful")}
    row["made"] |= {"version": 1, "given": short_digest((None, None)), "settings": {MODEL: short_digest(SMALL_MODEL)}}
    row["caption"] = "An old caption."
    write(output, f"{json.dumps(row)}\n")
    assert (
        "with another --model" in lightning("caption", *photos, "--output", output, "--model", captioners / "blip").err
    )
    outcome = lightning("caption", *photos, "--output", output)
    assert re.search("1 of these photos already.*\n1 of those are from an earlier release", outcome.err)
    first, second = map(json.loads, output.read_text().splitlines())
    assert first == row and 0 <= second["confidence"] <= 1


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("a man plays wii by two tvs", "A man plays Wii by two TVs"),
        ("A DOG IN AN SUV", "A dog in an SUV"),
        ("iphone on a china plate in New York", "iPhone on a china plate in New York"),
    ],
)
def test_sentence_case(typed, expected):
    assert sentence_case(typed) == expected


@torch.no_grad()
def test_a_batch_is_asked_in_one_pass_and_answers_as_its_photos_do_alone(captioners):
    drafter = noc.Captioner.from_pretrained(captioners / "idefics3").drafter
    photos = [Photo(Image.new("RGB", (40, 40), colour)) for colour in ("red", "green", "blue")]
    asked = [(2, "a dog on a big couch"), (0, "a cat"), (2, "a cat")]
    alone = [ask([(drafter.judge(photos[row]), thing)])[0] for row, thing in asked]
    drafts, passes = drafter.draft(photos, []), []
    drafter.model.network.get_decoder().register_forward_hook(lambda *_: passes.append(1))
    for _ in range(2):
        assert ask([(drafts[row].judge, thing) for row, thing in asked]) == pytest.approx(alone, abs=1e-5)
    assert len(passes) == 1 and len(set(alone)) == 3
