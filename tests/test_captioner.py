import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import noc_lightning as noc
from noc_lightning.captioning.card import thumbnail
from noc_lightning.finding.finder import Finder
from noc_lightning.outputs import report
from tests.helpers import read, succeed


class FindsOkapisInDogs(Finder):
    def detect(self, photos, queries):
        asked = [query for query in queries.texts if "okapi" in query][:1]
        return [
            noc.Detections(asked * len(own), own.scores, own.boxes)
            if asked and "dog" in own.names
            else noc.Detections()
            for own in (photo.proposals for photo in photos)
        ]


@pytest.fixture
def captioner(checkpoint):
    return noc.Captioner.load(checkpoint, finder=FindsOkapisInDogs())


@pytest.fixture(scope="module")
def photo_of(demo):
    records = list(noc.DemoDataModule(demo).records("train"))
    return lambda name, many=False: next(
        record.path for record in records if record.labels == [name] and ("two" in record.captions[0].lower()) == many
    )


def test_the_checkpoint_alone_gives_the_captions_of_test(checkpoint, demo, tmp_path, monkeypatch):
    succeed("test", checkpoint.parent.parent / "config.yaml", demo, tmp_path, f"--ckpt_path={checkpoint}")
    rows = read(tmp_path / "test/captions.json")
    photos = [Image.open(demo / f"images/{row['image_id']:06d}.png").copy() for row in rows]
    shutil.copy(checkpoint, tmp_path / "alone.ckpt")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOC_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(noc.CaptionDataModule, "__init__", None)
    assert [result.text for result in noc.Captioner.load("alone.ckpt")(photos)] == [row["caption"] for row in rows]


def test_a_path_an_image_and_an_array(captioner, photo_of):
    path = photo_of("dog")
    results = [captioner(photo) for photo in (path, Image.open(path), np.asarray(Image.open(path)))]
    assert len({result.text for result in results}) == 1
    assert results[0].detections.names == ("dog",)
    assert list(results[0].objects) == ["dog"]
    assert captioner([]) == []


def test_an_object_is_named_where_it_is_found_and_nowhere_else(captioner, photo_of):
    found, absent = captioner([photo_of("dog"), photo_of("car")], objects="okapi,french horn")
    assert "an okapi" in found.text or "okapis" in found.text
    assert "dog" not in found.text
    assert list(found.objects) == ["okapi"]
    assert absent.text == captioner(photo_of("car")).text


def test_a_name_of_ones_own_keeps_its_case(captioner, photo_of):
    name = noc.ObjectName("Okapi XL-2", "a toy okapi", "dog", "Okapi XL-2 toys")
    text = captioner(photo_of("dog"), objects=[name]).text
    assert "an Okapi XL-2 " in text or "two Okapi XL-2 toys" in text


@pytest.mark.parametrize(
    "name", ["waffle", "french horn", "TrailMax 40L", "Ünï 日本", "éclair", "Pneumonoultramicroscopic Quartz 9"]
)
def test_must_mention(captioner, photo_of, name):
    result = captioner(photo_of("car"), must_mention=name)
    assert name in result.text
    assert name in result.objects


def test_names_that_stand_for_the_same_noun_are_both_written(captioner, photo_of):
    names = [noc.ObjectName(name, stands_for="dog") for name in ("Okapi One", "Alpha")]
    assert set(captioner(photo_of("dog"), must_mention=names).objects) >= {"Okapi One", "Alpha"}
    assert list(captioner(photo_of("dog"), objects=names[::-1]).objects) == ["Okapi One"]


def test_known_names_take_the_detectors_place(captioner, photo_of):
    result = captioner(photo_of("dog"), detections=["alpaca"])
    assert result.detections.names == ("alpaca",)
    assert "alpaca" in result.text


def test_too_many_forced_names_are_refused(captioner, photo_of):
    with pytest.raises(noc.InputError, match="At most 6"):
        captioner(photo_of("dog"), must_mention="a,b,c,d,e,f,g")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_report_is_self_contained_keeps_text_as_text_and_has_pages(captioner, photo_of, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "PHOTOS_A_PAGE", 2)
    result = captioner(shutil.copy(photo_of("dog"), tmp_path / '"><script>.png'), must_mention="<b>okapi")
    shown = report.Shown(result.card(), lambda: thumbnail(result.photo), "")
    report.write_report(tmp_path / "out.html", "Captions", [shown] * 3)
    first, second = (Page((tmp_path / name).read_text()) for name in ("out.html", "out-2.html"))
    assert [[own["href"] for tag, own in page.tags if tag == "a"][0:1] for page in (first, second)] == [
        ["out-2.html"],
        ["out.html"],
    ]
    for page in (first, Page(result._repr_html_())):
        assert {"script", "b", "link"}.isdisjoint(tag for tag, _ in page.tags)
        assert {own["src"][:5] for tag, own in page.tags if tag == "img"} == {"data:"}
        assert '"><script>.png' in page.text
        assert "II. Perplexity" in page.text or "Without constraints" in page.text
