"""A small photo library and the people who edit it. Its captioner is a stand-in, so that a run takes milliseconds."""

import csv
import io
import json
import re
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from xml.sax.saxutils import escape

from PIL import Image

import noc_lightning as noc
from noc_lightning.cli.main import main
from noc_lightning.cli.worker import Worker
from noc_lightning.finding.finder import Finder
from noc_lightning.finding.object_finder import ObjectFinder
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.photos.metadata import Xmp
from tests.helpers import Outcome, write


class Scribe(noc.Drafter):
    """Says which photo it is, and how many examples there are."""

    def __init__(self):
        self.drafted, self.loads, self.examples, self.before_each = [], 0, 0, lambda: None

    def draft(self, photos, found):
        self.before_each()
        numbers = [photo.image.getpixel((0, 0))[0] for photo in photos]
        self.drafted += numbers
        return [machine_text(number, self.examples) for number in numbers]


def install_scribe(patch):
    scribe = Scribe()
    captioner = noc.Captioner(scribe, Finder(), batch_size=1)

    def prepare(self, wanted, required, will_look):
        scribe.examples = sum(len(item.examples) for item in wanted)
        return PreparedNames(wanted, required)

    def load(self):
        scribe.loads += 1
        return captioner

    patch.setattr(ObjectFinder, "prepare", prepare)
    patch.setattr(Worker, "captioner", property(load))
    return scribe


def machine_text(number, examples=0):
    return f"Photo {number} with {examples} examples."


def add_photo(path, number):
    picture, content = Image.new("RGB", (8, 8), (number, 0, 0)), io.BytesIO()
    picture.putpixel((7, 7), (0, 255, 0))
    picture.save(content, "PNG")
    return write(Path(path), content.getvalue())


def caption(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        return Outcome(main(["caption", *map(str, arguments)]), out.getvalue(), err.getvalue())


def flag_for(output):
    return f"--sidecar={output}" if output in ("txt", "xmp") else f"--output=out.{output}"


def file_of(output, photo):
    return {"txt": Path(photo).with_suffix(".txt"), "xmp": Path(f"{photo}.xmp")}.get(output, Path(f"out.{output}"))


def rows_in(path):
    text = Path(path).read_text(encoding="utf-8-sig")
    if Path(path).suffix == ".csv":
        return list(csv.DictReader(io.StringIO(text)))
    return json.loads(text) if Path(path).suffix == ".json" else list(map(json.loads, text.splitlines()))


def text_in(output, photo):
    if not (path := file_of(output, photo)).exists():
        return None
    if output in ("txt", "xmp"):
        return path.read_text().strip() if output == "txt" else Xmp.of_sidecar(path).text("Xmp.dc.description")
    return next((row["caption"] for row in rows_in(path) if row["file"] == str(photo)), None)


def edit(output, photo, text):
    path = file_of(output, photo)
    if output == "txt":
        return write(path, text)
    if output == "xmp":
        pattern = r"(?s)(<dc:description>.*?<rdf:li[^>]*>).*?(</rdf:li>)"
        return write(path, re.sub(pattern, lambda found: found[1] + escape(text) + found[2], path.read_text()))
    rows = [row | {"caption": text} if row["file"] == str(photo) else row for row in rows_in(path)]
    if output == "csv":
        return save_sheet(path, rows)
    return write(path, json.dumps(rows, indent=2) if output == "json" else "\n".join(map(json.dumps, rows)))


def save_sheet(path, rows, delimiter=",", encoding="utf-8"):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.DictWriter(file, rows[0], delimiter=delimiter).writerows([{key: key for key in rows[0]}, *rows])
