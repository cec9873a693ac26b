"""A person's text always wins, and a rerun does only what is left."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from pathlib import Path

import pytest

from noc_lightning.cli.main import main
from tests.helpers import ROOT, write
from tests.outputs.library import add_photo, caption, edit, flag_for, machine_text, rows_in, save_sheet, text_in

pytestmark = pytest.mark.usefixtures("scribe")
OUTPUTS = ["csv", "json", "jsonl", "txt", "xmp"]
ONE, TWO, MINE = "photos/1.png", "photos/2.png", 'Zoë, "asleep" & <well>'
ALL = ["photos", "--output=out.csv", "--sidecar=txt"]


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(("edited", "other"), permutations(OUTPUTS, 2))
def test_an_edit_in_any_output_reaches_any_other(edited, other):
    caption("photos", flag_for(edited))
    edit(edited, ONE, MINE)
    for output in (other, edited):
        assert caption("photos", flag_for(output), "--overwrite").status == 0
        assert [text_in(output, photo) for photo in (ONE, TWO)] == [MINE, machine_text(2)]


@pytest.mark.parametrize("was_noticed", [False, True])
@pytest.mark.parametrize("output", OUTPUTS)
def test_an_edit_outlasts_the_record_and_a_new_name_for_the_folder(output, was_noticed, record):
    caption("photos", flag_for(output))
    edit(output, ONE, MINE)
    if was_noticed:
        caption("photos", flag_for(output))
    write(record, b"damaged" * 99) if was_noticed else record.unlink()
    Path("photos").rename("holiday")
    caption("holiday", flag_for(output))
    add_photo("things/Rex/1.png", 9)
    caption("holiday", flag_for(output), "--objects=things")
    assert [text_in(output, f"holiday/{number}.png") for number in (1, 2)] == [MINE, machine_text(2, 1)]


@pytest.mark.parametrize("flags", [ALL, ["photos", "--output=out.jsonl", "--sidecar=xmp", "--report=out.html"]])
def test_a_rerun_with_nothing_to_do_loads_no_model_and_writes_no_file(scribe, flags, record):
    write(Path("photos/broken.jpg"), b"")
    caption(*flags)
    before, scribe.loads = (stamps(), record.read_bytes()), 0
    assert caption(*flags).status == 2
    assert (stamps(), record.read_bytes(), scribe.loads) == (*before, 0)


def test_a_rerun_with_nothing_to_do_imports_no_torch(record):
    caption(*ALL, "--report=out.html")
    program = "import sys; from noc_lightning.cli.main import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    settings = {"NOC_CACHE": str(record.parent), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", program, "caption", *ALL, "--report=out.html"]
    assert subprocess.run(command, env=settings, capture_output=True, text=True, check=True).stdout == "False\n"


@pytest.mark.parametrize("with_sidecars", [False, True])
def test_photos_that_swap_names_keep_their_own_captions(scribe, with_sidecars):
    caption(*ALL)
    edit("csv", ONE, MINE)
    caption(*ALL)
    for ending in ("png", "txt")[: 1 + with_sidecars]:
        for old, new in ("1x", "21", "x2"):
            Path(f"photos/{old}.{ending}").rename(f"photos/{new}.{ending}")
    caption(*ALL)
    assert scribe.drafted == [1, 2, 3] and len(rows_in("out.csv")) == 3
    assert [text_in(output, photo) for output in ("csv", "txt") for photo in (TWO, ONE)] == [MINE, machine_text(2)] * 2


def test_a_copy_has_a_text_of_its_own_until_the_original_is_gone(scribe):
    caption(*ALL)
    edit("txt", ONE, MINE)
    caption(*ALL)
    copy = write(Path("public/1.png"), Path(ONE).read_bytes())
    assert machine_text(1) in caption(copy).out
    Path(ONE).unlink()
    assert MINE in caption(copy).out and scribe.drafted == [1, 2, 3]


def test_a_correction_stays_when_its_photo_changes_and_is_in_doubt_if_the_picture_did():
    caption(*ALL)
    edit("csv", ONE, MINE)
    caption(*ALL)
    write(Path(ONE), Path(ONE).read_bytes() + b"new metadata")
    assert "changed" not in caption(*ALL).err
    add_photo(ONE, 9)
    assert "The photo has changed" in caption(*ALL).err
    assert [(row["caption"], row["confidence"]) for row in rows_in("out.csv")][::3] == [(MINE, "0.50")]


def test_rival_edits_both_stay_until_another_settles_it():
    caption(*ALL)
    edit("csv", ONE, "First")
    edit("txt", ONE, "Second")
    for _ in range(2):
        assert "corrected in different ways" in caption(*ALL).err
        assert [text_in(output, ONE) for output in ("csv", "txt")] == ["First", "Second"]
    edit("txt", ONE, "Third")
    assert "different ways" not in caption(*ALL).err and text_in("csv", ONE) == "Third"


def test_a_spreadsheet_that_stays_open_undoes_nothing():
    caption(*ALL)
    edit("csv", ONE, "First")
    still_open = Path("out.csv").read_bytes()
    caption(*ALL)
    edit("txt", ONE, "Second")
    add_photo("things/Rex/1.png", 9)
    caption(*ALL, "--objects=things")
    write(Path("out.csv"), still_open)
    caption(*ALL, "--objects=things")
    assert [text_in("csv", photo) for photo in (ONE, TWO)] == ["Second", machine_text(2, 1)]


@pytest.mark.parametrize("output", OUTPUTS)
def test_an_emptied_caption_goes_back_to_the_captioner(output):
    caption("photos", flag_for(output))
    for text in (MINE, "", MINE):
        edit(output, ONE, text)
        caption("photos", flag_for(output))
        assert text_in(output, ONE) == (text or machine_text(1))


@pytest.mark.parametrize(("delimiter", "encoding"), [(";", "cp1252"), ("\t", "utf-16")])
def test_a_sheet_keeps_its_order_its_delimiter_and_the_columns_that_were_added(delimiter, encoding):
    caption(*ALL)
    rows = [{"notes": f"see {row['file']}"} | row for row in reversed(rows_in("out.csv"))]
    rows[2]["caption"] = "Zoë and Rex"
    save_sheet("out.csv", rows, delimiter, encoding)
    add_photo("photos/0.png", 9)
    assert caption(*ALL, "--objects=Rex,Bo").status == 0
    cells = [line.split(delimiter) for line in Path("out.csv").read_text("utf-8-sig").splitlines()]
    assert [row[0] for row in cells] == ["notes", "see photos/3.png", "see photos/2.png", "see photos/1.png", ""]
    assert cells[3][2:5] == ["Zoë and Rex", "Rex (1.00)", "1.00"] and text_in("txt", ONE) == "Zoë and Rex"


def test_a_sheet_without_its_marks_is_still_read():
    caption(*ALL)
    rows = [{key: row[key] for key in ("file", "caption", "objects")} for row in rows_in("out.csv")]
    save_sheet("out.csv", [rows[0] | {"caption": MINE}, *rows[1:]])
    add_photo("things/Rex/1.png", 9)
    caption(*ALL, "--objects=things")
    assert [text_in("txt", photo) for photo in (ONE, TWO)] == [MINE, machine_text(2, 1)]


@pytest.mark.parametrize(("output", "damage"), [("csv", ('"', "")), ("json", ("}", "")), ("jsonl", ('"A', '"A"'))])
def test_a_broken_edit_is_refused_and_left_as_it_is(output, damage):
    caption("photos", flag_for(output))
    edit(output, "photos/3.png", "A dog, asleep")
    path = Path(f"out.{output}")
    before = write(path, path.read_text().replace(*damage)).read_bytes()
    assert caption("photos", flag_for(output)).refused(path, "line") and path.read_bytes() == before


def test_an_edit_that_is_saved_during_a_run_is_kept(scribe):
    caption(ONE, *ALL[1:])
    scribe.before_each = lambda: scribe.drafted[1:] and edit("csv", ONE, MINE)
    caption(*ALL)
    assert text_in("csv", ONE) == MINE and len(rows_in("out.csv")) == 3


@pytest.mark.parametrize("output", ["csv", "json"])
def test_two_runs_at_once_lose_no_row(output):
    files = [add_photo(f"more/{number}.png", number) for number in range(10, 30)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(main, [["caption", *map(str, files[at::2]), flag_for(output)] for at in (0, 1)])) == [0, 0]
    assert sorted(row["file"] for row in rows_in(f"out.{output}")) == list(map(str, files))


def test_rows_come_in_the_photos_order_although_some_were_done():
    caption(TWO)
    assert [line[7] for line in caption("photos").out.splitlines()] == ["1", "2", "3"]


def test_a_table_spares_the_work_when_the_record_is_lost(scribe, record):
    caption(*ALL)
    record.unlink()
    caption(*ALL, "--report=out.html")
    assert scribe.drafted == [1, 2, 3] and machine_text(3) in Path("out.html").read_text()


def test_a_text_file_that_was_there_before_is_a_persons():
    write(Path("photos/1.txt"), MINE.encode("utf-16"))
    before = stamps()[Path("photos/1.txt")]
    caption(*ALL)
    assert text_in("csv", ONE) == MINE and stamps()[Path("photos/1.txt")] == before


def test_a_copied_librarys_sidecars_are_still_ours():
    caption(*ALL)
    shutil.copytree("photos", "copy")
    add_photo("things/Rex/1.png", 9)
    caption("copy", "--sidecar=txt", "--objects=things")
    assert text_in("txt", "copy/1.png") == machine_text(1, 1)


def test_a_correction_does_not_take_the_place_of_a_text_to_revise():
    caption(*ALL)
    edit("csv", ONE, MINE)
    caption(*ALL)
    assert "Given." in caption(ONE, "--revise", write(Path("given.json"), json.dumps({ONE: "Given."}))).out


def test_videos_and_other_files_are_counted_in_one_line():
    for name in ("a.MOV", "b.mp4", "notes.pdf", "1.NEF", "1.png.xmp", ".DS_Store"):
        write(Path("photos", name), "")
    assert "Passed over 2 videos, 1 raw twin, 1 other file.\n" in caption("photos").err


def test_rows_that_went_through_pandas_have_null_for_what_they_lacked():
    caption("photos", "--output=out.json")
    write(Path("out.json"), [{"by": None, "unsure": None} | row | {"caption": MINE} for row in rows_in("out.json")])
    assert caption("photos").out.count(MINE) == 3
