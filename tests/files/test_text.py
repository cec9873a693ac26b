import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from noc_lightning.core.errors import FormatError
from noc_lightning.files.atomic import replacing
from noc_lightning.files.rows import read_rows
from noc_lightning.files.text import parse_json, read_json, read_text, read_yaml
from tests.helpers import SAVED_AS, write

COLUMNS = {"file": ["file", "file_name"], "caption": ["caption"]}
ROWS = [{"file": "é.jpg", "caption": "a café, closed"}, {"file": "b.jpg", "caption": "a dog"}]


def rows_of(path):
    return [row for _, row in read_rows(path, COLUMNS, ["file", "caption"]).rows]


@pytest.mark.parametrize("saved", SAVED_AS)
def test_any_encoding_reads_like_the_clean_file(tmp_path, saved):
    text = '{\n"caption": "café ’"\n}\n'
    assert read_json(write(tmp_path / "a.json", SAVED_AS[saved](text))) == {"caption": "café ’"}


@given(st.text("aR ,\néËß’€—日🐕", min_size=1).map(lambda text: f"name\n{text}\n"), st.sampled_from(list(SAVED_AS)))
def test_short_texts_are_read_as_they_were_saved(tmp_path, text, saved):
    if saved in ("windows-1252", "utf-16-no-mark"):
        text = "name,stands_for\n" * 2 + text.replace("日", "ü").replace("🐕", "ö")
        assume(saved != "windows-1252" or not is_utf_8(text.encode("cp1252")))  # a few such texts are UTF-8 too
    assert read_text(write(tmp_path / "a.txt", SAVED_AS[saved](text))) == text


def is_utf_8(raw):
    return raw.decode(errors="ignore").encode() == raw


@pytest.mark.parametrize("raw", [b"\xff\xd8\xff\xe0\0\x10JFIF\0", "a dog".encode("utf-16")[:-1], b"caf\xe9\x01\x02"])
def test_what_is_no_text_is_refused_and_never_garbled(tmp_path, raw):
    with pytest.raises(FormatError, match=r"a\.txt: is a binary file"):
        read_text(write(tmp_path / "a.txt", raw))


def test_windows_1252_is_seen_in_the_last_byte(tmp_path):
    assert read_text(write(tmp_path / "a.txt", b"caf\xe9")) == "café"


@pytest.mark.parametrize(
    "text",
    [
        'file,caption\né.jpg,"a café, closed"\nb.jpg,a dog\n',
        "File Name;CAPTION\né.jpg;a café, closed\nb.jpg;a dog",
        "caption\tfile\tnote\na café, closed\té.jpg\tx\na dog\tb.jpg\n",
        'My photos, 2026\n\nfile,caption,,\n,,,\n é.jpg , "a café, closed" ,,\n\nfile,caption,,\nb.jpg,a dog,,\n',
        "sep=;\nfile;caption\né.jpg;a café, closed\nb.jpg;a dog\n",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    assert rows_of(write(tmp_path / "a.csv", text)) == ROWS


def test_a_tab_separated_caption_may_start_with_a_quote(tmp_path):
    path = write(tmp_path / "a.tsv", 'file\tcaption\na.jpg\t"stop" on a sign\nb.jpg\t"open\n')
    assert [row["caption"] for row in rows_of(path)] == ['"stop" on a sign', '"open']


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,caption\na.jpg,a dog, asleep\n", "line 2: 3 cells under 2 columns"),
        ('file,caption\na.jpg,"a dog\nb.jpg,a cat\n', "line 2: a quote is left open"),
        ("a.jpg,a dog\n", "no header line"),
        ("file,caption,caption\na,b,c\n", "two columns are called"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, cause):
    with pytest.raises(FormatError, match=cause):
        rows_of(write(tmp_path / "a.csv", text))


@given(
    st.lists(st.text(' ab,;"é\n', min_size=1).map(str.strip).filter(bool), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, captions, delimiter):
    import csv

    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["file", "caption"], *(["a.jpg", text] for text in captions)])
    assert [row["caption"] for row in rows_of(tmp_path / "a.csv")] == captions


def test_deep_nesting_is_refused_but_brackets_in_text_are_not():
    with pytest.raises(FormatError, match="nested too deeply"):
        parse_json("[" * 1_000_000, "a.json")
    content = [{"caption": '\\"' + "[{" * 500}] * 200
    assert parse_json(json.dumps(content), "a.json") == content


def test_a_date_in_yaml_stays_text(tmp_path):
    assert read_yaml(write(tmp_path / "c.yaml", "a: 2026-01-31\nb:\u00a02020-13-45")) == {
        "a": "2026-01-31",
        "b": "2020-13-45",
    }


@pytest.mark.parametrize(
    "text",
    [
        "a:\n\tb: 1",
        "a: &a [*a]",
        "a: !!set {b}",
        "[" * 5000,
        "".join(f"k{n}: &{n} [{f'*{n - 1}, ' * 9 * (n > 0)}]\n" for n in range(20)),
    ],
    ids=["tab", "loop", "set", "deep", "aliases"],
)
def test_yaml_that_is_no_plain_data_is_refused(tmp_path, text):
    with pytest.raises(FormatError, match="not valid YAML"):
        read_yaml(write(tmp_path / "c.yaml", text))


def test_broken_json_names_the_line(tmp_path):
    with pytest.raises(FormatError, match=r"a\.json, line 3: not valid JSON"):
        read_json(write(tmp_path / "a.json", "[\n1,\n]"))


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = write(tmp_path / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("ha")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
