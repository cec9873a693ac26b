"""`lightning caption`: photos and folders in, captions out."""

import argparse
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image
from tqdm import tqdm

from noc_lightning.cli.arguments import Parser, positive, share
from noc_lightning.core.errors import FormatError, InputError, PhotoError
from noc_lightning.core.messages import a_few, say, warn
from noc_lightning.files.atomic import check_writable
from noc_lightning.inference.output import finished_files, row_writer
from noc_lightning.text.catalog import COCO_CLASSES

if TYPE_CHECKING:
    from noc_lightning.base.learned import LearnedWords
    from noc_lightning.inference.captioner import Captioner, Result


def _parse(command: str, arguments: list[str]) -> argparse.Namespace:
    parser = Parser(command, "Caption photos with a trained checkpoint. Exit status 2 means that some were unreadable.")
    parser.add_argument("photos", nargs="+", type=Path, metavar="PHOTO_OR_FOLDER")
    parser.add_argument("--ckpt_path", required=True, help="a CRN or P2C checkpoint")
    parser.add_argument(
        "--objects", default=(), help='names to look for: "okapi,french horn", a file, open-images or imagenet'
    )
    parser.add_argument(
        "--must-mention", action="append", default=[], metavar="NAME", help="name it, found or not; may be repeated"
    )
    parser.add_argument(
        "--detections", type=Path, help="what each photo shows: COCO results, YOLO labels, or a table of file and names"
    )
    add_finder_arguments(parser)
    parser.add_argument(
        "--output", type=Path, help="OUT.json, or OUT.jsonl, which a rerun carries on; by default the terminal"
    )
    parser.add_argument("--report", type=Path, help="OUT.html: each photo, its caption, and how that came about")
    parser.add_argument("--batch-size", type=positive, default=8, help="photos at once (default: 8)")
    parser.add_argument("--beam-size", type=positive, help="in place of the checkpoint's")
    parser.add_argument("--device", help="such as cpu or cuda:1; by default a GPU if there is one")
    parser.add_argument(
        "--trust_classes", action="store_true", help="import classes from other packages that the checkpoint names"
    )
    return parser.parse_intermixed_args(parser.spelled(arguments))


def add_finder_arguments(parser: Parser) -> None:
    parser.add_argument(
        "--finder", metavar="MODEL", help="a CLIP-family model or OWLv2, to look for the names (default: SigLIP)"
    )
    parser.add_argument(
        "--threshold", type=share, help="the least score of a found object; by default the finder's own"
    )


def run(command: str, arguments: list[str]) -> int:
    options = _parse(command, arguments)
    from noc_lightning.data.formats.detections import DetectionsFile
    from noc_lightning.data.formats.names import read_names
    from noc_lightning.data.records import Record, Records
    from noc_lightning.inference.captioner import Captioner
    from noc_lightning.inference.report import ReportWriter
    from noc_lightning.vision.photos import full_size

    files = _files_to_do(options)
    asked, required = Captioner.read_requests(options.objects, read_names(",".join(options.must_mention) + ","))
    captioner, given = _load(options), None
    if options.detections:
        given = DetectionsFile(options.detections, _category_ids(captioner.module.learned, options.detections))
        if not (options.output and options.output.exists()):  # the photos that a rerun has left may well have none
            given.check_covers(Records.of(Record(file, file) for file in files), "given")
    elif asked and files:
        captioner.finder.fetch()
    unreadable: list[str] = []
    report = ReportWriter(options.report, "Captions") if options.report else None
    with row_writer(options.output) as write:
        for names, photos in _batches(files, options.batch_size, unreadable, show_progress=bool(options.output)):
            known = (
                None
                if given is None
                else [
                    given(Record(name, name)).within(full_size(photo))
                    for name, photo in zip(names, photos, strict=True)
                ]
            )
            results = captioner.caption_loaded(photos, names, asked, required, known)
            write([_row(result) for result in results])
            if report:
                for result in results:
                    report.add(result.entry())
    if report and files:
        report.close()
    if unreadable:
        say(f"Captioned {len(files) - len(unreadable):,} photos, and skipped {len(unreadable):,} that cannot be read.")
    return 2 if unreadable else 0


def _files_to_do(options: argparse.Namespace) -> list[str]:
    from noc_lightning.vision.photos import find_photos

    files: list[str] = []
    for path in options.photos:
        if not path.exists():
            raise FormatError(path, "no such photo or folder.")
        files += map(str, find_photos(path) if path.is_dir() else [path])
    if not files:
        raise InputError(f"There are no photos in {', '.join(map(str, options.photos))}.")
    for path, suffixes in ((options.output, (".json", ".jsonl")), (options.report, (".html", ".htm"))):
        if path and path.suffix.lower() not in suffixes:
            raise FormatError(path, f"must end in {' or '.join(suffixes)}.")
        if path:
            check_writable(path)
    if options.output and options.detections and options.output.resolve() == options.detections.resolve():
        raise FormatError(options.output, "is also the detections file. Choose another --output.")
    done = finished_files(options.output) if options.output and options.output.suffix.lower() == ".jsonl" else set()
    left = [file for file in dict.fromkeys(files) if os.path.abspath(file) not in done]
    if done:
        say(f"{options.output} has {len(set(files)) - len(left):,} of these photos already; {len(left):,} are left.")
    return left


def _category_ids(learned: "LearnedWords", detections: Path) -> Mapping[int, str]:
    if learned.category_ids is not None:
        return learned.category_ids
    if set(learned.classes) <= set(COCO_CLASSES.values()):
        return COCO_CLASSES
    if detections.suffix.lower() == ".json":
        warn(
            f"This checkpoint is too old to know its category ids, so 1, 2, ... are taken for {a_few(learned.classes)} "
            f"Unless that is right, list `categories` in {detections}, or give each row a `name`."
        )
    return dict(enumerate(learned.classes, 1))


def _load(options: argparse.Namespace) -> "Captioner":
    from noc_lightning.inference.captioner import Captioner

    chosen = {
        name: value
        for name in ("finder", "threshold", "beam_size", "device")
        if (value := getattr(options, name)) is not None
    }
    return Captioner.load(
        options.ckpt_path, explain=bool(options.report), trust_classes=options.trust_classes, **chosen
    )


def _batches(
    files: list[str], size: int, unreadable: list[str], show_progress: bool
) -> Iterator[tuple[list[str], list[Image.Image]]]:
    from noc_lightning.vision.photos import load_photo

    # Captions on the terminal show the progress themselves, and a bar would cut into them.
    with tqdm(total=len(files), unit="photo", disable=not show_progress and sys.stdout.isatty()) as bar:
        for start in range(0, len(files), size):
            photos = {}
            for file in files[start : start + size]:
                try:
                    photos[file] = load_photo(file)
                except PhotoError as error:
                    unreadable.append(file)
                    bar.write(f"skipped: {error}", file=sys.stderr)
            if photos:
                yield list(photos), list(photos.values())
            bar.update(len(files[start : start + size]))


def _row(result: "Result") -> dict[str, Any]:
    objects = [{"name": name, "score": round(score, 4)} for name, score in result.objects.items()]
    return {"file": result.file, "caption": result.text, "objects": objects}
