"""Objects that are taught by example. Here an object is a colour, and the finder sees only colours."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import noc_lightning as noc
from noc_lightning.captioning.card import thumbnail
from noc_lightning.core import DEFAULT_FINDER
from noc_lightning.finding import object_finder
from noc_lightning.finding.by_name import ScoringFinder
from noc_lightning.finding.calibration import best_threshold
from noc_lightning.finding.choosing import choose
from noc_lightning.finding.findings import Finding
from noc_lightning.names.reading import read_names
from noc_lightning.names.requests import read_requests
from noc_lightning.names.thresholds import write_thresholds
from noc_lightning.outputs.report import Shown, write_report
from tests.helpers import read, write
from tests.test_captioner import Page
from tests.tiny_models import ColourPatches

RED, GREEN, BLUE, WHITE = (250, 0, 0), (0, 250, 0), (0, 0, 250), (255, 255, 255)
NEARLY_RED = (250, 70, 0)


class Colours(noc.ImageTextModel):
    """A picture is its commonest colour. Red and green things are dogs to it, and blue ones backpacks."""

    scale, encoded = 100.0, []

    def image_features(self, pictures):
        self.encoded.extend(pictures)
        return torch.tensor(np.array([[*np.median(picture, axis=(0, 1)), 1] for picture in pictures]))

    def text_features(self, texts):
        self.encoded.extend(texts)
        colours = {"dog.": [1, 1, 0, 1], "backpack.": [0, 0, 1, 1]}
        return torch.tensor([colours.get(text.removeprefix("a photo of a "), [0, 0, 0, 1]) for text in texts]) * 1.0


class Boxes(noc.Detector):
    """One box for each colour but white."""

    def __init__(self, *_):
        pass

    def detect(self, photos):
        found = []
        for pixels in map(np.asarray, photos):
            boxes = []
            for colour in {*map(tuple, pixels.reshape(-1, 3).tolist())} - {WHITE}:
                rows, columns = np.nonzero((pixels == colour).all(axis=2))
                boxes.append(np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / 20)
            found.append(noc.Detections(["thing"] * len(boxes), [0.8] * len(boxes), boxes))
        return found


def photo(*colours, side=8):
    """Small patches on white."""
    picture = Image.new("RGB", (20, 20), WHITE if side < 20 else colours[0])
    for number, colour in enumerate(colours if side < 20 else ()):
        picture.paste(colour, (10 * number + 1, 6, 10 * number + 1 + side, 6 + side))
    return picture


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
    return path


@pytest.fixture(autouse=True)
def by_colour(monkeypatch, tmp_path):
    monkeypatch.setenv("NOC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(object_finder, "finder_named", lambda *_: ScoringFinder(Colours()))
    monkeypatch.setattr(object_finder, "TransformersDetector", Boxes)


@pytest.fixture
def folder(tmp_path):
    for name, colour in (("Rex", RED), ("Mochi", GREEN), ("TrailMax 40L", BLUE)):
        save(tmp_path / "things" / name / "1.png", photo(colour, side=20))
    return tmp_path / "things"


@pytest.fixture
def revised(captioners):
    captioner = noc.Captioner.from_pretrained(captioners / "blip")
    return lambda picture, text, objects: captioner.revise(picture, text, objects)


@pytest.mark.parametrize(
    ("colours", "text", "expected"),
    [
        ([RED], "A brown dog is lying on a couch.", "Rex is lying on a couch."),
        ([BLUE], "A man with a backpack.", "A man with a TrailMax 40L."),
        ([GREEN, BLUE], "A dog beside a backpack.", "Mochi beside a TrailMax 40L."),
        ([RED], "Two dogs are running.", "Rex and another dog are running."),
        ([(128, 128, 128)], "A dog.", "A dog."),
    ],
)
def test_small_objects_are_found_and_their_kind_is_worked_out(revised, folder, colours, text, expected):
    assert revised(photo(*colours), text, folder).text == expected


def test_two_individuals_share_a_plural(revised, folder):
    assert revised(photo(RED, GREEN), "Two dogs run.", folder).text == "Rex and Mochi run."


def test_an_object_is_what_its_examples_have_in_common_and_not_the_largest_thing(revised):
    examples = [photo(colour, RED, side=9) for colour in (BLUE, GREEN)]
    for example in examples:
        example.paste(WHITE, (17, 0, 20, 20))
    result = revised(photo(RED), "A dog on a backpack.", [noc.ObjectName("Rex", examples=examples)])
    assert result.text == "Rex on a backpack."
    assert result.found.boxes[0] * 20 == pytest.approx([1, 6, 9, 14])


def test_the_terminal_and_the_report_say_what_was_worked_out(lightning, captioners, folder, tmp_path):
    flags = ["--model", captioners / "blip", "--objects", folder, "--report", tmp_path / "out.html"]
    outcome = lightning("caption", folder / "Rex/1.png", *flags)
    for told in (outcome.err, Page((tmp_path / "out.html").read_text()).text):
        assert "Rex: a dog, an individual" in told and "TrailMax 40L: a backpack" in told


def test_a_row_has_only_the_names_that_were_asked_for_and_those_held_back_are_unsure(revised, folder):
    row = revised(photo(RED, BLUE), "A dog and a thing on the floor.", [*read_names(folder)[:2], "okapi"]).row()
    assert (row["caption"], [found["name"] for found in row["objects"]]) == ("Rex and a thing on the floor.", ["Rex"])
    row = revised(photo(RED), "A lovely day.", folder).row()
    assert (row["caption"], row["objects"], row["unsure"][0]["names"]) == ("A lovely day.", [], ["Rex"])


@pytest.mark.parametrize(("text", "marked"), [("Mochi is asleep.", "Mochi"), ("Our dog Max is asleep.", "dog Max")])
def test_a_persons_name_stays_and_is_marked_where_the_finder_sees_another(revised, folder, text, marked):
    result = revised(photo(RED), text, folder)
    assert result.text == text and result.is_doubtful and marked in result.doubtful
    assert [finding.name for finding in result.unsure] == ["Rex"]


def test_an_example_is_cropped_to_its_subject(revised):
    rex = noc.ObjectName("Rex", stands_for="backpack", individual=True, examples=[photo(RED)])
    assert revised(photo(RED, side=20), "A backpack.", [rex]).text == "Rex."


def test_a_counter_example_keeps_a_look_alike_from_being_named(revised, folder):
    assert revised(photo(NEARLY_RED), "A dog.", folder).text == "Rex."
    save(folder / "Rex/not/next door.png", photo((250, 80, 0), side=20))
    assert [revised(photo(colour), "A dog.", folder).text for colour in (NEARLY_RED, RED)] == ["A dog.", "Rex."]


def test_names_that_tie_give_way_to_their_kind(revised):
    colours = {"Apple Fizz": (250, 24, 0), "Pear Fizz": (250, 0, 24)}
    items = [noc.ObjectName(name, stands_for="juice", examples=[photo(rgb, side=20)]) for name, rgb in colours.items()]
    result = revised(photo((250, 12, 12), side=20), "A carton of product.", items)
    assert result.text == "A carton of juice."
    assert sorted(result.row()["unsure"][0]["names"]) == list(colours)


def test_adding_a_photo_or_a_name_encodes_only_that(captioners, folder):
    def encoded(objects):
        Colours.encoded.clear()
        ColourPatches.encoded = 0
        noc.Captioner.from_pretrained(captioners / "blip").prepare(objects)
        return len(Colours.encoded), ColourPatches.encoded

    assert encoded(folder)[1] == 3
    save(folder / "Rex/2.png", photo(NEARLY_RED, side=20))
    assert [encoded(folder), encoded(shutil.move(folder, folder.with_name("moved")))] == [(1, 1), (0, 0)]
    assert [encoded(names) for names in ("okapi", "okapi,tapir")] == [(1, 0), (1, 0)]


def test_examples_descriptions_and_bare_names_mix(folder):
    write(folder / "names.csv", "name,description,stands_for,individual\nrex,,dog,yes\nokapi,,,\nZed,a blue van,,\n")
    items = {item.name: item for item in read_names(folder)}
    assert {name: len(item.examples) for name, item in items.items()} == {
        "rex": 1,
        "Mochi": 1,
        "TrailMax 40L": 1,
        "okapi": 0,
        "Zed": 0,
    }
    assert [items[name].individual for name in ("rex", "okapi", "Mochi")] == [True, None, None]


def test_examples_serve_crn_and_p2c(checkpoint, demo):
    records = noc.DemoDataModule(demo).records("train")
    dog = next(
        record.path for record in records if record.labels == ["dog"] and "two" not in record.captions[0].lower()
    )
    rex = noc.ObjectName("Rex", stands_for="dog", individual=True, examples=[dog])
    text = noc.Captioner.load(checkpoint)(dog, objects=[rex]).text
    assert "Rex" in text
    assert not {"a", "dog"} & {*text.split("Rex")[0].split()[-1:], *text.split("Rex")[1].split()[:1]}


def test_bad_examples_are_named(lightning, captioners, folder, tmp_path):
    def caption():
        return lightning("caption", folder / "Rex/1.png", "--model", captioners / "blip", "--objects", folder)

    (folder / "Empty").mkdir()
    assert caption().refused(folder / "Empty", "no example")
    assert write(folder / "Empty/cut.png", b"") and caption().refused(folder / "Empty/cut.png")
    assert shutil.copy(folder / "Rex/1.png", folder / "Empty/cut.png") and caption().refused(
        "Rex", "Empty", "same photo"
    )


def test_names_that_nothing_tells_apart_get_a_warning(revised):
    with pytest.warns(UserWarning, match="Nothing tells One, Two apart"):
        result = revised(
            photo(BLUE, side=20), "A backpack.", [noc.ObjectName(name, "backpack") for name in ("One", "Two")]
        )
    assert result.text == "A backpack."


def test_calibrate_saves_thresholds_that_caption_uses(lightning, captioners, folder, tmp_path):
    shown = {"rex.png": (RED, "rex"), "next door.png": (NEARLY_RED, ""), "mochi.png": (GREEN, "Mochi")}
    for file, (colour, _) in shown.items():
        save(tmp_path / "check" / file, photo(colour))
    truth = write(tmp_path / "truth.csv", "file,name\n" + "".join(f"{file},{shown[file][1]}\n" for file in shown))

    def named():
        flags = ["--model", captioners / "blip", "--objects", folder, "--output", tmp_path / "out.json"]
        texts = write(tmp_path / "texts.csv", "file,caption\n" + "".join(f"{file},A dog.\n" for file in shown))
        lightning("caption", tmp_path / "check", "--revise", texts, *flags)
        return [[found["name"] for found in row["objects"]] for row in read(tmp_path / "out.json")]

    assert named() == [["Mochi"], ["Rex"], ["Rex"]]
    outcome = lightning("calibrate", tmp_path / "check", "--objects", folder, "--truth", truth)
    assert (
        next(line for line in outcome.out.splitlines() if "Rex" in line).split()[1:6]
        == "1 50.0 100.0 100.0 100.0".split()
    )
    assert Image.open(tmp_path / "truth.calibration.png").width > 500
    assert named() == [["Mochi"], [], ["Rex"]]
    write(folder / "thresholds.json", json.dumps({"mine": 1}))
    assert lightning("calibrate", tmp_path / "check", "--objects", folder, "--truth", truth).refused("not written by")


@pytest.fixture
def calibrate(lightning, folder, tmp_path):
    def run(shown, *flags):
        check = tmp_path / f"check {len(list(tmp_path.iterdir()))}"
        for number, (colour, _) in enumerate(shown):
            save(check / f"{number}.png", photo(colour))
        rows = "".join(f"{number}.png,{name}\n" for number, (_, name) in enumerate(shown))
        return lightning(
            "calibrate", check, "--objects", folder, "--truth", write(check / "t.csv", f"file,name\n{rows}"), *flags
        )

    return run


def thresholds(folder, finder=DEFAULT_FINDER):
    return {item.name: item.threshold for item in read_requests([folder], (), finder).wanted if item.threshold}


def test_calibrate_keeps_its_earlier_thresholds(calibrate, folder):
    calibrate([(RED, "Rex"), (NEARLY_RED, "")])
    first = thresholds(folder)
    calibrate([(GREEN, "Mochi"), (RED, "Rex")])
    calibrate([(RED, "Rex")], "--finder=another")
    assert thresholds(folder)["Rex"] == first["Rex"] != thresholds(folder, "another")["Rex"]
    assert "Mochi" in thresholds(folder)


@pytest.mark.parametrize("typed", ["Rexx", "Rxe", "Mocchi", "TrailMax", "Trailmax 40 L", "Rex dog"])
def test_calibrate_refuses_a_misspelt_name(calibrate, folder, typed):
    assert calibrate([(RED, typed), (GREEN, "Bello")]).refused("t.csv", repr(typed), "Did you mean")
    assert not (folder / "thresholds.json").exists()


def test_calibrate_trades_wrong_names_for_recall(calibrate, folder):
    shown = [((250, 130, 0), "Rex"), ((250, 125, 0), ""), ((250, 120, 0), "")]
    calibrate(shown)
    strict = thresholds(folder)["Rex"]
    calibrate(shown, "--wrong-cost=0.25")
    assert thresholds(folder)["Rex"] < strict


@pytest.mark.parametrize("version", [1, 2])
def test_a_threshold_for_a_description_is_not_applied_to_examples(folder, version):
    write(folder / "names.csv", "name,description\nZed,a blue van\n")
    write_thresholds(folder / "thresholds.json", DEFAULT_FINDER, {"Zed": 0.3}, read_names(folder))
    if version == 1:
        kept = {key: read(folder / "thresholds.json")[key] for key in ("format", "finder", "thresholds")}
        write(folder / "thresholds.json", kept | {"version": 1})
    assert thresholds(folder) == {"Zed": 0.3}
    save(folder / "Zed/1.png", photo((0, 90, 200)))
    with pytest.warns(UserWarning, match="thresholds of Zed are not used"):
        assert thresholds(folder) == {}


@given(
    st.lists(st.tuples(st.integers(0, 20).map(lambda step: step / 20), st.booleans()), min_size=1),
    st.floats(0, 1),
    st.sampled_from([0.5, 1, 3]),
)
def test_no_threshold_costs_less(scores, present, wrong_cost):
    def errors(threshold):
        return sum((1 if is_shown else wrong_cost) for score, is_shown in scores if (score >= threshold) != is_shown)

    best = best_threshold(scores, present, wrong_cost)
    assert errors(best) == min(errors(step / 40) for step in range(-1, 42))
    assert best == present or errors(best) < errors(present)


def test_the_report_counts_the_names(revised, folder, tmp_path):
    results = [revised(photo(colour, side=20), "A dog.", folder) for colour in (RED, RED, GREEN, (250, 112, 0))]
    write_report(tmp_path / "out.html", "", [Shown(one.card(), partial(thumbnail, one.photo), "") for one in results])
    page = Page((tmp_path / "out.html").read_text())
    assert [attributes["alt"] for tag, attributes in page.tags if tag == "img"] == ["Rex.", "Rex.", "Mochi.", "A dog."]
    for phrase in ("Rex 2", "Mochi 1", "Unsure of a name 1", "Perhaps Rex", "Nearest example: Rex/1.png"):
        assert phrase in page.text
    near = [noc.ObjectName(name, examples=[photo(rgb, side=20)]) for name, rgb in (("Rex", RED), ("Bo", NEARLY_RED))]
    assert any("Runners-up: Bo" in note for note in revised(photo(RED), "A dog.", near).card().verdicts[0].notes)
    assert not any("open" in attributes for tag, attributes in page.tags if tag == "details")


@pytest.mark.parametrize(
    ("score", "is_second_dog", "named"), [(0.3, False, ["pug"]), (0.55, False, []), (0.55, True, ["pug", "boxer"])]
)
def test_two_views_that_see_two_breeds_in_one_dog_tie(score, is_second_dog, named):
    def seen(name, score, box):
        return Finding(
            noc.ObjectName(name, stands_for="dog"), score, np.array(box), 0.4, view=torch.ones(1), rank=score
        )

    candidates = [seen("pug", 0.6, [0, 0, 0.4, 1]), seen("boxer", score, [0, 0, 1, 1])]
    candidates += [seen("boxer", 0.5, [0.6, 0, 1, 1])] * is_second_dog
    assert [finding.name for finding in choose(candidates, 4, lambda *_: True) if finding.is_sure] == named
