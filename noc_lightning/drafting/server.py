"""A model behind an OpenAI-compatible server as a drafter. It is told the names that were found."""

import base64
import io
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

from PIL import Image

from noc_lightning.core import PhotoError
from noc_lightning.drafting.drafter import Coming, Draft, Drafter
from noc_lightning.drafting.server_client import NoCaption, ServerClient
from noc_lightning.drafting.styles import INSTRUCTIONS, Style, hint_for
from noc_lightning.files.memory import Memory
from noc_lightning.finding.findings import Found
from noc_lightning.photos.loading import pixel_digest
from noc_lightning.photos.photo import Photo
from noc_lightning.text.prose import is_foreign
from noc_lightning.text.tidying import first_sentence

_LONGEST_SIDE = 1024  # pixels; a model's tokens and its time grow with the area


class ServerDrafter(Drafter):
    """`Captioner.from_server` documents the other arguments.

    Args:
        memory: Where the answers are kept as they arrive, if anywhere.
    """

    def __init__(
        self, client: ServerClient, prompt: str | None = None, style: Style = "sentence", memory: Memory | None = None
    ) -> None:
        self.client, self.instruction = client, prompt or INSTRUCTIONS[style]
        self.photos_ahead, self._is_one_sentence = 2 * client.requests, prompt is None and style != "long"
        self.memory = memory

    def fetch(self) -> None:
        self.client.check()

    def draft(self, photos: Sequence[Photo], found: Sequence[Found]) -> list[Coming]:
        coming: list[Coming] = []
        for photo, own in zip(photos, found, strict=True):
            future: Future[Draft] = Future()
            # A daemon, so that Ctrl-C does not wait for the server.
            threading.Thread(target=partial(self._fulfil, future, photo, hint_for(own.to_name)), daemon=True).start()
            coming.append(future.result)
        return coming

    def _fulfil(self, future: Future[Draft], photo: Photo, hint: str) -> None:
        try:
            answer = self._answer(photo.image, hint + self.instruction)
            foreign = is_foreign(answer)
            text = first_sentence(answer) if self._is_one_sentence and not foreign else answer
            future.set_result(Draft(text, is_foreign=foreign, is_final=True))
        except NoCaption as cause:
            future.set_exception(PhotoError(photo.file or "A photo", str(cause)))
        except Exception as error:
            future.set_exception(error)

    def _answer(self, image: Image.Image, instruction: str) -> str:
        key = self.client.address, self.client.model, instruction, pixel_digest(image)
        if self.memory and (kept := self.memory.get(key)):
            return kept.decode()
        answer = self.client.ask(_as_data_url(image), instruction)
        if self.memory:
            self.memory.put(key, answer.encode())
        return answer


def _as_data_url(image: Image.Image) -> str:
    """Pixels alone: no place, date or camera."""
    small, content = image.copy(), io.BytesIO()
    small.info = {}
    small.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    small.save(content, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
