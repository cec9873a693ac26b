"""`fit`, `validate`, `test`, `predict` and `extract`: LightningCLI, with a checkpoint's settings as the start."""

import json
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NoReturn

from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from noc_lightning.cli.config_errors import ParserError, our_cause
from noc_lightning.cli.config_values import check_values
from noc_lightning.cli.run_folder import SaveConfig, check_unclaimed, checkpoint_callbacks, loggers
from noc_lightning.cli.settings import Settings
from noc_lightning.core import InputError, first_line, say, warn
from noc_lightning.core.ranks import wait_for_all
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.data.records import TRAINING
from noc_lightning.files.atomic import check_writable, naming_failures
from noc_lightning.outputs.report_files import check_report, page_file
from noc_lightning.training.checkpoint import check_same_vision
from noc_lightning.training.module import CaptioningModule
from noc_lightning.training.report import write_scored_report
from noc_lightning.training.stored import StoredModule

_ONLY_FOR = {
    "--overwrite": ["fit"],
    "--checkpoint_minutes": ["fit"],
    "--logger": ["fit"],
    "--report": ["fit", "validate", "test", "predict"],
}


class _Parser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise ParserError(message) from ex


class TrainingCLI(LightningCLI):
    """Parses a config and builds module, data and trainer. It runs nothing."""

    def __init__(self, command: str, arguments: list[str]) -> None:
        self.command, self.settings = command, Settings(command, arguments)
        parser = {
            "prog": f"lightning {command}",
            "description": "Options come from --config, then from flags. See also --print_config.",
        }
        super().__init__(
            StoredModule,
            CaptionDataModule,
            subclass_mode_model=True,
            subclass_mode_data=True,
            save_config_callback=SaveConfig,
            seed_everything_default=0,
            parser_class=_Parser,
            parser_kwargs=parser,
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        meaning = "resume from" if self.command == "fit" else "use; by default the run's best.ckpt"
        add = parser.add_argument
        add("--ckpt_path", type=str | None, help=f"The checkpoint to {meaning}.")
        add("--trust_classes", action="store_true", help="Import other packages' classes that the checkpoint names.")
        add("--overwrite", action="store_true", help="Let `fit` replace the checkpoints in the run's folder.")
        add("--checkpoint_minutes", type=float, default=30.0, help="How often a long epoch saves last.ckpt.")
        add("--batch_devices", type=int | None, help="The devices that batch sizes are for. Fewer accumulate batches.")
        add("--report", type=str | None, help="An HTML page of the captions; in `fit`, of the last validation.")
        add("--logger", type=Literal["tensorboard", "wandb"] | None, help="Log there too, with photos and captions.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        settings = self.settings
        self.config = settings.parse(parser)
        check_values(self.config.as_dict())
        self.save_config_kwargs = {"files": settings.files, "from_files": settings.from_files}

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except ValueError as error:
            raise our_cause(error) or error from None

    def after_instantiate_classes(self) -> None:
        if self.settings.checkpoint is not None:
            self.model.restore(self.settings.checkpoint, self.config.ckpt_path)
            check_same_vision(self.model.vision, self.datamodule)
            self.settings.checkpoint = None

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        settings = self.config_init["trainer"]
        root = Path(settings["default_root_dir"] or "")
        callbacks = settings["callbacks"] or []
        callbacks = callbacks if isinstance(callbacks, list) else [callbacks]
        if self.command != "fit":
            kwargs["enable_checkpointing"] = any(isinstance(callback, ModelCheckpoint) for callback in callbacks)
        elif settings["enable_checkpointing"] is not False:
            if "LOCAL_RANK" not in os.environ or os.environ["LOCAL_RANK"] == "0":
                check_unclaimed(root / "checkpoints", self.config.ckpt_path, self.config.overwrite)
            callbacks = [*callbacks, *checkpoint_callbacks(root / "checkpoints", self.config.checkpoint_minutes)]
        if self.command == "fit":
            kwargs["logger"] = loggers(root, settings["logger"], self.config.logger)
        elif settings["logger"] in (None, True):
            kwargs["logger"] = False
        check_writable(root / "config.yaml")
        try:
            trainer = super().instantiate_trainer(**kwargs, callbacks=callbacks)
        except (MisconfigurationException, ValueError) as error:
            raise InputError(f"The trainer's settings do not work here: {first_line(error)}") from error
        if self.command == "fit" and self.config.batch_devices:
            _keep_batch_size(trainer, self.config.batch_devices)
        return trainer


def _keep_batch_size(trainer: Trainer, meant_for: int) -> None:
    """Accumulation that the user has set is left alone."""
    devices = trainer.world_size
    if trainer.accumulate_grad_batches == 1 and meant_for > devices:
        trainer.accumulate_grad_batches = round(meant_for / devices)
        say(f"The batch sizes are for {meant_for} devices, so a step takes {trainer.accumulate_grad_batches} batches.")
    if (actual := devices * trainer.accumulate_grad_batches) != meant_for:
        warn(f"A step takes {actual} batches in all, and the recipe's takes {meant_for} (--batch_devices).")


class _ParsingOnly(TrainingCLI):
    def instantiate_classes(self) -> None:
        pass

    def after_instantiate_classes(self) -> None:
        pass

    def _set_seed(self) -> None:
        pass


def flat_settings(arguments: list[str]) -> dict[str, Any]:
    """What `fit` would run with, by dotted key, as plain data."""
    return json.loads(json.dumps(dict(_ParsingOnly("fit", arguments).config.items()), default=str))


def run(command: str, arguments: list[str]) -> None:
    cli = TrainingCLI(command, arguments)
    model, data, trainer = cli.model, cli.datamodule, cli.trainer
    for flag, commands in _ONLY_FOR.items():
        if command not in commands and any(argument.partition("=")[0] == flag for argument in arguments):
            warn(f"{flag} has no effect on `lightning {command}`.")
    if command == "extract":
        _extract(model, data, trainer)
        return
    if report := Path(cli.config.report) if cli.config.report else None:
        _check_report(report, model, data, "validate" if command == "fit" else command, cli.settings.files)
        model.explains = command != "fit"
    arguments_of = {"fit": {"ckpt_path": cli.config.ckpt_path}, "predict": {"return_predictions": False}}
    usual = {"verbose": not getattr(model, "writes_captions", False)}
    with _with_our_errors(trainer):
        getattr(trainer, command)(model, datamodule=data, **arguments_of.get(command, usual))
    if report and trainer.is_global_zero:
        if not model.results:
            warn(f"{report} is not written: this run captioned no validation photos.")
        write_scored_report(report, model.results)


def _check_report(path: Path, model: StoredModule, data: CaptionDataModule, stage: str, configs: list[str]) -> None:
    if not isinstance(model, CaptioningModule):
        raise InputError(f"--report shows captions, and a {type(model).__name__} writes none.")
    check_report(path, 1, {"--config": configs, "the data": list(data.arguments.values())})
    if page_file(path, 2).exists() and not data.download:  # only then do the further pages matter
        check_report(path, len(data.records(data.splits(stage)[0])))


@contextmanager
def _with_our_errors(trainer: Trainer) -> Iterator[None]:
    """Lightning checks some of its settings only once it has the data, and leaves with status 0 when it is stopped."""
    try:
        with naming_failures(trainer.default_root_dir):
            yield
    except SIGTERMException:
        raise KeyboardInterrupt from None
    except (MisconfigurationException, ValueError) as error:
        *_, (raised_in, _) = traceback.walk_tb(error.__traceback__)
        if isinstance(error, InputError) or not raised_in.f_globals["__name__"].startswith("pytorch_lightning"):
            raise
        raise InputError(f"The trainer's settings do not work here: {first_line(error)}") from error
    if trainer.received_sigterm:
        raise KeyboardInterrupt


def _extract(model: StoredModule, data: CaptionDataModule, trainer: Trainer) -> None:
    """Everything that `fit` and `test` would fetch or compute, shared among the trainer's devices."""
    data.trainer = trainer
    data.provide(model.photo_needs)
    trainer.strategy.connect(model)

    def work() -> None:
        trainer.strategy.setup_environment()
        if trainer.local_rank == 0:
            data.prepare_data()
        wait_for_all()
        data.setup("fit")
        model.prepare(data)
        if data.region_files is None and model.vision:
            data.vision.detector.fetch()
        for split in data.splits_to_fetch():
            if len(data.records(split)):
                data.photos(split, split in TRAINING)
        say(f"The features are in {data.store}")

    launcher = trainer.strategy.launcher
    work() if launcher is None else launcher.launch(work, trainer=trainer)
