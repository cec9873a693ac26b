"""The steps with a drafter of a user's own, and names that are prepared once. Here an object is a colour."""

import ctypes
import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import noc_lightning as noc
from noc_lightning.crn.revision.trace import RevisionTrace
from noc_lightning.drafting.drafter import Draft
from noc_lightning.finding import object_finder
from noc_lightning.finding.by_name import ScoringFinder
from noc_lightning.names import example_photos
from tests.finding.test_examples import BLUE, GREEN, RED, Boxes, Colours, photo, save
from tests.helpers import ROOT


class Says(noc.Drafter):
    def __init__(self, text):
        self.text, self.told = text, []

    def draft(self, photos, found):
        self.told += [[finding.name for finding in own.to_name] for own in found]
        return [self.text] * len(photos)


@pytest.fixture
def pets(tmp_path, monkeypatch):
    monkeypatch.setenv("NOC_CACHE", str(tmp_path / "cache"))
    for name, colour in (("Rex", RED), ("Mochi", GREEN)):
        save(tmp_path / "pets" / name / "1.png", photo(colour, side=20))
    return tmp_path / "pets"


def by_colour(drafter, **settings):
    return noc.Captioner(drafter, Colours(), detector=Boxes(), device="cpu", **settings)


def test_a_drafter_is_told_what_was_found_and_revision_puts_it_in(pets):
    drafter = Says("A dog is asleep.")
    results = by_colour(drafter, batch_size=2)([photo(RED), photo(BLUE), photo(GREEN)], pets)
    assert [result.text for result in results] == ["Rex is asleep.", "A dog is asleep.", "Mochi is asleep."]
    assert drafter.told == [["Rex"], [], ["Mochi"]]
    assert results[0].trace.before == "A dog is asleep."


def test_a_drafters_judge_chooses_the_place_in_its_own_draft_and_in_given_text():
    class Prefers(Says):
        def judge(self, photo):
            return lambda sentences: [10.0 * ("on a rock" in sentence) for sentence in sentences]

    rock = [noc.ObjectName("rock")]
    for drafter, expected in ((Says, "It is sunny with a rock."), (Prefers, "It is sunny on a rock.")):
        captioner = by_colour(drafter("It is sunny."))
        assert captioner(photo(RED), must_mention=rock).text == expected
        assert captioner.revise(photo(RED), "It is sunny.", must_mention=rock).text == expected


@pytest.mark.parametrize("written", ["ab", ["only one"]])
def test_a_drafter_must_write_one_caption_for_each_photo(written):
    class Careless(noc.Drafter):
        def draft(self, photos, found):
            return written

    with pytest.raises(ValueError, match=r"Careless\.draft must return a list"):
        by_colour(Careless())([photo(RED), photo(BLUE)])


def test_prepared_names_serve_any_call_in_any_order_and_read_no_file_again(pets, monkeypatch):
    captioner = by_colour(Says("A dog."))
    both, other = captioner.prepare(pets), captioner.prepare([noc.ObjectName("Max", examples=[photo(RED, side=20)])])
    monkeypatch.setattr(example_photos, "example_key", None)
    assert [captioner(photo(RED), names).text for names in (both, other, both)] == ["Rex.", "Max.", "Rex."]
    with pytest.raises(noc.InputError, match="Give must_mention to `prepare`"):
        captioner(photo(RED), both, must_mention="okapi")


def test_a_missing_photo_is_named_before_any_name_is_encoded(pets):
    Colours.encoded.clear()
    with pytest.raises(noc.InputError, match=r"absent\.jpg: no such photo"):
        by_colour(Says("A dog."))([photo(RED), "absent.jpg"], pets)
    assert Colours.encoded == []


def test_the_chosen_detector_proposes_the_boxes_for_names_and_examples_need_none(pets):
    class Broken(noc.Detector):
        def detect(self, photos):
            raise AssertionError

    assert by_colour(Says("A bag."))(photo(BLUE, side=7), "backpack").detections.names == ("thing",)
    assert (
        noc.Captioner(Says("A dog."), Colours(), detector=Broken(), device="cpu")(photo(RED, side=4), pets).text
        == "Rex."
    )


def test_the_threshold_holds_for_a_finder_that_is_an_object(pets, monkeypatch):
    monkeypatch.setattr("noc_lightning.captioning.steps.is_blank", lambda _: False)

    def found(threshold):
        return by_colour(Says("An okapi."), threshold=threshold)(photo(RED, side=20), "okapi").found.names

    assert (found(0), found(1)) == (("okapi",), ())


names = st.text("abé ", min_size=1).map(lambda text: f"x{text}".strip())
scores = st.integers(0, 10_000).map(lambda step: step / 10_000)


@given(
    st.dictionaries(names, scores, max_size=3),
    st.lists(st.fixed_dictionaries({"names": st.lists(names, min_size=1, max_size=3), "score": scores}), max_size=2),
    scores,
    st.lists(names, max_size=2),
)
def test_a_row_turns_into_a_result_and_back(objects, unsure, confidence, doubtful):
    row = {"file": "a.jpg", "caption": "A dog.", "objects": [{"name": n, "score": s} for n, s in objects.items()]}
    row |= {"confidence": confidence} | ({"unsure": unsure} if unsure else {})
    row |= {"doubtful": doubtful} if doubtful else {}
    result = noc.Result.from_row(row)
    assert result.row() == row
    assert "inf" not in "".join(note for verdict in result.card().verdicts for note in verdict.notes)


def test_captioning_imports_neither_lightning_nor_the_training_half(captioners, tiny, demo):
    program = f"""
import sys
from noc_lightning.cli.main import main
flags = ["--model={captioners / "blip"}", "--finder={tiny / "clip"}", "--detector={tiny / "detr"}", "--objects=okapi"]
assert main(["caption", "{demo}/images/000001.png", *flags]) == 0
halves = [f"noc_lightning.{{name}}" for name in ("data", "metrics", "objectives", "training", "crn", "p2c", "vlm")]
print(sorted(sys.modules.keys() & {{"pytorch_lightning", *halves}}))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "[]", done.stderr


def test_a_library_call_throws_no_switch_of_the_process(pets, demo, tmp_path, monkeypatch):
    asked, load = [], ctypes.CDLL

    class Watched:
        def __init__(self, *arguments, **settings):
            self.library = load(*arguments, **settings)

        def __getattr__(self, name):
            asked.append(name)
            return getattr(self.library, name)

    monkeypatch.setattr(ctypes, "CDLL", Watched)
    data = noc.DemoDataModule(demo, store=tmp_path / "store", subset={"val": 2})
    before = dict(os.environ), torch.get_num_threads(), torch.backends.mkldnn.enabled, torch.initial_seed()
    assert len(data.photos("val")) == 2 and by_colour(Says("A dog."))(photo(RED), pets).text == "Rex."
    assert (dict(os.environ), torch.get_num_threads(), torch.backends.mkldnn.enabled, torch.initial_seed()) == before
    assert "mallopt" not in asked


def test_a_known_name_is_the_users_object_however_its_accents_are_encoded():
    zoe = noc.ObjectName("Zo\u00eb", stands_for="dog", individual=True)
    assert by_colour(Says("A dog naps."))(photo(RED), [zoe], detections=["Zoe\u0308"]).text == "Zo\u00eb naps."


def test_a_name_that_a_trained_captioner_has_left_out_is_unsure(pets):
    class Trained(Says):
        def draft(self, photos, found):
            return [Draft(self.text, is_final=True, trace=RevisionTrace(self.text.split()))]

    left_out, named = (by_colour(Trained(text))(photo(RED), pets) for text in ("a man", "Rex and a man"))
    assert [finding.name for finding in left_out.unsure] == ["Rex"] and not left_out.objects
    assert list(named.objects) == ["Rex"] and not named.unsure


@pytest.mark.parametrize(("name", "detected"), [("pug", [True, False]), ("backpack", [True, True])])
def test_the_default_detector_is_spared_where_the_whole_photo_rules_the_names_out(name, detected, pets, monkeypatch):
    """A backpack is one of its own classes."""
    monkeypatch.setattr(object_finder, "finder_named", lambda _: ScoringFinder(Colours()))
    monkeypatch.setattr(object_finder, "TransformersDetector", Boxes)
    item = noc.ObjectName(name, description="a photo of a dog.")
    results = noc.Captioner(Says("A dog."), device="cpu")([photo(RED, side=20), photo(BLUE, side=20)], [item])
    assert [len(result.detections) > 0 for result in results] == detected
    assert [finding.name for finding in results[0].findings] == [name]
