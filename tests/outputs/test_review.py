"""The report, in a real browser."""

import re
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from noc_lightning.captioning import steps
from noc_lightning.checking.checker import Checked
from tests.helpers import write
from tests.outputs.library import add_photo, caption, edit, machine_text, text_in

CALL = ["photos", "--objects=things", "--output=out.csv", "--report=out.html"]
ODD = '</script><img src=x onerror="document.title=1"> & é'


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def page(browser, scribe):
    for number, name in enumerate(("Rex", "Mochi")):
        add_photo(f"things/{name}/1.png", 200 + number)
    with browser.new_context(offline=True) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        yield page
        assert not errors


def visit(page):
    page.goto(Path("out.html").absolute().as_uri())


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def answer(page, key, text):
    page.keyboard.press(key)
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def saved(page):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path := download.value.suggested_filename)
    return f"--corrections={path}"


def test_captions_are_checked_by_keyboard_and_one_step_brings_that_back(page, record):
    caption(*CALL)
    visit(page)
    press(page, "ja")
    answer(page, "e", ODD)
    press(page, "j")
    answer(page, "e", "Never mind")
    press(page, "u")
    answer(page, "o", "re")
    page.reload()
    assert page.locator("output").all_inner_texts() == ["Accepted", "Edited", "Shows Rex"]
    flag = saved(page)
    write(Path("photos/2.png"), Path("photos/2.png").read_bytes() + b"new metadata")
    assert "Took 2 captions and 1 examples" in caption(*CALL, flag).err
    expected = [machine_text(1, 2), ODD, "Photo 3 with 3 examples. Pictured: Rex."]
    assert [text_in("csv", f"photos/{number}.png") for number in (1, 2, 3)] == expected
    assert len(list(Path("things/Rex").iterdir())) == 2

    visit(page)
    assert page.locator(".noc-caption").all_inner_texts() == [expected[2], *expected[:2]]
    assert page.title() == "Captions" and page.locator("#save").is_disabled()

    edit("csv", "photos/2.png", "Later")
    assert "Took 0 captions" in caption(*CALL, flag).err and text_in("csv", "photos/2.png") == "Later"
    record.unlink()
    assert "Later" in caption("photos", "--report=out.html").out

    caption(*CALL)
    visit(page)
    press(page, "jn")
    caption(*CALL, saved(page))
    assert [path.parent.name for path in Path("things/Rex").rglob("checked*")] == ["not"]


def test_a_thousand_photos_are_sorted_across_pages_and_show_no_absolute_path(page, tmp_path, monkeypatch):
    for number in range(1000 - 3):
        Image.frombytes("L", (2, 2), bytes([0, 255, number // 256, number % 256])).save(f"photos/more-{number}.png")
    confidences = (number * 37 % 1000 / 1000 for number in range(1000))
    monkeypatch.setattr(steps, "check", lambda *_: Checked(next(confidences), []))
    monkeypatch.setattr("os.fsync", lambda _: None)
    call = [tmp_path / "photos", "--objects", tmp_path / "things", *CALL[2:]]
    caption(*call)
    pages = [Path("out.html" if number == 1 else f"out-{number}.html").read_text() for number in range(1, 11)]
    shown = re.findall(r"Confidence ([\d.]+)", "".join(pages))
    assert len(shown) == 1000 and shown == sorted(shown) and tmp_path.name not in "".join(pages)
    visit(page)
    page.locator("article").last.focus()
    with page.expect_navigation():
        press(page, "a")
    answer(page, "e", "On page two")
    assert "Took 2 captions" in caption(*call, saved(page)).err and "On page two" in Path("out.csv").read_text()


def test_another_file_is_refused_as_corrections(scribe):
    assert caption("photos", "--corrections", write(Path("mine.json"), [1])).refused("mine.json", "Save corrections")
