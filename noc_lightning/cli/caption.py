"""`lightning caption`: photos and folders in, captions out."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from noc_lightning.captioning.batches import Job
from noc_lightning.cli.arguments import Parser, positive
from noc_lightning.cli.caption_outputs import CaptionOutputs
from noc_lightning.cli.photo_files import list_photos, say_what_was_taught, skipping_errors
from noc_lightning.cli.process import collecting_seldom, keep_few_kernels
from noc_lightning.core import DEFAULT_FINDER, DEFAULT_MODEL, InputError, a_few, say, warn
from noc_lightning.names.requests import read_requests
from noc_lightning.names.typed import split_names
from noc_lightning.photos.detections import GivenDetections
from noc_lightning.text.catalog import COCO_CLASSES

if TYPE_CHECKING:
    from noc_lightning.captioner import Captioner


def _parse(command: str, arguments: list[str]) -> argparse.Namespace:
    parser = Parser(command, "Caption photos, with your own names in them. Exit status 2: some could not be read.")
    add, add_model = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("photos", nargs="+", type=Path, metavar="PHOTO_OR_FOLDER")
    add_model("--model", help="an image-to-text model of transformers, or its folder, in place of our tuned one")
    add_model("--ckpt_path", help="a trained captioner: a checkpoint, a run's or export's folder, or a name on the hub")
    add("--prompt", metavar="TEXT", help="the pretrained model's instruction; ours then runs without its adapter")
    add("--objects", default=(), help='"okapi,french horn", a names file, a folder of examples, open-images, imagenet')
    add("--must-mention", action="append", default=[], metavar="NAME", help="name it, found or not; may be repeated")
    add("--detections", type=Path, help="what each photo shows: COCO results, YOLO labels, a table of file and names")
    add(
        "--revise",
        type=Path,
        metavar="CAPTIONS",
        help="check these captions, and change nothing but to put the names in",
    )
    parser.add_shared("--finder", "--detector", "--matcher", "--threshold")
    add("--output", type=Path, help="OUT.json, OUT.csv, or OUT.jsonl, which a rerun carries on; else the terminal")
    add("--overwrite", action="store_true", help="caption the photos again that OUT.jsonl has already")
    add("--sidecar", choices=("txt", "xmp"), help="also write each caption beside its photo")
    add("--report", type=Path, help="OUT.html: each photo, its caption, and how that came about")
    add("--batch-size", type=positive, default=8, help="photos at once (default: 8)")
    add("--beam-size", type=positive, help="by default 3; 1 with --model or --prompt; or the checkpoint's")
    add("--precision", choices=("32", "16", "bf16"), help="of a pretrained model; bf16 is faster on CPUs that have it")
    parser.add_shared("--device", "--trust_classes")
    add("--trust_remote_code", action="store_true", help="run the code that the model's repository ships")
    options = parser.parse_intermixed_args(parser.spelled(arguments))
    if options.ckpt_path:
        parser.warn_of_idle(options, ["prompt", "trust_remote_code"], "it is for a pretrained model")
    else:
        parser.warn_of_idle(options, ["trust_classes"], "it is for a checkpoint")
    if not (options.output and options.output.suffix.lower() == ".jsonl"):
        parser.warn_of_idle(options, ["overwrite"], "it is for --output OUT.jsonl")
    if options.detections or not options.objects:
        parser.warn_of_idle(options, ["threshold"], "no objects are looked for")
    return options


def run(command: str, arguments: list[str]) -> int:
    # 1. Refuse a wrong call before any model is imported.
    options = _parse(command, arguments)
    photos = list_photos(options.photos)
    forced = [name for typed in options.must_mention for name in split_names(typed)]
    wanted, required = read_requests(options.objects, forced, options.finder or DEFAULT_FINDER)
    texts = _read_texts(options.revise, photos) if options.revise else {}
    photos = list(texts) or photos
    outputs = CaptionOutputs(options, photos, sum(map(len, texts.values())) or len(photos))

    # 2. Load the captioner.
    with collecting_seldom():
        captioner = _load(options)
    known = _read_detections(options.detections, photos, captioner) if options.detections else {}

    def inputs_of(photo: str) -> object:
        return known[photo].as_bytes() if known else None, texts.get(photo)

    # 3. Caption what is left to do, and write as the captions come.
    skipped: list[InputError] = []
    with outputs.open(wanted, required, inputs_of) as (files, write):
        if files:
            with collecting_seldom():
                names = captioner.object_finder.prepare(wanted, required, will_look=not known)
            say_what_was_taught(names)
            outputs.note_taught(names.taught)
            jobs = [Job(file, known.get(file), texts.get(file, ())) for file in files]
            # Captions on the terminal show the progress themselves, and a bar would cut into them.
            is_watched = not options.output and sys.stdout.isatty()
            batches = captioner.stream(jobs, names, return_errors=True, show_progress=not is_watched)
            with closing(batches):  # so that the bar has ended when an error is printed
                for results in skipping_errors(batches, skipped):
                    write(results)
    if skipped:
        say(f"Captioned {len(files) - len(skipped):,} photos, and skipped {len(skipped):,} that cannot be read.")
    if summary := outputs.summary():
        say(summary)
    return 2 if skipped else 0


def _load(options: argparse.Namespace) -> "Captioner":
    from noc_lightning.captioner import Captioner

    keep_few_kernels()
    names = ("finder", "detector", "matcher", "threshold", "beam_size", "device", "batch_size", "precision")
    chosen = {name: value for name in names if (value := getattr(options, name)) is not None}
    if options.ckpt_path:
        explain = bool(options.report)
        return Captioner.load(options.ckpt_path, explain=explain, trust_classes=options.trust_classes, **chosen)
    say(f"Loading {options.model or DEFAULT_MODEL}")
    return Captioner.from_pretrained(
        options.model, prompt=options.prompt, trust_remote_code=options.trust_remote_code, **chosen
    )


def _read_texts(path: Path, photos: list[str]) -> dict[str, list[str]]:
    from noc_lightning.data.formats.drafts import read_captions_of

    return read_captions_of(photos, path)


def _read_detections(path: Path, photos: list[str], captioner: "Captioner") -> dict[str, GivenDetections]:
    """A `category_id` is one of the training data's, unless the file lists its own."""
    from noc_lightning.data.formats.detections import DetectionsFile
    from noc_lightning.data.records import Record, Records

    classes, category_ids = captioner.drafter.classes or (), captioner.drafter.category_ids
    is_guess = category_ids is None and not set(classes) <= set(COCO_CLASSES.values())
    if category_ids is None:
        category_ids = dict(enumerate(classes, 1)) if is_guess else COCO_CLASSES
    given = DetectionsFile(path, category_ids)
    if is_guess and given.category_ids is category_ids and path.suffix.lower() == ".json":
        warn(
            f"This checkpoint is too old to know its category ids, so 1, 2, ... are taken for {a_few(classes)} "
            f"Unless that is right, list `categories` in {path}, or give each row a `name`."
        )
    given.check_covers(Records.of(Record(photo, photo) for photo in photos), "given")
    return {photo: given(Record(photo, photo)) for photo in photos}
