"""`lightning caption`: photos and folders in, captions out."""

import argparse
from contextlib import closing
from functools import cache
from pathlib import Path

from noc_lightning.cli.arguments import Parser, positive
from noc_lightning.cli.caption_outputs import CaptionOutputs, check_outputs
from noc_lightning.cli.caption_work import Work
from noc_lightning.cli.photo_files import list_photos, name_skipped
from noc_lightning.cli.recipes import Flags
from noc_lightning.cli.team import Team
from noc_lightning.core import DEFAULT_FINDER, say
from noc_lightning.files.exports import is_exported
from noc_lightning.names.requests import Requests, read_requests
from noc_lightning.names.typed import split_names
from noc_lightning.names.verdicts import folders_of
from noc_lightning.outputs.corrections import bring_back, read_corrections
from noc_lightning.outputs.earlier import still_holds
from noc_lightning.outputs.entering import enter
from noc_lightning.outputs.library import Library
from noc_lightning.outputs.record import Entry, Record
from noc_lightning.outputs.rows import Row
from noc_lightning.outputs.table import Table


def _parse(command: str, arguments: list[str]) -> argparse.Namespace:
    parser = Parser(command, "Caption photos, with your own names in them. Exit status 2: some got no caption.")
    add, add_model = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("photos", nargs="+", type=Path, metavar="PHOTO_OR_FOLDER")
    add_model("--model", help="an image-to-text model of transformers, or its folder, in place of our tuned one")
    add_model("--ckpt_path", help="a trained captioner: a checkpoint, a run's or export's folder, or a name on the hub")
    add("--server", metavar="URL", help="an OpenAI-compatible server that runs --model; a key comes from $NOC_API_KEY")
    add("--requests", type=positive, default=8, metavar="N", help="to the server, in flight at once (default: 8)")
    add("--style", choices=("sentence", "alt", "long"), default="sentence", help="alt: at most 125 characters")
    add("--prompt", metavar="TEXT", help="your own instruction, whose whole answer is the caption")
    objects = '"okapi,french horn", a names file, a folder of examples, open-images, imagenet, tags; may be repeated'
    add("--objects", action="append", default=[], help=objects)
    add("--must-mention", action="append", default=[], metavar="NAME", help="name it, found or not; may be repeated")
    add("--detections", type=Path, help="what each photo shows: COCO results, YOLO labels, a table of file and names")
    add(
        "--revise",
        type=Path,
        metavar="CAPTIONS",
        help="check these captions, and change nothing but to put the names in",
    )
    parser.add_shared("--finder", "--detector", "--matcher", "--threshold")
    add("--output", type=Path, help="OUT.csv, OUT.json or OUT.jsonl, which you may edit; else the terminal")
    add("--overwrite", action="store_true", help="caption the photos again that are done; your corrections stay")
    add("--sidecar", choices=("txt", "xmp"), help="also write each caption beside its photo")
    add("--report", type=Path, help="OUT.html: where you check and correct the captions")
    add("--corrections", type=Path, action="append", default=[], metavar="FILE", help="what you saved from the report")
    add("--batch-size", type=positive, default=8, help="photos at once (default: 8)")
    add("--beam-size", type=positive, help="by default 3; 1 with --model or --prompt; or the checkpoint's")
    add("--precision", choices=("32", "16", "bf16"), help="of the pretrained models (default: what suits the device)")
    parser.add_shared("--device", "--trust_classes")
    add("--devices", type=positive, metavar="N", help="share the photos among N GPUs or CPU processes, on each node")
    add("--trust_remote_code", action="store_true", help="run the code that the model's repository ships")
    options = parser.parse_intermixed_args(parser.spelled(arguments))
    if options.server and not options.model:
        parser.error("--server needs --model, the model's name on that server")
    if options.server:
        parser.warn_of_idle(options, ["beam_size", "trust_remote_code"], "it is for a local model")
    else:
        parser.warn_of_idle(options, ["requests"], "it is for --server")
    if options.revise:
        parser.warn_of_idle(options, ["style"], "--revise changes nothing but the names")
    if options.model and not options.server and is_exported(Path(options.model)):
        options.model, options.ckpt_path = None, options.model
    if options.ckpt_path:
        parser.warn_of_idle(options, ["prompt", "trust_remote_code"], "it is for a pretrained model")
    else:
        parser.warn_of_idle(options, ["trust_classes"], "it is for a checkpoint")
    if options.detections or not options.objects:
        parser.warn_of_idle(options, ["threshold"], "no objects are looked for")
    return options


def run(command: str, arguments: list[str]) -> int:
    options = _parse(command, arguments)
    if options.devices is None:
        return _lead(options, Team())
    from noc_lightning.cli.devices import launch

    return launch(options, _lead)


def _lead(options: argparse.Namespace, team: Team) -> int:
    """Of several processes, only the first runs this. It alone reads and writes the record and the outputs."""
    # 1. Refuse a wrong call before any model is imported.
    photos, requests = list_photos(options.photos), _read_requests(options)
    texts = _read_texts(options.revise, photos) if options.revise else {}
    photos = list(texts) or photos
    table, sidecars = check_outputs(options, photos, sum(map(len, texts.values())) or len(photos))
    corrections = {path: read_corrections(path) for path in options.corrections}

    with closing(Record()) as record:
        # 2. Look the photos up, and bring back what was checked in a report.
        entries, skipped = enter(record, photos, "revised" if texts else options.style)
        name_skipped(skipped)
        if [path for path, cards in corrections.items() if bring_back(path, cards, record, entries, requests.wanted)]:
            requests = _read_requests(options)

        # 3. See what is done.
        flags = Flags(options, requests, record)
        work = Work(options, requests, flags, record, entries, texts, team)
        library = Library(record, work.recipes(), [*requests.wanted, *requests.required])
        if not options.overwrite:
            _take_stock(library, work, flags, options, table)
        outputs = CaptionOutputs(library, table, sidecars, options.report)

        # 4. Caption the others, and write as the captions come.
        done_before, is_finished = len(library.captions), False
        try:
            with closing(work.caption(library, skipped)) as batches:
                for latest in batches:
                    outputs.write_up_to(latest)
            is_finished = True
        finally:
            if is_finished or len(library.captions) > done_before:
                outputs.finish(work.taught(), list(folders_of(requests.wanted)))
        if skipped:
            say(f"Captioned {len(library.captions):,} photos, and skipped {len(skipped):,} that failed.")
        name_skipped(faults := outputs.summarise())
    return 2 if skipped or faults else 0


def _read_requests(options: argparse.Namespace) -> Requests:
    forced = [name for typed in options.must_mention for name in split_names(typed)]
    return read_requests(options.objects, forced, options.finder or DEFAULT_FINDER)


def _read_texts(path: Path, photos: list[str]) -> dict[str, list[str]]:
    from noc_lightning.data.formats.drafts import read_captions_of

    return read_captions_of(photos, path)


def _take_stock(library: Library, work: Work, flags: Flags, options: argparse.Namespace, table: Table | None) -> None:
    in_release_2 = cache(flags.in_release_2)

    def holds(entry: Entry, row: Row) -> bool:
        return still_holds(row, entry, work.given(entry), in_release_2(), options.output)

    library.take_stock(table, holds)
    if done := len(library.captions):
        say(f"There are captions for {done:,} of these photos already; {len(library.entries) - done:,} are left.")
    if earlier := len(library.earlier):
        say(f"{earlier:,} of those are from an earlier release, and may be your edits. --overwrite does them again.")
