"""Some captions beside their photos, for the loggers that show pictures."""

import textwrap
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from pytorch_lightning.loggers import TensorBoardLogger, WandbLogger

from noc_lightning.core import PhotoError
from noc_lightning.training.evaluation import Results

_SHOWN = 8
_SIDE, _TEXT_HEIGHT, _CHARACTERS_A_LINE = 320, 76, 42


def log_photos(loggers: Iterable[object], results: Results, step: int) -> None:
    """The same photos every time, so that one can watch their captions change."""
    watching = [logger for logger in loggers if isinstance(logger, TensorBoardLogger | WandbLogger)]
    photos, captions = [], []
    for record, caption in results[:: max(1, len(results) // _SHOWN)][:_SHOWN] if watching else ():
        with suppress(PhotoError):  # a run on ready region features needs no photos
            photos.append(ImageOps.contain(record.load(), (_SIDE, _SIDE)))
            captions.append(caption.text)
    for logger in watching if photos else ():
        if isinstance(logger, WandbLogger):
            logger.log_image("val/photos", photos, step, caption=captions)
        else:
            for number, picture in enumerate(map(_with_caption, photos, captions)):
                logger.experiment.add_image(f"val/photos/{number}", np.asarray(picture), step, dataformats="HWC")


def _with_caption(photo: Image.Image, caption: str) -> Image.Image:
    """TensorBoard shows no text beside a picture, so it is drawn below."""
    picture = Image.new("RGB", (_SIDE, photo.height + _TEXT_HEIGHT), "white")
    picture.paste(photo, ((_SIDE - photo.width) // 2, 0))
    text = textwrap.fill(caption, _CHARACTERS_A_LINE, max_lines=4)
    ImageDraw.Draw(picture).text((4, photo.height + 4), text, "black", ImageFont.load_default(14))
    return picture
