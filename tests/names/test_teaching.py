"""A folder of examples or a names file, as people make them, is read rightly or refused with the cause."""

import pytest

from noc_lightning import InputError, ObjectName
from noc_lightning.names.reading import read_names
from noc_lightning.names.requests import without_tags
from tests.helpers import write


@pytest.fixture
def taught(tmp_path):
    def read(*files):
        for file in files:
            name, _, content = file.partition(":")
            write(tmp_path / "things" / name, content or name)
        items = read_names(tmp_path / "things")
        return {item.name: (len(item.examples), len(item.counter_examples)) for item in items}

    return read


@pytest.mark.parametrize(
    "file",
    [
        *("Rex/not/2.jpg", "Rex/2023/not/2.jpg", "Rex/not_rex/2.jpg", "Rex/Not Rex/park/2.jpg", "Rex/NotRex/2.jpg"),
        *("Rex/negatives/2.jpg", "Rex/look-alikes/2.jpg", "Rex/not-rex-2.jpg", "not/2.jpg", "Not Rex/2.jpg"),
    ],
)
def test_counter_examples(taught, file):
    assert taught("Rex/1.jpg", file) == {"Rex": (1, 1)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["Rex/Nottingham/1.jpg", "Rex/not sharp.jpg"], {"Rex": (2, 0)}),
        (["Rex/2023/1.jpg", "Rex/Summer 2024/1.jpg"], {"Rex": (2, 0)}),
        (["Waffles/beach/1.jpg", "Waffles/park/1.jpg"], {"Waffles": (2, 0)}),
        (["Not Milk/1.jpg"], {"Not Milk": (1, 0)}),
        (["dogs/Rex/1.jpg", "dogs/Mochi/1.jpg", "dogs/Rex/not/1.jpg"], {"Rex": (1, 1), "Mochi": (1, 0)}),
        (["My Pets/cats/smoky/1.jpg", "Rex/1.jpg"], {"smoky": (1, 0), "Rex": (1, 0)}),
        (["Bravo/Apple/1.jpg", "Bravo/Pear/1.jpg", "names.txt:Apple"], {"Apple": (1, 0), "Pear": (1, 0)}),
        (["Rex/Beach/1.jpg", "Rex/Park/1.jpg", "names.txt:Rex"], {"Rex": (2, 0)}),
        (["Trash/1.jpg", "names.txt:Trash"], {"Trash": (1, 0)}),
    ],
)
def test_subfolders(taught, files, expected):
    assert taught(*files) == expected


@pytest.mark.parametrize("name", ["Trash", "_old", "New folder (2)", "Unsorted"])
def test_a_folder_for_other_things_is_no_object(taught, name):
    with pytest.warns(UserWarning, match="is not taken for an object"):
        assert list(taught("Rex/1.jpg", f"{name}/1.jpg")) == ["Rex"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["Bravo/Apple/1.jpg", "Bravo/Pear/1.jpg"], "Bravo: may be one object, or a group of the objects Apple, Pear"),
        (["hamsters/bo/1.jpg", "hamsters/jo/1.jpg"], "hamsters: may be one object"),
        (["Rex/others/2.jpg"], "others: is it Rex or not"),
        (["names.xlsx"], "names.xlsx: is not read. Save it as names.csv"),
        (["Names (1).csv"], r"Names \(1\).csv: is not read"),
        (["names.csv:name\nRex", "names.txt:Rex"], "has both names.csv and names.txt"),
        (["names.csv:name,stands_for\nRex,dog\nBo,cat\nrex,cat"], "line 4: rex stands in line 2 already"),
        (["dogs/Rex/2.jpg"], "has the same name as the folder of Rex"),
    ],
)
def test_what_is_ambiguous_is_refused(taught, files, message):
    with pytest.raises(InputError, match=message):
        taught("Rex/1.jpg", *files)


def test_an_empty_cell_is_no_answer_and_a_row_may_stand_twice(tmp_path):
    table = write(tmp_path / "names.csv", "name,individual\nRex,\nBo,yes\nJo,no\nBo,yes\n")
    assert [item.individual for item in read_names(table)] == [None, True, False]


def test_an_object_that_is_given_twice_differently_is_refused():
    with pytest.raises(InputError, match="Rex is given twice"):
        read_names([ObjectName("Rex", stands_for="dog"), ObjectName("Rex", stands_for="cat")])


def test_a_misspelt_folder_or_list_is_no_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in ("my-things/Rex/1.jpg", "keepsakes/Bo/1.jpg", "dogs/2024/1.jpg", "birds.txt"):
        write(tmp_path / file, "okapi")
    for typed, meant in (("my-thngs", "my-things"), ("keepsaks", "keepsakes"), ("open-image", "open-images")):
        with pytest.raises(InputError, match=f"{typed}: no such file or folder. Did you mean {meant}"):
            read_names(typed)
    for typed in ("dog", "bird", "t-shirt", "okapi", "keepsaks,"):
        assert read_names(typed) == [ObjectName(typed.rstrip(","))]


@pytest.mark.parametrize("separator", ["\n", ","])
def test_a_million_names_are_refused_before_any_is_read(tmp_path, monkeypatch, separator):
    monkeypatch.setattr("noc_lightning.names.reading.ObjectName", None)
    with pytest.raises(InputError, match=r"names\.txt: has more than 25,000"):
        read_names(write(tmp_path / "names.txt", separator.join(f"name {number}" for number in range(10**6))))


@pytest.mark.parametrize(
    ("typed", "rest"),
    [("tags", ""), ("tags, my-things/", "my-things/"), ("okapi,tags,pug", "okapi,pug"), ("price tags", None)],
)
def test_the_word_tags_may_stand_beside_other_objects(typed, rest):
    assert without_tags(typed) == (typed if rest is None else rest, rest is not None)
