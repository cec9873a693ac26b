"""Caption sets, detections and names, as other programs and people write them."""

import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from noc_lightning import FolderDataModule, InputError, Record, Records
from noc_lightning.data.formats.caption_tables import read_caption_file
from noc_lightning.data.formats.coco import CocoPhoto
from noc_lightning.data.formats.detections import DetectionsFile
from noc_lightning.data.formats.region_features import RegionFiles
from noc_lightning.data.formats.results import read_results
from noc_lightning.files.printed_lists import printed_list
from noc_lightning.names.reading import read_names
from noc_lightning.names.truth import read_truth
from noc_lightning.text.catalog import COCO_CLASSES
from tests.helpers import write
from tests.layouts import encoded, region_values

TWO = ["a dog", 'a "good" dog, asleep']
AS_CSV = '"a ""good"" dog, asleep"'


def write_all(root, files):
    for name, content in files.items():
        write(root / name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.token.txt", f"a.jpg#0\t{TWO[0]}\na.jpg#1\t{TWO[1]}\n"),
        ("results.csv", f"image_name| comment_number| comment\na.jpg| 0| {TWO[0]}\na.jpg| 1   {TWO[1]},,\n"),
        ("wide.csv", f"file_name,caption_0,caption_1,caption_id\na.jpg,a dog,{AS_CSV},7\n"),
        ("wide.csv", f"file,Caption,caption 2,caption 3\na.jpg,a dog,,{AS_CSV}\n"),
        ("twice.csv", f"file,caption,caption\na.jpg,a dog,{AS_CSV}\n"),
        ("blank.csv", f"file,caption,split\na.jpg,a dog,\na.jpg,{AS_CSV},train\na.jpg\n"),
        ("pandas.tsv", f"\tfile\tcaptions\n0\ta.jpg\t{TWO}\n"),
        ("numpy.tsv", f"file\tcaptions\na.jpg\t{np.array(TWO)}\n"),
        ("json.tsv", f"filename\traw\na.jpg\t{json.dumps(TWO)}\n"),
        ("printed.jsonl", {"file": "a.jpg", "caption": str(tuple(TWO))}),
        ("wide.jsonl", {"file": "a.jpg", "text1": TWO[0], "text2": float("nan"), "text3": TWO[1]}),
        ("columns.json", {"file": {"0": "a.jpg", "1": "a.jpg"}, "caption": dict(enumerate(TWO))}),
        ("index.json", {number: {"file": "a.jpg", "caption": text} for number, text in enumerate(TWO)}),
        ("split.json", {"columns": ["file", "caption"], "index": [0], "data": [["a.jpg", TWO]]}),
        ("kohya.json", {"a.jpg": {"caption": TWO, "tags": "dog"}}),
        ("plain.json", {"a.jpg": TWO}),
        ("karpathy.json", {"images": [{"filename": "a.jpg", "sentences": [{"raw": text} for text in TWO]}]}),
    ],
)
def test_every_caption_is_read(tmp_path, name, content):
    assert [(row.file, row.captions) for row in read_caption_file(write(tmp_path / name, content))] == [("a.jpg", TWO)]


def test_parquet(tmp_path):
    parquet.write_table(pa.table({"file_name": ["a.jpg"], "text": [TWO]}), tmp_path / "metadata.parquet")
    assert read_caption_file(tmp_path / "metadata.parquet")[0].captions == TWO


def test_a_bare_quote_swallows_no_row(tmp_path):
    text = 'file\tcaption\na.jpg\t"stop\nb.jpg\ta cat\nc.jpg\ta screen of 27"\n'
    rows = read_caption_file(write(tmp_path / "a.tsv", text))
    assert [row.captions for row in rows] == [['"stop'], ["a cat"], ['a screen of 27"']]
    with pytest.raises(InputError, match="line 2: a quote is left open"):
        read_caption_file(write(tmp_path / "a.csv", text.replace("\t", ",")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,caption\na.jpg,a dog\non the grass\n", "line 3: 1 cells under 2 columns"),
        ("file,split,caption\na.jpg,a dog\n", "line 2: 2 cells under 3"),
        ("a.jpg,a dog\nfile,caption\nb.jpg,a cat\n", "line 1: this row stands above the header"),
        ("file,caption\na.jpg,\"['a dog', 'a br...\"\n", "line 2: a list was cut short"),
        ("a.jpg#0\ta dog\nb.jpg a cat\n", "line 2: expected photo.jpg#0"),
        ("a.jpg#0\ta dog\tchecked\n", "line 1: expected photo.jpg#0"),
    ],
)
def test_a_row_that_cannot_be_read_right_is_named_by_its_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_caption_file(write(tmp_path / "a.csv", text))


def test_a_caption_column_that_is_not_read_is_named(tmp_path):
    with pytest.warns(UserWarning, match="not from 'caption_de'"):
        read_caption_file(write(tmp_path / "a.csv", "file,caption,caption_de\na.jpg,a dog,ein Hund\n"))


@given(st.lists(st.text(max_size=8), max_size=3), st.sampled_from([str, json.dumps, lambda texts: str(tuple(texts))]))
def test_a_printed_list_is_read_back(texts, printer):
    assert printed_list(printer(texts)) == texts


@pytest.mark.parametrize("text", ["[a dog]", "'a dog'", "(2 dogs)", "['a dog'] asleep"])
def test_other_text_is_no_list(text):
    assert printed_list(text) is None


def splits_of(root):
    data = FolderDataModule(root, val_share=0, test_share=0)
    return {r.id: (split, r.captions) for split in ("train", "val", "test", "uncaptioned") for r in data.records(split)}


def test_an_imagefolders_folders_give_the_splits(tmp_path):
    files = dict.fromkeys(["train/a.png", "train/b.png", "validation/a.png", "test/deep/a.png"], "")
    files["train/metadata.jsonl"] = '{"file_name": "a.png", "text": "one"}'
    files["validation/metadata.csv"] = "file_name,text\nvalidation/a.png,two"
    write_all(tmp_path, files | {"test/metadata.csv": "file_name,text\ndeep/a.png,three"})
    assert splits_of(tmp_path) == {
        "train/a.png": ("train", ["one"]),
        "train/b.png": ("uncaptioned", []),
        "validation/a.png": ("val", ["two"]),
        "test/deep/a.png": ("test", ["three"]),
    }


def test_kohyas_sidecars_and_flickrs_lists(tmp_path):
    write_all(tmp_path / "k", {"10_dog/a.png": "", "10_dog/a.caption": "one", "b.png": "", "b.png.txt": "two"})
    assert splits_of(tmp_path / "k") == {"10_dog/a.png": ("train", ["one"]), "b.png": ("train", ["two"])}
    files = {"Flickr8k.token.txt": "a.jpg#0\tone\n", "Flickr_8k.devImages.txt": "a.jpg\n", "Images/a.jpg": ""}
    write_all(tmp_path / "f", files)
    assert splits_of(tmp_path / "f") == {"Images/a.jpg": ("val", ["one"])}


def test_a_table_may_name_a_folder_that_is_passed_over_but_no_other_folders_photo(tmp_path):
    write_all(tmp_path, {"trash/1.png": "", "beach/1.png": "", "captions.csv": "file,caption\ntrash/1.png,a can\n"})
    with pytest.warns(UserWarning, match="trash"):
        assert splits_of(tmp_path) == {"trash/1.png": ("train", ["a can"]), "beach/1.png": ("uncaptioned", [])}
    write(tmp_path / "captions.csv", "file,caption\nbeach/1.png,a dog\ncity/1.png,a tram\n")
    with pytest.raises(InputError, match=r"city/1.png \(line 3\)"), pytest.warns(UserWarning):
        splits_of(tmp_path)


BOX, LINE = [0.1, 0.2, 0.5, 0.6], "1 0.3 0.4 0.4 0.4"
YAML = "names: ['alpaca', 'okapi']"
COCO = {
    "images": [{"id": 0, "file_name": "images\\1a2b3c4d-yard.png", "width": 50, "height": 50}],
    "categories": [{"id": 0, "name": "okapi"}],
    "annotations": [{"image_id": 0, "category_id": 0, "bbox": [5, 10, 20, 20]}],
}
REGION = {"x": 10, "y": 20, "width": 40, "height": 40, "rectanglelabels": ["okapi"]}
UPLOAD = "/data/upload/1/1a2b3c4d-yard.png"
ROBOFLOW = {"README.roboflow.txt": "My set", "data.yaml": YAML, "train/labels/yard_png.rf.0a1b.txt": LINE}


@pytest.mark.parametrize(
    ("given_as", "files"),
    [
        (".", ROBOFLOW),
        ("train/labels", ROBOFLOW),
        ("labels/train", {"zoo.yaml": "names: {1: okapi}", "labels/train/yard.txt": "1 .1 .2 .5 .2 .3 .6"}),
        ("labels", {"data.yaml": f"{YAML}\nkpt_shape: [1, 3]", "labels/yard.txt": f"{LINE} 0.3 0.3 2"}),
        (".", {"obj.names": "alpaca\nokapi", "train.txt": "data/yard.png", "obj_train_data/yard.txt": LINE}),
        (".", {"notes.json": {"categories": [{"id": 1, "name": "okapi"}]}, "labels/1a2b3c4d-yard.txt": LINE}),
        ("result.json", {"result.json": COCO}),
        (".", {"train/_annotations.coco.json": COCO}),
        (".", {"train/_annotations.csv": "filename,class,xmin,ymin,xmax,ymax\nyard_png.rf.0a.jpg,okapi,20,20,100,60"}),
        ("p.json", {"p.json": [{"data": {"image": UPLOAD}, "annotations": [{"result": [{"value": REGION}]}]}]}),
        ("min.json", {"min.json": [{"image": UPLOAD, "annotation_id": 1, "label": [REGION]}]}),
    ],
)
def test_an_exports_boxes_and_its_own_class_names(tmp_path, given_as, files):
    write_all(tmp_path / "a/b/export", files)
    detections = DetectionsFile(tmp_path / "a/b/export" / given_as, COCO_CLASSES)
    yard, other = (Record(name, str(tmp_path / "mine" / name)) for name in ("yard.png", "0.png"))
    detections.check_covers(Records.of([yard, other]), "given")
    assert detections(yard).within((200, 100)).rows() == [{"name": "okapi", "score": 1, "box": BOX}]
    assert not len(detections(other).detections)


def test_a_name_twice_keeps_its_higher_score_and_a_printed_list_is_a_list(tmp_path):
    table = write(
        tmp_path / "d.csv", "file,names,score\na.png,zebra,0.9\nA.PNG,\"['bus', 'zebra']\",0.2\na.png,zebra,0.1"
    )
    found = DetectionsFile(table, COCO_CLASSES)(Record(1, "a.png")).detections.distinct()
    assert [(row["name"], row["score"]) for row in found.rows()] == [("zebra", 0.9), ("bus", 0.2)]
    assert read_truth(table, ["a.png"]) == {"a.png": {"zebra", "bus"}}


def test_an_id_that_pandas_made_a_float(tmp_path):
    assert read_results(write(tmp_path / "r.csv", "image_id,caption\n42.0,a dog")) == {"42": "a dog"}


def test_a_results_file_name_is_not_taken_for_an_id(tmp_path):
    photos = {"42": CocoPhoto(42, "dog.jpg")}
    for file in ("IMG_42.jpg", "42.jpg"):
        assert list(read_results(write(tmp_path / "r.json", [{"file": file, "caption": "a"}]), photos)) != ["42"]


@pytest.mark.parametrize("spoil", [lambda values: values[:, :-6], lambda values: values.astype("<f2").view("<f4")])
def test_region_features_of_another_layout_are_refused(tmp_path, spoil):
    values = np.hstack([np.random.default_rng(0).random((2, 40), np.float32), region_values(1)])
    path = write(tmp_path / "f.tsv", f"1\t2\t{encoded(spoil(values))}\n")
    with pytest.raises(InputError, match="float32"):
        RegionFiles([path], tmp_path, DetectionsFile(write(tmp_path / "d.csv", "file,names\n1,dog"), {}), 9, 0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("okapi\nobject\nharp", ["okapi", "object", "harp"]),
        ("My list\n\nName\nokapi", ["okapi"]),
        ("# tools\n#2 pencil\nscreen 27\"\n'57 Chevy\nkids' ", ["#2 pencil", 'screen 27"', "'57 Chevy", "kids'"]),
        ("1. okapi\n2) harp\n- tuba\n•walrus\n- [x] yak", ["okapi", "harp", "tuba", "walrus", "yak"]),
        ("1. FC Köln\n-40 wax", ["1. FC Köln", "-40 wax"]),
        ('"Bow, violin"\n“harp”,\n"27"" screen"', ["Bow, violin", "harp", '27" screen']),
        ("['okapi', 'harp']", ["okapi", "harp"]),
    ],
)
def test_names_as_people_type_them(tmp_path, text, expected):
    assert [item.name for item in read_names(write(tmp_path / "names.txt", text))] == expected


def test_unknown_columns_are_named(tmp_path):
    with pytest.raises(InputError, match="unknown columns descripton, stand_for"):
        read_names(write(tmp_path / "names.csv", "name,descripton,stand_for\nTrailMax,a bag,backpack"))
    with pytest.warns(UserWarning, match="price"):
        assert len(read_names(write(tmp_path / "names.csv", "name,price\nTrailMax,3"))) == 1


def test_a_path_that_is_none_and_lists_in_any_spelling():
    for text in ("lists/birds", r"C:\my lists\birds", "./birds"):
        with pytest.raises(InputError, match="no such file"):
            read_names(text)
    assert [len(read_names(text)) for text in ("AC/DC", "1/2 inch wrench", "on/off switch,", "Coco")] == [1] * 4
    assert read_names("Open-Images") == read_names("open_images") == read_names("open-images")


@pytest.mark.parametrize("is_flickrs", [True, False])
def test_a_results_table_beside_the_photos_is_found_only_if_it_is_flickrs(tmp_path, demo, is_flickrs):
    write(tmp_path / "a.png", (demo / "images/000001.png").read_bytes())
    write(tmp_path / "a.txt", "beside it")
    flickrs = "\ufeffimage_name| comment_number| comment\na.png| 0| in the table\n"
    write(tmp_path / "results.csv", flickrs if is_flickrs else "epoch,loss\n1,0.5\n")
    (record,) = FolderDataModule(tmp_path, val_share=0, test_share=0).records("train")
    assert list(record.captions) == ["in the table" if is_flickrs else "beside it"]
