import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from noc_lightning import FolderDataModule, InputError, ObjectName, Record
from noc_lightning.data.formats import coco, open_images
from noc_lightning.data.formats.caption_tables import read_caption_file
from noc_lightning.data.formats.detections import DetectionsFile
from noc_lightning.data.formats.region_features import RegionFiles
from noc_lightning.data.formats.results import read_results
from noc_lightning.data.formats.splits import read_held_out_split, read_karpathy
from noc_lightning.data.open_images_folder import OpenImagesFolder
from noc_lightning.names.reading import read_names
from noc_lightning.text.catalog import COCO_CLASSES
from tests.helpers import SAVED_AS, write
from tests.layouts import encoded, oscar_files, region_values

CAPTION_FILES = {
    "captions.csv": 'My photos\n\nImage;Caption\n"Café 1.JPG";"a dog; asleep"\n\nb.png;a cat\nb.png;a kitten\n',
    "captions.tsv": "file\ttext\nCafé 1.JPG\ta dog; asleep\nsub\\b.png\ta cat\nsub/b.png\ta kitten",
    "metadata.jsonl": '{"file_name": "café 1.jpg", "text": "a dog; asleep"}\n'
    '{"file": "b", "captions": ["a cat", "a kitten"]}',
    "captions.json": json.dumps(
        {
            "images": [{"id": 0, "file_name": "Café 1.JPG"}, {"id": 1, "file_name": "sub/b.png"}],
            "annotations": [
                {"image_id": number, "caption": text}
                for number, text in ((0, "a dog;\nasleep"), (1, "a cat"), ("1", "a kitten"))
            ],
        }
    ),
    "Café 1.txt": "a dog; asleep",
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("name", CAPTION_FILES)
def test_a_folder_with_captions_in_any_form(tmp_path, name, saved):
    for photo in ("Café 1.JPG", "sub/b.png", "c.png"):
        Image.new("RGB", (4, 4)).save(write(tmp_path / photo, b""))
    write(tmp_path / "._c.png", b"\0")
    write(tmp_path / "sub/b.txt", "a cat\n\na kitten\n")
    write(tmp_path / name, SAVED_AS[saved](CAPTION_FILES[name]))
    data = FolderDataModule(tmp_path, val_share=0, test_share=0)
    assert [record.captions for record in data.records("train")] == [["a dog; asleep"], ["a cat", "a kitten"]]
    assert [record.id for record in data.records("uncaptioned")] == ["c.png"]


def test_a_file_name_that_fits_two_photos_is_refused(tmp_path):
    for photo in ("a/1.jpg", "b/1.jpg"):
        write(tmp_path / photo, b"")
    write(tmp_path / "captions.csv", "file,caption\n1.jpg,a dog")
    with pytest.raises(InputError, match=r"could be any of a/1.jpg, b/1.jpg"):
        FolderDataModule(tmp_path).records("train")


@pytest.mark.parametrize(
    ("name", "content", "box"),
    [
        ("d.json", [{"image_id": 42, "category_id": 24, "bbox": [20, 10, 80, 40], "score": 0.5}], [0.1, 0.1, 0.5, 0.5]),
        ("labels/000042.txt", "22 0.3 0.3 0.4 0.4 0.5\n", [0.1, 0.1, 0.5, 0.5]),
        ("d.tsv", '42\t[{"class": "Zebra", "rect": [20, 10, 100, 50], "conf": 0.5}]\n', [0.1, 0.1, 0.5, 0.5]),
        (
            "d.tsv",
            '"42"\t"[{""class"": ""Zebra"", ""rect"": [20, 10, 100, 50], ""conf"": 0.5}]"\r\n'.encode("utf-16"),
            [0.1, 0.1, 0.5, 0.5],
        ),
        ("d.csv", "File;Objects;Score\n000042.jpg;zebra;0,5\n", [0, 0, 1, 1]),
    ],
)
def test_detections_in_any_form(tmp_path, name, content, box):
    write(tmp_path / name, content)
    given = DetectionsFile(tmp_path / name.split("/")[0], COCO_CLASSES)
    found = given(Record(42, "photos/000042.jpg")).within((200, 100))
    assert found.rows() == [{"name": "zebra", "score": 0.5, "box": box}]


def test_an_unknown_split_or_an_empty_class_name_is_refused(tmp_path):
    photo = {"cocoid": 1, "filepath": "a", "filename": "b", "sentences": []}
    assert list(read_karpathy(write(tmp_path / "k.json", {"images": [photo | {"split": " RESTVAL"}]}))) == ["train"]
    with pytest.raises(InputError, match="'trian' is none of"):
        read_karpathy(write(tmp_path / "k.json", {"images": [photo | {"split": "trian"}]}))
    with pytest.raises(InputError, match=r"i\.json: '' is no class name"):
        coco.read_instances(write(tmp_path / "i.json", {"categories": [{"id": 1, "name": ""}], "annotations": []}))


def test_yolo_ids_in_a_coco_file_are_named_as_such(tmp_path):
    path = write(tmp_path / "d.json", [{"image_id": 1, "category_id": 0, "bbox": [0, 0, 1, 1]}])
    with pytest.raises(InputError, match="YOLO's 0 to 79"):
        DetectionsFile(path, COCO_CLASSES)


@pytest.mark.parametrize("saved", SAVED_AS)
def test_names_files(tmp_path, saved):
    table = "Our range\nName;Description;Stands for;Plural\nTrailMax 40L;a green bag;backpack;\n\ncrêpe;;;crêpes\n"
    assert read_names(write(tmp_path / "names.csv", SAVED_AS[saved](table))) == [
        ObjectName("TrailMax 40L", "a green bag", "backpack"),
        ObjectName("crêpe", plural="crêpes"),
    ]
    listed = write(tmp_path / "names.txt", SAVED_AS[saved]("okapi \n\n# music\nfrench horn\nOkapi"))
    assert read_names(str(listed)) == read_names(" okapi, french  horn,")


def test_built_in_lists_and_the_limit_on_names():
    assert {"tench", "french horn"} < {item.name for item in read_names("imagenet")}
    assert {"bat", "jellyfish"} < {item.name for item in read_names("open-images")}
    with pytest.raises(InputError, match="more than 25,000"):
        read_names(f"thing {number}" for number in range(10**9))


def test_the_published_splits(shared):
    folder = shared / "benchmark-files"
    split = read_held_out_split(folder / "split_noc_coco.json")
    assert {name: len(ids) for name, ids in split.items()} == {"train": 70194, "val": 20252, "test": 20252}
    assert read_held_out_split(folder / "coco2014_cocoid.val_test.txt") == {"test": split["test"]}


@pytest.mark.parametrize("small_bytes", [1 << 22, 100])
def test_open_images_labels_and_rotations(tmp_path, monkeypatch, small_bytes):
    monkeypatch.setattr(open_images, "_SMALL_FILE_BYTES", small_bytes)
    write(tmp_path / "oidv7-class-descriptions-boxable.csv", "LabelName,DisplayName\n/m/a,Bat (Animal)\n/m/b,Dog\n")
    boxes = "ImageID,Source,LabelName,Confidence,XMin\n" + "0001234e56789012,x,/m/a,1,0\n" * 9
    write(tmp_path / "oidv6-train-annotations-bbox.csv", boxes)
    labels = "ImageID,LabelName,Confidence\n0001234e56789012,/m/b,0\nff,/m/b,1\nff,/m/unboxable,1\n"
    write(tmp_path / "train-annotations-human-imagelabels-boxable.csv", labels)
    write(tmp_path / "train-images-boxable-with-rotation.csv", "ImageID,Rotation\nff,90.0\n0001234e56789012,\n")
    records = OpenImagesFolder(tmp_path, tmp_path / "store").records("train", None, need_photos=False)
    assert [(r.id, r.labels, r.rotation) for r in records] == [("0001234e56789012", ["bat"], 0), ("ff", ["dog"], 90)]


def test_every_version_of_the_real_class_list_gives_the_same_names(shared):
    paths = list((shared / "open-images-sample").rglob("*class-descriptions-boxable*.csv"))
    first, *others = map(open_images.read_class_names, paths)
    assert others
    for other in others:
        assert len(first.items() & other.items()) == len(first.keys() & other.keys()) > 590


def region_files(path, given=None):
    return RegionFiles([path], path.parent / "store", given, 10, 0)


def test_oscars_features_and_labels_are_joined_by_key_past_a_stale_index(tmp_path, capsys):
    path = oscar_files(tmp_path, [7, 8, 9])
    write(tmp_path / "features.lineidx", "0\n5\n11\n")
    features = region_files(path)(0, Record(9, "absent.jpg"))
    assert np.array_equal(features.regions, region_values(9)[:, :8])
    assert features.detections.rows() == [{"name": "horse", "score": 0.9, "box": [0.5, 0.5, 1, 1]}]
    assert "does not fit features.tsv" in capsys.readouterr().err


def test_bottom_up_rows_and_a_row_of_another_width(tmp_path):
    rows = [f"{key}\t200\t100\t1\t{encoded([20, 10, 100, 50])}\t{encoded([key] * key)}\n" for key in (4, 5)]
    given = DetectionsFile(write(tmp_path / "names.csv", "file,names\n4,dog"), COCO_CLASSES)
    files = region_files(write(tmp_path / "rows.tsv", "".join(rows)), given)
    key, other = files.width, 9 - files.width
    features = files(0, Record(key, "absent.jpg"))
    assert features.regions.tolist() == [[key] * key]
    assert np.allclose(features.boxes, [[0.1, 0.1, 0.5, 0.5]])
    with pytest.raises(InputError, match=f"width {other}, but others of {key}"):
        files(0, Record(other, "absent.jpg"))


KEYS = "images annotations categories id image_id caption file file_name bbox score category_id name cocoid train"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5),
)


@given(JSON)
def test_any_json_is_read_or_refused_with_the_files_name(tmp_path, content):
    path = write(tmp_path / "any.json", json.dumps(content))
    readers = [coco.read_captions, coco.read_instances, read_results, read_caption_file, read_karpathy]
    readers += [read_held_out_split, read_names, open_images.read_parents, lambda p: DetectionsFile(p, COCO_CLASSES)]
    for reader in readers:
        try:
            reader(path)
        except InputError as error:
            assert "any.json" in str(error)
