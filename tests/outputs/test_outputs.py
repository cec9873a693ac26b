"""`lightning caption` with a pretrained model: its outputs, `--revise`, and use in a service."""

import csv
import io
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import noc_lightning as noc
from noc_lightning.drafting.pretrained import PretrainedDrafter
from noc_lightning.files import memory
from noc_lightning.files.memory import Memory
from noc_lightning.files.tables import as_cell, from_cell
from noc_lightning.names.requests import read_requests
from noc_lightning.networks.detectors import TransformersDetector
from noc_lightning.networks.image_to_text.model import PretrainedModel
from noc_lightning.outputs.record import record_path
from tests.helpers import ROOT, read, write

ODD = '=1+1 <b>&"é"'


@pytest.fixture
def photos(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(("photos/1.png", "photos/2.png"), 1):
        write(tmp_path / name, (demo / f"images/{number:06d}.png").read_bytes())
    return tmp_path / "photos"


@pytest.fixture
def caption(lightning, captioners, tiny):
    return lambda *flags: lightning("caption", "--model", captioners / "blip", "--finder", tiny / "clip", *flags)


@pytest.fixture
def revise(caption, photos, tmp_path):
    """Revises given captions, so that the outputs' texts are known."""

    def run(texts, *flags):
        write(tmp_path / "mine.jsonl", "\n".join(json.dumps({"file": file, "caption": text}) for file, text in texts))
        names = write(tmp_path / "names.csv", "name,stands_for,individual\nZoë & Co,dog,yes\n")
        shown = write(tmp_path / "shown.csv", "file,names\n1.png,Zoë & Co\n")
        return caption("photos", "--revise=mine.jsonl", "--objects", names, "--detections", shown, *flags)

    return run


def test_revise_changes_nothing_but_the_names(revise):
    texts = [("1.png", "My  photo!\nA brown dog, asleep...  a elephant too"), ("1.png", "A dog."), ("2.png", "A dog.")]
    assert revise(texts, "--output=out.json").status == 0
    expected = ["My  photo!\nZoë & Co, asleep...  a elephant too", "Zoë & Co.", "A dog."]
    assert [row["caption"] for row in read("out.json")] == expected


def test_a_table_opens_in_a_spreadsheet_and_its_text_stays_text(revise, tmp_path):
    revise([("1.png", f"{ODD} the dog"), ("2.png", "-5 degrees")], "--output=out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbffile,caption,objects")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig"))))
    assert [row["caption"] for row in rows] == [f"'{ODD} Zoë & Co", "'-5 degrees"]
    assert [row["objects"] for row in rows] == ["Zoë & Co (1.00)", ""]
    assert revise([("1.png", "x")], "--output=out.csv").status == 0
    assert revise([("1.png", "x")], "--output", write(tmp_path / "theirs.csv", "a,b\n")).refused("did not write")
    assert revise([("1.png", "x")], "--output=mine.jsonl").refused("--revise")


@given(st.text("'=+-@ a\t"))
def test_no_cell_is_a_formula_and_every_cell_is_read_back(text):
    assert not as_cell(text).lstrip().startswith(("=", "+", "-", "@"))
    assert from_cell(as_cell(text)) == text


@pytest.mark.parametrize("output", ["out.json", "out.jsonl", "out.csv"])
def test_score_reads_captions_own_output(revise, lightning, tmp_path, output):
    texts = {"1.png": "=a zebra on grass", "2.png": "a bus on a road"}
    revise(texts.items(), f"--output={output}")
    images = [{"id": 70 + number, "file_name": name} for number, name in enumerate(texts)]
    annotations = [{"image_id": 70 + number, "caption": text} for number, text in enumerate(texts.values())]
    references = write(tmp_path / "references.json", {"images": images, "annotations": annotations})
    outcome = lightning("score", output, "--references", references, "--json", "--no-java")
    assert json.loads(outcome.out)["entire"]["ROUGE_L"] == 1


def test_two_photos_cannot_share_a_sidecar_in_one_run_or_in_two(caption, photos):
    shutil.copy(photos / "2.png", photos / "1.jpg")
    assert caption(photos, "--sidecar=txt").refused("1.jpg", "1.png")
    assert caption(photos / "1.png", "--sidecar=txt").status == caption(photos / "1.png", "--sidecar=txt").status == 0
    assert caption(photos / "1.jpg", "--sidecar=txt").refused("1.jpg", "1.png")


def test_the_limit_on_a_caption_holds_on_every_route(caption, captioners, photos, tmp_path):
    write(tmp_path / "texts/1.txt", long := "A dog. " * 3000)
    assert caption(photos, "--revise=texts").refused("1.txt", "20,000")
    with pytest.raises(noc.InputError, match="20,000"):
        noc.Captioner.from_pretrained(captioners / "blip").revise(photos / "1.png", long)


def test_drafts_and_vectors_are_kept_for_a_change_of_names(lightning, captioners, tiny, photos, monkeypatch):
    call = [
        "caption",
        photos,
        "--model",
        captioners / "idefics3",
        "--finder",
        tiny / "clip",
        "--detector",
        tiny / "detr",
    ]
    flags = ["--objects=okapi,zebra", "--threshold=0", "--must-mention=walrus"]
    expected = lightning(*call, *flags).out
    shutil.rmtree(Memory().folder)
    record_path().unlink()
    lightning(*call, "--objects=okapi")
    for owner, method in [
        (PretrainedModel, "image_tokens"),
        (PretrainedDrafter, "draft"),
        (TransformersDetector, "detect"),
    ]:
        monkeypatch.setattr(owner, method, None)
    assert lightning(*call, *flags).out == expected


def test_the_memory_drops_its_oldest_large_values_and_never_a_small_one(monkeypatch):
    monkeypatch.setattr(memory, "MOST_BYTES", 310_000)
    first = Memory()
    for key in ("small", "a", "b", "c", "d"):
        first.put(key, b"x" * (10 if key == "small" else 100_000))
        time.sleep(0.01)
    assert [key for key in "abcd" if first.get(key)] == ["a", "b", "c"]
    Memory().put("d", b"x" * 100_000)
    assert [key for key in ("small", *"abcd") if first.get(key)] == ["small", "b", "c", "d"]


def test_a_blank_picture_gets_no_invented_caption(captioners):
    captioner = noc.Captioner.from_pretrained(captioners / "blip")
    assert captioner(Image.new("RGB", (64, 64), "navy")).text == "A blank picture."


def test_an_exports_folder_loads_as_a_model(lightning, tiny_adapter, photos):
    by_flag = [
        lightning("caption", photos, flag, tiny_adapter, "--overwrite").out for flag in ("--model", "--ckpt_path")
    ]
    assert by_flag[0] == by_flag[1] and noc.Captioner.from_pretrained(tiny_adapter)(photos / "1.png").text in by_flag[0]


def test_bytes_and_files_are_photos_and_one_bad_photo_fails_no_other(captioners, photos):
    captioner, content = noc.Captioner.from_pretrained(captioners / "blip"), (photos / "1.png").read_bytes()
    expected = captioner(photos / "1.png").text
    with (photos / "1.png").open("rb") as file, (photos / "1.png").open() as as_text:
        results = captioner([content, b"no photo", file, as_text, io.BytesIO(content)], return_errors=True)
    assert [isinstance(result, noc.InputError) or result.text for result in results] == [expected, True] * 2 + [
        expected
    ]
    with pytest.raises(noc.InputError, match="The given bytes"):
        captioner([content, b"no photo"])


def test_threads_share_a_captioner(captioners, photos):
    captioner, files = noc.Captioner.from_pretrained(captioners / "qwen2_vl"), sorted(photos.iterdir()) * 4
    with ThreadPoolExecutor(4) as pool:
        assert [result.text for result in pool.map(captioner, files)] == [captioner(file).text for file in files]


@pytest.mark.parametrize(
    "arguments",
    [
        ["caption", "--help"],
        ["caption", "absent.jpg"],
        ["caption", "README.md", "--objects", "absent.csv"],
        ["caption", "README.md", "--model=a", "--ckpt_path=b"],
        ["calibrate", "--help"],
        ["score", "--help"],
        ["analyze", "--help"],
    ],
)
def test_help_and_wrong_calls_import_no_model(arguments):
    program = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules)); "
    program += "from noc_lightning.cli.main import main; main(sys.argv[1:])"
    done = subprocess.run([sys.executable, "-c", program, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "False"
    assert "usage:" in done.stdout or "error:" in done.stderr


def test_a_required_name_keeps_its_spelling_and_takes_the_rest_from_the_objects():
    objects = [noc.ObjectName("suv", stands_for="car"), noc.ObjectName("okapi")]
    asked, required, _ = read_requests([objects], "SUV")
    assert [item.name for item in asked] == ["okapi"]
    assert [(item.name, item.stands_for) for item in required] == [("SUV", "car")]
