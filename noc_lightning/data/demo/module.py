"""The demo's DataModule."""

from itertools import chain, filterfalse
from pathlib import Path
from typing import Any

from filelock import FileLock

from noc_lightning.core import FormatError, say
from noc_lightning.data.demo.detector import DemoDetector
from noc_lightning.data.demo.generator import generate
from noc_lightning.data.demo.tiny_bert import write_tiny_bert
from noc_lightning.data.demo.tiny_captioner import write_tiny_captioner
from noc_lightning.data.demo.world import HELD_OUT
from noc_lightning.data.formats.coco import read_captions
from noc_lightning.data.held_out_coco import HeldOutCOCODataModule
from noc_lightning.files.atomic import replacing
from noc_lightning.networks.detectors import Detector
from noc_lightning.networks.encoders import Encoder, TimmEncoder
from noc_lightning.text.word_rules import LeakCheck


class DemoDataModule(HeldOutCOCODataModule):
    """Synthetic drawings, generated under `root` if it is new, then read like any COCO folder.

    The folder also gets `vectors.txt` and `tiny-bert/`, for the models' `word_vectors` and `bert`.

    Args:
        size: How many photos to draw.
        held_out: By default zebra, bus and pizza.
        encoder: By default a tiny ResNet with fixed random weights.
        detector: By default one that finds the drawings by colour.
    """

    home = "demo"

    def __init__(
        self,
        root: str | Path | None = None,
        size: int = 600,
        held_out: list[str] | None = None,
        encoder: Encoder | None = None,
        detector: Detector | None = None,
        **kwargs: Any,
    ) -> None:
        encoder = encoder or TimmEncoder("test_resnet", pretrained=False, size=96)
        held_out = list(HELD_OUT) if held_out is None else held_out
        super().__init__(root, held_out, encoder=encoder, detector=detector or DemoDetector(), **kwargs)
        self.size = size

    def tiny_captioner(self) -> Path:
        """The folder of a tiny model with random weights, for `VLMModule`'s `pretrained`. It is written once."""
        self.prepare_data()
        with FileLock(self.root.parent / f".{self.root.name}.lock"):
            if not (folder := self.root / "tiny-captioner").exists():
                with replacing(folder) as draft:
                    write_tiny_captioner(
                        draft, chain.from_iterable(record.captions for record in self.records("train"))
                    )
        return folder

    def prepare_data(self) -> None:
        if self._has_own_splits:
            return
        self.root.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root.parent / f".{self.root.name}.lock"):
            if self._has_own_splits:
                return
            if self.root.exists() and any(self.root.iterdir()):
                raise FormatError(self.root, "holds other files. Give the demo a new or empty folder as --data.root.")
            say(f"Drawing {self.size} synthetic photos in {self.root}")
            with replacing(self.root) as draft:
                generate(draft, self.size)
                photos = read_captions(draft / "annotations" / "captions_train.json").values()
                captions = chain.from_iterable(photo.captions for photo in photos)
                write_tiny_bert(draft / "tiny-bert", list(filterfalse(LeakCheck(HELD_OUT), captions)))
