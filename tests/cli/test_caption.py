import json
import re
import shutil

import pytest
import torch
from PIL import Image

import noc_lightning as noc
from noc_lightning.finding.finder import Finder
from tests.helpers import EXPERIMENTS, arguments_for, read, write

VARIANTS = ("primary", "full")


@pytest.fixture
def photos(demo, tmp_path):
    for number in (1, 2, 3):
        write(tmp_path / f"my photos/é {number}.PNG", (demo / f"images/{number:06d}.png").read_bytes())
    for name in (".DS_Store", "._é 1.PNG", "Thumbs.db"):
        write(tmp_path / "my photos" / name, b"\0")
    return tmp_path / "my photos"


@pytest.fixture
def caption(lightning, crn_run):
    return lambda *arguments: lightning("caption", "--ckpt_path", crn_run / "checkpoints/best.ckpt", *arguments)


def test_unreadable_photos_are_named_and_the_rest_captioned(caption, photos, tmp_path):
    write(photos / "broken.jpg", b"")
    Image.new("L", (1, 1)).save(photos / "tiny.gif")
    outcome = caption(photos, "--output", tmp_path / "out.json", "--report", tmp_path / "out.html", "--batch_size=2")
    rows = read(tmp_path / "out.json")
    assert (outcome.status, len(rows)) == (2, 4)
    assert "broken.jpg" in outcome.err
    assert (rows[1]["file"], rows[1]["objects"][0]["name"]) == (str(photos / "é 1.PNG"), "zebra")
    assert (tmp_path / "out.html").read_text().count("<article") == 4


def test_a_rerun_keeps_an_edit_and_mends_a_cut_row(caption, photos, tmp_path, record):
    output = tmp_path / "out.jsonl"
    caption(photos, "--output", output)
    lines = output.read_text().splitlines(keepends=True)
    first = json.dumps(json.loads(lines[0]) | {"caption": "kept"}) + "\n"
    output.write_text(first + lines[1][:20])
    record.unlink()
    assert "Took 1 of your edits" in caption(photos, "--output", output).err
    kept, *others = output.read_text().splitlines(keepends=True)
    assert (json.loads(kept)["caption"], others) == ("kept", lines[1:])


def test_a_table_says_what_each_photo_shows(caption, photos, tmp_path):
    table = write(tmp_path / "known.csv", "file,names\né 1.PNG,okapi\n")
    lines = caption(photos, "--detections", table).out.splitlines()
    assert ["okapi" in line for line in lines] == [True, False, False]


def test_category_ids_are_those_of_the_training_data_and_no_list_positions(lightning, crn_run, photos, tmp_path):
    content = torch.load(crn_run / "checkpoints/best.ckpt", weights_only=True)
    learned = content["noc_lightning"]["learned"]
    assert learned["category_ids"][1] == learned["classes"][0]
    learned["category_ids"] = {1: "dog", 70: "zebra"}
    torch.save(content, tmp_path / "gaps.ckpt")
    found = write(tmp_path / "found.json", [{"file_name": "é 1.PNG", "category_id": 70, "bbox": [9, 9, 50, 50]}])
    outcome = lightning("caption", "--ckpt_path", tmp_path / "gaps.ckpt", photos / "é 1.PNG", "--detections", found)
    assert "zebra" in outcome.out


@pytest.mark.parametrize("finder", ["clip", "owl"])
def test_either_kind_of_finder(caption, photos, tiny, finder):
    flags = [photos / "é 1.PNG", "--objects", "okapi", "--finder", tiny / finder]
    assert "okapi" in caption(*flags, "--threshold", "0").out
    assert "okapi" not in caption(*flags, "--threshold", "1").out


def test_wrong_calls(caption, photos, tmp_path):
    assert caption(tmp_path / "absent.jpg").refused("absent.jpg")
    assert caption(photos, "--output", tmp_path / "out.txt").refused(".json or .jsonl or .csv")
    assert caption(photos, "--objects", "absent.txt").refused("absent.txt")
    assert caption(photos, "--objects", "okapi", "--finder", photos).refused("Cannot load the model")
    assert caption(photos, "--output", write(tmp_path / "notes.jsonl", '{"mine": 1}\n')).refused("did not write")


def test_the_report_of_test_has_the_worst_first(lightning, checkpoint, demo, tmp_path):
    flags = [f"--ckpt_path={checkpoint}", f"--report={tmp_path}/out.html"]
    lightning(*arguments_for("test", checkpoint.parent.parent / "config.yaml", demo, tmp_path, *flags))
    scores = [float(score) for score in re.findall(r"CIDEr ([\d.]+)", (tmp_path / "out.html").read_text())]
    assert len(scores) == 27
    assert scores == sorted(scores)


@pytest.fixture
def analyze(lightning, crn_run, demo, tmp_path):
    def run(name, *flags):
        flags = [name, f"--ckpt_path={crn_run}/checkpoints/best.ckpt", *flags]
        assert lightning(*arguments_for("analyze", EXPERIMENTS / "crn/demo.yaml", demo, tmp_path, *flags)).status == 0
        assert Image.open(tmp_path / f"analyses/{name}.png").width > 500
        return read(tmp_path / f"analyses/{name}.json")

    return run


def test_the_analyses_of_a_split(analyze):
    ablations = analyze("ablations")
    assert (len(ablations), ablations["I"]["F1"], ablations["full"]["F1"]) == (6, 0, 1)
    by_threshold = analyze("threshold", "--model.revision.restore_pseudo_words=false", "--model.revision.relative=true")
    assert by_threshold["0.15"] != by_threshold["0"]
    known = analyze("known-objects", "--objects=dog,zebra", "--model.revision.variant=primary")
    assert known["zebra"] == {"F1": 0}
    assert analyze("known-objects", "--objects=dog,zebra") == {name: {"F1": 1} for name in ("dog", "zebra", "mean")}
    adequacy = [analyze("fluency", f"--model.revision.variant={name}")["entire"]["Adequacy"] for name in VARIANTS]
    assert adequacy[0] < adequacy[1] == 1


def test_naming_a_folder_per_class(analyze, demo, tmp_path, monkeypatch):
    class FindsGoldfish(Finder):
        def detect(self, photos, queries):
            goldfish = noc.Detections(["goldfish"], [1], [(0, 0, 1, 1)])
            return [noc.Detections() if "zebra" in photo.proposals.names else goldfish for photo in photos]

    monkeypatch.setattr("noc_lightning.finding.object_finder.finder_named", lambda *_: FindsGoldfish())
    for name, number in (("zebra", 1), ("n01443537", 2)):
        shutil.copy(demo / f"images/{number:06d}.png", write(tmp_path / "classes" / name / "1.png", b""))
    rows = analyze("naming", f"--photos={tmp_path}/classes", "--model.revision.min_similarity=-1")  # it has no vector
    assert rows["detector alone"] == {"Novel": 0.5, "F1": 0.5, "Accuracy": 0.5}
    assert rows["with the class names"] == {"Novel": 1, "F1": 1, "Accuracy": 1}
