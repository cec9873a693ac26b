import pytest
from hypothesis import given
from hypothesis import strategies as st

from noc_lightning import InputError, Record
from noc_lightning.data.formats.detections import match_ids
from noc_lightning.photos.matching import match_rows
from tests.helpers import write

TWO = ["beach/1.jpg", "city/2.jpg"]


@pytest.mark.parametrize(
    ("rows", "photos", "expected"),
    [
        (["1.JPG", "2", "./City/2.jpg"], TWO, [0, 1, 1]),
        (["cafe\u0301.jpg"], ["café.jpg"], [0]),
        (["7", "007"], ["007.jpg", "7.jpg"], [1, 0]),
        (["COCO_val2014_000000000042.jpg"], ["000000000042.jpg"], [0]),
        (["1.jpg", "old/1.jpg"], ["set/1.jpg", "set/old/1.jpg"], [0, 1]),
        # Another machine
        ([r"C:\Users\me\beach\1.jpg", "/home/me/city/2.jpg"], TWO, [0, 1]),
        ([r"D:\flat\1.jpg", r"D:\flat\2.jpg"], TWO, [0, 1]),
        (["/mnt/pictures/1.jpg", "https://example.org/a/my%20dog.jpg"], ["here/1.jpg", "here/my dog.jpg"], [0, 1]),
        (["images/1.jpg"], ["1.jpg"], [0]),
        (["/data/upload/3/1a2b3c4d-my_dog.jpg", "images/0a1b2c3d-1.jpg"], ["mine/my dog.jpg", "mine/1.jpg"], [0, 1]),
        (["yard_png.rf.0a1b.jpg"], ["mine/yard.png"], [0]),
        # Another folder
        (["beach/1.jpg", "city/1.jpg"], ["beach/1.jpg"], [0, None]),
        (["city/1.jpg"], ["beach/1.jpg"], [None]),
        (["/x/beach/1.jpg", "/x/city/2.jpg"], ["beach/1.jpg", "beach/2.jpg"], [0, None]),
        (["/x/city/1.jpg"], TWO, [None]),
        (["/x/farm/1.jpg", "/x/zoo/2.jpg"], TWO, [None, None]),
        (["2023/beach/1.jpg"], ["2024/beach/1.jpg", "2025/beach/2.jpg"], [None]),
    ],
)
def test_which_photo_a_row_means(rows, photos, expected, tmp_path):
    found = match_rows(rows, photos, "table", tmp_path)
    assert [photos.index(found[row]) if row in found else None for row in rows] == expected


def test_a_path_that_exists_here_is_that_file(tmp_path):
    ours, other = (str(write(tmp_path / name, "")) for name in ("a/1.jpg", "b/1.jpg"))
    assert match_rows([other], [ours], "table") == {}


@pytest.mark.parametrize(("rows", "photos"), [(["1.jpg"], ["a/1.jpg", "b/1.jpg"]), (["a/1.jpg", "b/1.jpg"], ["1.jpg"])])
def test_what_is_ambiguous_is_refused(rows, photos):
    with pytest.raises(InputError, match=r"table: .*a/1.jpg, b/1.jpg"):
        match_rows(rows, photos, "table")


@given(st.sets(st.tuples(st.sampled_from("abc"), st.sampled_from("123")), min_size=2), st.data())
def test_no_row_of_a_whole_table_goes_to_another_folder(files, data):
    paths = sorted(f"{folder}/{name}.jpg" for folder, name in files)
    present = data.draw(st.lists(st.sampled_from(paths), min_size=1, unique=True))
    prefix = data.draw(st.sampled_from(["", "/home/me/set/", "C:/set/"]))
    assert match_rows([prefix + path for path in paths], present, "table") == {prefix + path: path for path in present}


def test_an_id_is_no_file_name_where_photos_have_ids():
    with_ids, loose = [Record(1, "7.jpg"), Record(7, "x.jpg")], [Record(name, name) for name in ("a/x.jpg", "a/07.jpg")]
    assert match_ids(["7"], with_ids, "results") == match_ids(["7"], loose, "results") == {"7": 1}


def test_an_uploads_path_that_climbs_out_of_another_machines_folder():
    row = "..\\..\\media\\upload\\4\\1a2b3c4d-yard.png"
    assert match_rows([row], ["images/1a2b3c4d-yard.png"], "a.json") == {row: "images/1a2b3c4d-yard.png"}
