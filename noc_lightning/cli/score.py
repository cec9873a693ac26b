"""`lightning score`: a results file against references."""

import argparse
from pathlib import Path
from typing import get_args

from noc_lightning.cli.arguments import Parser
from noc_lightning.text.word_rules import WordRule


def _parse(command: str, arguments: list[str]) -> argparse.Namespace:
    parser = Parser(command, "Score captions as pycocoevalcap does, and test how further files differ from the first.")
    add = parser.add_argument
    add("results", nargs="+", type=Path, metavar="RESULTS.json", help="COCO results, or what `lightning caption` wrote")
    add("--references", type=Path, help="a COCO or nocaps captions file")
    add("--novel-objects", default=(), metavar="NAMES", help='held-out-coco, "okapi,zebra" or a file: adds F1')
    add("--f1-rule", default="inclusive", choices=get_args(WordRule), help="which words count (default: inclusive)")
    add("--instances", type=Path, help="COCO boxes: for CHAIR, and object precision and recall")
    add("--document-frequencies", type=Path, metavar="FILE", help="captions to take CIDEr's from")
    add("--json", action="store_true", help="print JSON, on pycocoevalcap's scale")
    add("--intervals", action="store_true", help="add the 95%% intervals to the JSON; tables always have them")
    parser.add_shared("--resamples", "--seed")
    add("--no-java", action="store_true", help="leave out METEOR and SPICE")
    add("--corenlp", metavar="DIR", help="the folder of CoreNLP 3.6.0's jars, for SPICE")
    add("--time-limit", type=float, default=1800, metavar="SECONDS", help="for each Java program (default: 1800)")
    options = parser.parse_intermixed_args(parser.spelled(arguments))
    if not (options.references or options.instances):
        parser.error("give --references, --instances or both")
    if not options.references and (options.novel_objects or options.document_frequencies):
        parser.error("--novel-objects and --document-frequencies need --references")
    if not options.novel_objects:
        parser.warn_of_idle(options, ["f1_rule"], "there are no --novel-objects")
    if options.no_java:
        parser.warn_of_idle(options, ["corenlp", "time_limit"], "it is for the Java metrics")
    return options


def run(command: str, arguments: list[str]) -> None:
    options = _parse(command, arguments)
    from noc_lightning.cli.score_tables import score_files  # the metrics import torch, which takes seconds

    score_files(options)
