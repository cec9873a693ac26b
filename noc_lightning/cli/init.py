"""`lightning init`: the example configs, for an install without the checkout."""

from pathlib import Path

import noc_lightning
from noc_lightning.cli.arguments import Parser
from noc_lightning.core import a_few, say
from noc_lightning.files.atomic import write_text


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Write the example configs into a folder. Files that you changed there are kept.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    target = parser.parse_args(arguments).folder
    package = Path(noc_lightning.__file__).parent
    source = next(place / "experiments" for place in (package, package.parent) if (place / "experiments").is_dir())
    configs, kept = sorted(source.rglob("*.yaml")), []
    for config in configs:
        copy = target / config.relative_to(source)
        if not copy.exists():
            write_text(copy, config.read_text(encoding="utf-8"))
        elif copy.read_bytes() != config.read_bytes():
            kept.append(copy)
    if kept:
        say(f"Kept your own version of {a_few(kept)}")
    print(f"{len(configs)} configs are in {target}. Next: lightning fit --config {target / 'crn' / 'demo.yaml'}")
