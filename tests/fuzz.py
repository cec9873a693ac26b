"""Fuzzes one of our parsers with atheris. It is no part of the test suite.

    pip install atheris
    python -m tests.fuzz NAME -max_total_time=180 -rss_limit_mb=2048 -timeout=10

A parser may refuse its input with an `InputError`. Any other exception, a hang or too much memory is a finding.
"""

import base64
import json
import struct
import sys
import tempfile
import warnings
from contextlib import redirect_stderr, suppress
from io import StringIO
from pathlib import Path

from noc_lightning.core.errors import InputError
from noc_lightning.data.formats import caption_tables, coco, detections, open_images, results, splits
from noc_lightning.data.formats.detections import match_ids
from noc_lightning.data.formats.region_features import RegionFiles
from noc_lightning.data.records import Record, Records
from noc_lightning.names.reading import read_names
from noc_lightning.names.thresholds import read_thresholds
from noc_lightning.names.truth import read_truth
from noc_lightning.outputs.corrections import read_corrections
from noc_lightning.outputs.record import Entry
from noc_lightning.outputs.report_files import comment_of
from noc_lightning.outputs.table import Table
from noc_lightning.photos.matching import match_rows
from noc_lightning.photos.metadata import Xmp
from noc_lightning.text.catalog import COCO_CLASSES

PHOTOS = ["beach/a.jpg", "city/b.png", "42.jpg"]
RECORDS = Records.of(Record(number, path) for number, path in enumerate(PHOTOS))
BOX = {"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}
IMAGES = [{"id": 1, "file_name": "a.jpg", "width": 9, "height": 9}]
REGION = {"x": 1, "y": 2, "width": 3, "height": 4, "rectanglelabels": ["dog"], "points": [[1, 2]]}
TASK = {"data": {"image": "/u/a.jpg"}, "annotations": [{"result": [{"value": REGION, "score": 1}]}], "predictions": []}
MADE = {"version": 1, "path": "a.jpg", "stamp": "", "photo": "", "given": "", "settings": {}}
CHECKED = {"photo": "a", "file": "a.jpg", "number": 0, "time": 1, "was": "a", "caption": "b", "shows": ["Rex"]}


def held_in(path):
    table, entry = Table(path), Entry(1, "a.jpg", str(path.with_name("a.jpg")), "a")
    table.follow([entry])
    return table.held(entry)


FLOATS = base64.b64encode(struct.pack("8f", 1, 2, 0, 0, 1, 1, 1, 1)).decode()


def read_detections(path):
    found = detections.DetectionsFile(path, COCO_CLASSES)
    found.check_covers(RECORDS, "given")
    return [found(record).within((9, 9)).rows() for record in RECORDS]


def read_labels(path):
    if path.name != "a.txt":
        path.with_name("a.txt").write_text("0 .5 .5 .1 .1")
    return read_detections(path.parent)


def read_regions(path):
    (given := path.with_name("d.csv")).write_text("file,names\n0,dog")
    files = RegionFiles([path], path.parent, detections.DetectionsFile(given, {}), 9, 0)
    files.check_covers(RECORDS.at_most(1), "given")
    return files(0, RECORDS[0])


def read_config(path):
    from noc_lightning.cli.class_changes import with_fresh_parts
    from noc_lightning.cli.config_files import read_configs

    if b"class_path" not in path.read_bytes().replace(b"class_path: noc_lightning.", b""):  # it would import any module
        with_fresh_parts([f"--config={json.dumps(config)}" for config in read_configs([str(path)] * 2)])


def read_vectors(path):
    from noc_lightning.text.vectors import load_word_vectors

    return load_word_vectors(path)


def match(path):
    rows, _, photos = path.read_text(errors="surrogateescape").partition("\n\n")
    photos = photos.replace("\0", "").split("\n")
    match_ids(rows.split("\n"), [Record(photo, photo) for photo in photos], path)
    return match_rows(rows.split("\n"), photos, path)


def each(*readers):
    def read(path):
        for reader in readers:
            with suppress(InputError):
                reader(path)

    return read


# For each parser, its reader and some files that it reads.
TARGETS = {
    "caption_tables": (
        caption_tables.read_caption_file,
        {
            "a.csv": "file,caption_1,caption_2,split\na.jpg,\"a, dog\",\"['a', 'b']\",train\n",
            "b.tsv": 'file\tcaption\na.jpg\t"a dog\n',
            "c.txt": "a.jpg#0\ta dog\n",
            "d.csv": "image_name| comment_number| comment\na.jpg| 0| a dog\n",
        },
    ),
    "caption_json": (
        each(caption_tables.read_caption_file, results.read_results),
        {
            "a.jsonl": {"file": "a.jpg", "caption": ["a dog"], "split": "val"},
            "b.json": {"images": IMAGES, "annotations": [{"image_id": 1, "caption": "a dog"}]},
            "c.json": {"file": {"0": "a.jpg"}, "caption": {"0": "a dog"}},
            "d.json": {"a.jpg": {"caption": "a dog"}},
            "e.json": {"columns": ["file", "caption"], "data": [["a.jpg", "a dog"]]},
            "f.json": {"images": [{"filename": "a.jpg", "sentences": [{"raw": "a dog"}], "split": "val"}]},
        },
    ),
    "names": (
        read_names,
        {
            "a.txt": '# list\n1. okapi\n- "Bow, violin"\n27"\n',
            "b.csv": "name,description,stands_for,plural,individual\nRex,a dog,dog,,yes\n",
            "c.json": ["okapi", {"name": "Rex", "individual": True}],
        },
    ),
    "detection_json": (
        each(read_detections, coco.read_instances),
        {
            "a.json": {"images": IMAGES, "categories": [{"id": 1, "name": "dog"}], "annotations": [BOX]},
            "b.json": [BOX],
            "c.json": [TASK],
            "d.json": [{"image": "a.jpg", "annotation_id": 1, "label": [REGION]}],
        },
    ),
    "detection_tables": (
        each(read_detections, lambda path: read_truth(path, PHOTOS), results.read_results),
        {
            "a.csv": "file,names,score,xmin,ymin,xmax,ymax,caption\na.jpg,dog;cat,0.5,1,2,3,4,a dog\n",
            "b.tsv": '42\t[{"class": "Dog", "rect": [1, 2, 3, 4], "conf": 0.5}]\n',
        },
    ),
    "yolo": (
        read_labels,
        {
            "a.txt": "0 .5 .5 .1 .1 .9\n1 .1 .1 .2 .2 .3 .1\n",
            "data.yaml": "names: {0: dog}\nkpt_shape: [1, 3]\n",
            "notes.json": {"categories": [{"id": 0, "name": "dog"}]},
            "classes.txt": "dog\n",
        },
    ),
    "matching": (
        match,
        {"a.txt": "C:\\x\\beach\\a.jpg\n1a2b3c4d-b.png\nb_png.rf.0a.jpg\n42\n\nbeach/a.jpg\nb.png\n42.jpg"},
    ),
    "own_files": (
        each(held_in, comment_of, read_corrections, Xmp.of_sidecar, read_thresholds),
        {
            "a.jsonl": {"file": "a.jpg", "caption": "a", "objects": [{"name": "dog", "score": 1}], "made": MADE},
            "b.html": f"<!-- noc-lightning 2 {base64.b64encode(json.dumps({'key': 'k'}).encode()).decode()} -->",
            "d.csv": "file,caption,objects,confidence,made\na.jpg,a dog,dog (0.50),0.9,v2 a b c a.jpg",
            "e.json": {"format": "noc-lightning corrections", "version": 1, "photos": [CHECKED]},
            "c.json": {"format": "noc-lightning thresholds", "version": 1, "finder": "f", "thresholds": {"dog": 0.5}},
        },
    ),
    "benchmark_files": (
        each(
            open_images.read_class_names,
            open_images.read_parents,
            lambda path: open_images.read_rotations(path, open_images.read_labels([path], {"/m/a": "dog"})[0]),
            splits.read_karpathy,
            splits.read_held_out_split,
        ),
        {
            "a.csv": "ImageID,LabelName,Confidence,Rotation\nff,/m/a,1,90.0\n",
            "b.csv": "/m/a,Dog\n",
            "c.json": {"LabelName": "r", "Subcategory": [{"LabelName": "a", "Subcategory": [{"LabelName": "b"}]}]},
            "d.json": {"images": [{"cocoid": 1, "filepath": "a", "filename": "b", "split": "val", "sentences": []}]},
            "e.json": {"train": {"1": 1}, "val_train": {"2": 1}, "test_train": {"3": 1}},
        },
    ),
    "regions": (
        read_regions,
        {"a.tsv": f"0\t1\t{FLOATS}\n", "b.tsv": "0\t" + json.dumps({"num_boxes": 1, "features": FLOATS})},
    ),
    "configs": (
        read_config,
        {"a.yaml": "extends: []\ndata: {init_args: {encoder: {class_path: noc_lightning.Encoder}}}"},
    ),
    "vectors": (read_vectors, {"a.txt": "2 2\ndog 1 2\nboeing 747 1.0 2.0\n"}),
}


def main(name, *flags):
    import atheris

    read, samples = TARGETS[name]
    warnings.simplefilter("ignore")

    def run(content):
        """The first byte chooses the file's name."""
        with tempfile.TemporaryDirectory() as folder, suppress(InputError), redirect_stderr(StringIO()):
            path = Path(folder, "in", "here", list(samples)[sum(content[:1]) % len(samples)])
            path.parent.mkdir(parents=True)
            path.write_bytes(content[1:])
            read(path)

    with tempfile.TemporaryDirectory() as corpus:
        for number, sample in enumerate(samples.values()):
            content = bytes([number]) + (sample if isinstance(sample, str) else json.dumps(sample)).encode()
            Path(corpus, str(number)).write_bytes(content)
            run(content)
        for module in [module for key, module in sys.modules.items() if key.startswith("noc_lightning.")]:
            members = [value for value in vars(module).values() if getattr(value, "__module__", "") == module.__name__]
            methods = [method for value in members if isinstance(value, type) for method in vars(value).values()]
            for function in filter(lambda value: hasattr(value, "__code__"), [*members, *methods]):
                atheris.instrument_func(function)
        atheris.Setup([sys.argv[0], corpus, *flags], run)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
