"""XMP sidecars, as exiftool and the exiv2 command read them, and the names that a photo has already."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import noc_lightning as noc
from noc_lightning.finding.finder import Finder
from noc_lightning.photos.loading import load_photo
from noc_lightning.photos.tags import read_tags
from tests.helpers import write
from tests.outputs.library import add_photo, caption, edit, machine_text, text_in

pytestmark = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
ONE, SIDECAR = "photos/1.png", "photos/1.png.xmp"
RICH = """<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
 xmlns:xap="http://ns.adobe.com/xap/1.0/" xmlns:darktable="http://darktable.sf.net/" xmlns:mine="urn:mine/"
 xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
 xap:Rating="4" mine:Shelf="Café 3" exif:DateTimeOriginal="2020-01-02T03:04:05.67+02:00">
 <darktable:history><rdf:Seq><rdf:li darktable:operation="exposure" darktable:params="00ff"/>
 </rdf:Seq></darktable:history>
 <lr:hierarchicalSubject><rdf:Bag><rdf:li>Places|Rome</rdf:li></rdf:Bag></lr:hierarchicalSubject>
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>"""


def exiftool(path, *settings):
    if settings:
        subprocess.run(["exiftool", "-q", "-overwrite_original", *settings, path], check=True)
    command = ["exiftool", "-json", "-struct", "-XMP:all", "-warning", "--XMPToolkit", path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[0]


def run(*names):
    outcome = caption("photos", "--sidecar=xmp", *(f"--must-mention={name}" for name in names))
    assert outcome.status == 0, outcome.err


def test_the_caption_and_the_names_stand_where_each_library_reads_them(scribe):
    run("AC/DC <&> é")
    tags, text = exiftool(SIDECAR), f"{machine_text(1)[:-1]} and an AC/DC <&> é."
    assert tags["Description"] == tags["ImageDescription"] == text and "Warning" not in tags
    assert (tags["Subject"], tags["HierarchicalSubject"], tags["TagsList"]) == (["AC/DC <&> é"],) * 2 + (
        ["AC∕DC <&> é"],
    )
    if shutil.which("exiv2"):
        printed = subprocess.run(["exiv2", "-PXkv", SIDECAR], capture_output=True, text=True, check=True).stdout
        values = dict(line.split(None, 1) for line in printed.splitlines())
        assert values["Xmp.dc.description"].endswith(text) and values["Xmp.lr.hierarchicalSubject"] == "AC/DC <&> é"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["1.png.xmp", "1.xmp", "1.XMP"])
def test_all_that_a_sidecar_held_stays(scribe, name, encoding):
    before = exiftool(write(Path("photos", name), RICH))
    write(Path("photos", name), RICH.encode(encoding))
    run("okapi")
    after = exiftool(f"photos/{name}")
    assert {key: after[key] for key in before} == before | {"HierarchicalSubject": ["Places|Rome", "okapi"]}
    assert after["TagsList"] == ["Places/Rome", "okapi"] and "okapi" in after["Description"]
    assert [path.name for path in Path("photos").glob("1.*") if path.suffix != ".png"] == [name]


@pytest.mark.parametrize("has_sidecar", [False, True])
@pytest.mark.parametrize("field", ["XMP:Description", "EXIF:ImageDescription", "IPTC:Caption-Abstract"])
def test_what_the_photo_holds_is_not_hidden_and_the_photo_is_not_changed(scribe, field, has_sidecar):
    Image.open(ONE).save(photo := Path("photos/a.jpg"))
    exiftool(photo, f"-{field}=Zoë's roof", "-IPTC:Keywords=café", "-XMP:Subject=roof", "-EXIF:Copyright=Zoë")
    if has_sidecar:
        write(Path("photos/a.jpg.xmp"), RICH.replace("<rdf:li>Places|Rome</rdf:li>", ""))
    before = photo.read_bytes()
    run("walrus")
    run("okapi")
    tags = exiftool("photos/a.jpg.xmp")
    assert tags["Description"] == "Zoë's roof" and "okapi" in tags["AltTextAccessibility"]
    assert tags["Subject"] == tags["TagsList"] == ["roof", "café", "okapi"]
    assert (has_sidecar or tags["Rights"] == "Zoë") and photo.read_bytes() == before


def test_a_cameras_own_description_gives_way(scribe):
    Image.open(ONE).save("photos/a.jpg")
    exiftool("photos/a.jpg", "-EXIF:ImageDescription=OLYMPUS DIGITAL CAMERA   ")
    run()
    tags = exiftool("photos/a.jpg.xmp")
    assert tags["Description"] == tags["ImageDescription"] and tags["Description"].startswith("Photo")


def test_only_our_own_keywords_go_and_one_that_was_taken_away_stays_away(scribe):
    exiftool(write(Path(SIDECAR), RICH), "-Subject=okapi")
    run("okapi", "walrus", "zebra")
    exiftool(SIDECAR, *(f"-{field}-=zebra" for field in ("Subject", "TagsList", "HierarchicalSubject")), "-Rating=1")
    run("zebra", "lion")
    tags = exiftool(SIDECAR)
    assert (tags["Subject"], tags["Rating"]) == (["okapi", "lion"], 1)


def test_a_library_that_drops_our_mark_does_not_make_the_caption_its_owners(scribe):
    run()
    write(Path(SIDECAR), re.sub(r'noc:\w+="[^"]*"', "", Path(SIDECAR).read_text()))
    run("okapi")
    assert "okapi" in text_in("xmp", ONE)


@pytest.mark.parametrize("content", [RICH[:300], "not XML", RICH.replace("<rdf:Seq>", "<rdf:Seq>stray")])
def test_a_sidecar_that_cannot_be_read_is_named_and_left_alone(scribe, content):
    write(Path(SIDECAR), content)
    outcome = caption("photos", "--sidecar=xmp")
    assert outcome.status == 2 and SIDECAR in outcome.err and Path(SIDECAR).read_text() == content
    assert text_in("xmp", "photos/2.png") == machine_text(2)


@pytest.mark.parametrize(("there", "expected"), [([], ["1.NEF.xmp", "1.xmp"]), (["1.xmp"],) * 2, (["1.NEF.xmp"],) * 2])
def test_a_raw_twin_gets_the_caption_under_the_name_that_its_library_reads(scribe, there, expected):
    write(Path("photos/1.NEF"), b"raw")
    for name in there:
        write(Path("photos", name), RICH)
    run()
    edit("xmp", ONE, "Mine")
    run()
    sidecars = sorted(Path("photos").glob("1.*xmp"))
    assert [path.name for path in sidecars] == sorted([*expected, "1.png.xmp"])
    assert {exiftool(path)["Description"] for path in sidecars} == {"Mine"}


def regions(*named):
    listed = ",".join(f"{{Name={name},Type={kind},Area={{X={x},Y={y},W=0.2,H=0.1}}}}" for name, kind, x, y in named)
    return f"-XMP-mwg-rs:RegionInfo={{RegionList=[{listed}]}}"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_is_turned_as_its_photo_is(tmp_path, orientation):
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[15:25, 40:80] = 255
    Image.fromarray(pixels).save(photo := str(tmp_path / "a.jpg"))
    exiftool(photo, f"-Orientation#={orientation}", regions(("Anna", "Face", 0.3, 0.2)))
    seen = load_photo(photo)
    white = np.divide(seen.point(lambda value: value > 128).getbbox(), seen.size * 2)
    assert read_tags(photo)[0].box == pytest.approx(white, abs=0.01)


def test_each_kind_of_tag_is_read_and_a_sidecars_names_are_the_newer(tmp_path):
    photo = str(add_photo(tmp_path / "a.png", 1))
    windows = "-RegionInfoMP={Regions=[{PersonDisplayName=Bo,Rectangle=0.1|,0.2|,0.3|,0.4}]}"
    named = regions(("Rex", "Pet", 0.5, 0.5), ("Unknown", "Face", 0.2, 0.2), ("Here", "Focus", 0.2, 0.2))
    exiftool(photo, named, windows, "-PersonInImage=Cy", "-PersonInImage=Bo")
    expected = [
        ("Rex", "pet", (0.4, 0.45, 0.6, 0.55)),
        ("Bo", "face", (0.1, 0.2, 0.4, 0.6)),
        ("Cy", "face", (0, 0, 1, 1)),
    ]
    assert read_tags(photo) == read_tags(Path(photo).read_bytes()) == expected
    exiftool(write(tmp_path / "a.xmp", RICH), "-PersonInImage=Zoë")
    assert [tag.name for tag in read_tags(photo)] == ["Zoë"]


@pytest.mark.parametrize(
    ("draft", "named", "expected"),
    [
        ("A woman is holding a dog.", [("Anna", "Face"), ("Rex", "Pet")], "Anna is holding Rex."),
        ("Two women sit on a bench.", [("Anna", "Face"), ("Bea", "Face")], "Anna and Bea sit on a bench."),
        ("A man talks to another man.", [("Carl", "Face")], "A man talks to another man. Pictured: Carl."),
        ("A couple on a bench.", [("Anna", "Face"), ("Carl", "Face")], "A couple on a bench. Pictured: Anna and Carl."),
        ("A man eats.", [("Anna", "Face"), ("Carl", "Face")], "A man eats. Pictured: Anna and Carl."),
        ("A woman is holding a dog.", [], "A woman is holding a dog."),
    ],
)
def test_tags_are_named(tmp_path, draft, named, expected):
    class Says(noc.Drafter):
        def draft(self, photos, found):
            return [draft]

    photo = add_photo(tmp_path / "a.png", 1)
    exiftool(photo, regions(*((name, kind, 0.3 + 0.4 * at, 0.3) for at, (name, kind) in enumerate(named))))
    captioner = noc.Captioner(Says(), Finder())
    assert (captioner(photo, "tags").text, captioner(photo).text) == (expected, draft)


def test_a_new_tag_redoes_only_its_photo(scribe):
    call = ["photos", "--objects=tags", "--objects=okapi", "--sidecar=xmp"]
    caption(*call)
    exiftool(SIDECAR, "-PersonInImage=Anna")
    caption(*call)
    assert scribe.drafted == [1, 2, 3, 1] and exiftool(SIDECAR)["Subject"] == ["Anna"]


@pytest.mark.parametrize("encoding", ["utf8", "latin"])
def test_old_blocks_in_either_encoding(scribe, encoding):
    Image.open(ONE).save("photos/a.jpg")
    charsets = ["-charset", f"exif={encoding}", "-charset", f"iptc={encoding}"]
    exiftool("photos/a.jpg", *charsets, "-EXIF:Copyright=© Zoë", "-EXIF:UserComment=Zoë", "-IPTC:Keywords=café")
    run()
    tags = exiftool("photos/a.jpg.xmp")
    assert (tags["Rights"], tags["Subject"]) == ("© Zoë", ["café"])
