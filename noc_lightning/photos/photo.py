"""A photo on its way through the steps of captioning."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from PIL import Image

from noc_lightning.photos.detections import Detections
from noc_lightning.photos.tags import Tag


@dataclass(frozen=True, eq=False)
class Photo:
    """A decoded photo, and what the user has said about it.

    Attributes:
        image: Upright and in RGB, at most 2,048 pixels a side.
        file: Its path, if it came from one.
        known: What it shows. That takes the place of looking.
        text: A caption to revise, which takes the place of a draft.
        tags: Who is known to be in it, beside whatever is found.
        not_shown: The names of objects that it is known not to show.
    """

    image: Image.Image
    file: str | None = None
    known: Detections | None = None
    text: str | None = None
    tags: Sequence[Tag] = ()
    not_shown: Collection[str] = ()
