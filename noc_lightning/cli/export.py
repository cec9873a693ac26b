"""`lightning export`: a trained captioner as a folder that can be shared."""

from pathlib import Path

from noc_lightning.cli.arguments import Parser


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Write a captioner as safetensors, a config and a model card, ready for the hub.")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--ckpt_path", required=True, help="a checkpoint, or a run's folder")
    parser.add_shared("--trust_classes")
    options = parser.parse_args(parser.spelled(arguments))

    from noc_lightning.training.export import export

    export(options.ckpt_path, options.folder, options.trust_classes)
    print(f"Wrote {options.folder}. Next: lightning caption photo.jpg --ckpt_path {options.folder}")
