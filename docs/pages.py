"""The pages that MkDocs makes for itself: the front page, the changelog and the reference of every public name."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
SECTIONS = {
    "Captioning": ("captioner", "captioning", "drafting", "names", "core"),
    "Modules": ("crn", "p2c", "vlm", "training"),
    "Data": ("data",),
    "Vision": ("networks", "photos", "finding"),
    "Objectives": ("objectives",),
    "Metrics": ("metrics",),
}
# They are no public names, and document the arguments that the modules pass on to them.
BASES = ("training.objectives.ObjectivesModule", "training.module.CaptioningModule", "training.stored.StoredModule")
FIRST = ("Captioner", "CRNModule", "P2CModule", "VLMModule", "CaptionDataModule")
WITHOUT_MEMBERS = (
    "Caption ObjectName CRNModule P2CModule VLMModule SrplModule SelfTraining ObjectivesModule CaptioningModule".split()
)
# What users call or override, in classes whose other members serve the library itself.
MEMBERS = {
    "Captioner": ["from_pretrained", "load", "prepare", "__call__", "revise"],
    "Drafter": ["draft", "judge"],
    "Result": ["found", "unsure", "is_doubtful", "row", "from_row"],
    "CaptionDataModule": ["read", "fetch", "classes", "ancestors", "novel_objects"],
    "StoredModule": ["load_from_checkpoint"],
} | {name: [] for name in WITHOUT_MEMBERS}


def on_files(files: Files, config: Any) -> Files:
    for source, page in (("README.md", "index.md"), ("CHANGELOG.md", "changelog.md")):
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, page, content=text))
    files.append(File.generated(config, "api.md", content=reference()))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return _without_links_to_the_checkout(re.sub(r"\((\.\./)?CHANGELOG.md\)", "(changelog.md)", markdown))


def reference() -> str:
    """From the import lines that make the names public, so that the site is built without torch."""
    stub = (ROOT / "noc_lightning/__init__.pyi").read_text()
    paths = [f"{module}.{name}" for module, name in re.findall(r"^from \.(\S+) import (\w+)", stub, re.MULTILINE)]
    metrics = (ROOT / "noc_lightning/metrics/__init__.py").read_text()
    for module, names in re.findall(r"^from noc_lightning\.(\S+) import (.+)", metrics, re.MULTILINE):
        paths += [f"{module}.{name}" for name in names.split(", ")]

    lines = ["# API reference", "Import the metrics from `noc_lightning.metrics`, and all else from `noc_lightning`."]
    paths = sorted([*paths, *BASES], key=lambda path: (_section_of(path), _name_of(path) not in FIRST))
    for section, members in groupby(paths, _section_of):
        lines += [f"## {list(SECTIONS)[section]}", *map(_entry, members)]
    return "\n\n".join(lines)


def _entry(path: str) -> str:
    members = MEMBERS.get(_name_of(path))
    options = "" if members is None else f"\n    options: {{members: {members or False}}}"
    return f"::: noc_lightning.{path}{options}"


def _name_of(path: str) -> str:
    return path.rpartition(".")[2]


def _section_of(path: str) -> int:
    return next(number for number, starts in enumerate(SECTIONS.values()) if path.startswith(starts))


def _without_links_to_the_checkout(markdown: str) -> str:
    return re.sub(r"\[([^]]+)\]\((?:\.\./[^)]*|notebooks[^)]*|LICENSE)\)", r"\1", markdown)
