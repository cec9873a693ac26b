"""What people come for: the default models, real photos, and the names that must and must not be in each caption."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import torch

import noc_lightning as noc
from noc_lightning.core.errors import DownloadError
from noc_lightning.finding.name_vectors import NameVectors, prompt_for
from noc_lightning.photos.loading import load_photo
from noc_lightning.photos.photo import Photo
from noc_lightning.text.catalog import everyday_classes
from noc_lightning.text.catalog.kinds import OWNED
from tests.helpers import ROOT

pytestmark = pytest.mark.real_models

# By photo: the names that it must get, and wrong ones that lie near. None is a test photo.
IMAGENET = {
    "15c7b6f6c2": (["water ouzel"], ["magpie", "coot"]),
    "515b1d3163": (["fiddler crab"], ["rock crab", "hermit crab"]),
    "a4fd0edc71": (["chow"], ["Pomeranian", "lion"]),
    "32e2353765": (["titi"], ["marmoset", "capuchin"]),
}
OPEN_IMAGES = {
    "nocaps-sample/images/7f58d35e931e4bd7": (["dog"], ["cat", "car"]),  # a car is found, and is not tacked on
    "nocaps-sample/images/6b03453a0561b8bf": (["bicycle"], ["motorcycle", "vehicle"]),
    "coco-sample/images/000000000034": (["zebra"], ["horse", "animal", "mammal"]),
    "nocaps-sample/images/40adb7cb1e71790f": (["dolphin"], ["shark", "whale"]),
}
TAUGHT = ["Smoky", "Biscuit", "Juno", "TrailMax 40L"]
EXAMPLES = {"09681879b7": "Smoky", "2e6c6bc937": "Biscuit", "722b09e393": "Juno", "5ebf6d341a": None}


@pytest.fixture(scope="module")
def captioner(shared):
    try:
        captioner = noc.Captioner.from_pretrained()
        captioner.prepare("okapi")
    except DownloadError as error:
        pytest.skip(str(error))
    return captioner


def mistakes(results, expected):
    wrong = []
    for result, (must, must_not) in zip(results, expected, strict=True):
        written = {name for name in (*must, *must_not) if re.search(rf"\b{name}\b", result.text)}
        if written != set(must) or not set(must) <= set(result.objects):
            wrong.append((result.file, result.text))
    return wrong


def test_rare_names_from_imagenet(captioner, shared):
    results = captioner([shared / f"own-objects/imagenet/val/{name}.jpg" for name in IMAGENET], "imagenet")
    assert mistakes(results, IMAGENET.values()) == []
    assert all(result.trace.placements[0].way == "revision" for result in results)  # no draft has them


def test_everyday_names_from_open_images(captioner, shared):
    results = captioner([shared / f"{name}.jpg" for name in OPEN_IMAGES], "open-images")
    assert mistakes(results, OPEN_IMAGES.values()) == []


def test_pets_from_a_folder_of_examples_and_no_name_for_a_stranger(captioner, shared, tmp_path):
    things = shared / "own-objects/things"
    for name in TAUGHT:
        shutil.copytree(things / "examples" / name, tmp_path / name, copy_function=shutil.copyfile)
    results = captioner([things / f"val/{name}.jpg" for name in EXAMPLES], tmp_path)
    expected = [([own] if own else [], [name for name in TAUGHT if name != own]) for own in EXAMPLES.values()]
    assert mistakes(results, expected) == []
    for result, own in zip(results, EXAMPLES.values(), strict=True):
        assert result.text.startswith(f"{own} ") if own else result.text == result.trace.before


def test_a_false_caption_is_doubted_at_its_false_word_and_a_true_one_is_not(captioner, shared):
    zebra = shared / "coco-sample/images/000000000034.jpg"
    true, false = (captioner.revise(zebra, f"A {animal} grazes on the grass.") for animal in ("zebra", "camel"))
    assert (true.is_doubtful, true.doubtful) == (False, [])
    assert (false.is_doubtful, false.text) == (True, "A camel grazes on the grass.")
    assert false.doubtful == ["camel"]


@torch.no_grad()
def test_the_scores_that_the_search_kept_are_those_that_the_judge_would_give(captioner, shared):
    photo = Photo(load_photo(shared / "coco-sample/images/000000000034.jpg"))
    (draft,) = captioner.drafter.draft([photo], [None])
    sentences = [text.rstrip(".") for text in (draft.text, *draft.others)]
    assert len(set(sentences)) == 5
    for kept, fresh in zip(*(j.by_word(sentences) for j in (draft.judge, captioner.drafter.judge(photo))), strict=True):
        assert kept == pytest.approx(fresh, abs=1e-3)


def test_the_shipped_vectors_are_the_finders_own_and_cover_the_lists(captioner, monkeypatch):
    model, names = captioner.object_finder.name_vectors.model, ["accordion", "water ouzel", "figurine"]
    fresh = model.embed_texts(list(map(prompt_for, names)))
    monkeypatch.setattr(model, "embed_texts", None)
    assert torch.allclose(NameVectors(model).of(names), fresh, atol=1e-3)
    assert set(map(prompt_for, [*everyday_classes(), *OWNED])) <= NameVectors(model)._shipped().keys()


def test_a_small_thing_in_a_cluttered_home_takes_its_own_noun(captioner, shared):
    keepsakes = shared / "own-objects/keepsakes"
    names = captioner.prepare([noc.ObjectName("Kipper", examples=sorted((keepsakes / "examples/Kipper").iterdir()))])
    result = captioner.revise(keepsakes / "val/dac30da096.jpg", "A white jug next to a chicken figurine.", names)
    assert (names.taught, result.text) == (["Kipper: a figurine, an individual"], "A white jug next to Kipper.")
    assert result.found.boxes[0][2] < 0.6


def test_cached_models_load_without_asking_the_hub(server, tmp_path):
    noc.Captioner.from_pretrained().prepare("okapi")
    program = "from noc_lightning import Captioner; Captioner.from_pretrained().prepare('okapi')"
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"HF_ENDPOINT": server.url}, cwd=ROOT, check=True)
    assert [path for _, path, _ in server.requests if "/resolve/" in path or "/api/models" in path] == []
