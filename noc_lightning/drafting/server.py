"""A model behind an OpenAI-compatible server as a drafter. It is told the names that were found."""

import base64
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from PIL import Image

from noc_lightning.core import PhotoError
from noc_lightning.drafting.drafter import Coming, Draft, Drafter
from noc_lightning.drafting.server_client import NoCaption, ServerClient
from noc_lightning.drafting.styles import INSTRUCTIONS, Style, hint_for
from noc_lightning.files.memory import Memory
from noc_lightning.finding.findings import Found
from noc_lightning.photos.loading import as_jpeg, pixel_digest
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
            answer = _in_the_background(partial(self._answer, photo.image, hint_for(own.to_name) + self.instruction))
            coming.append(partial(self._draft_of, photo, answer))
        return coming

    def _draft_of(self, photo: Photo, coming: Future[str]) -> Draft:
        try:
            answer = coming.result()
        except NoCaption as cause:
            raise PhotoError(photo.file or "A photo", str(cause)) from None
        if is_foreign(answer):
            return Draft(answer, is_foreign=True, is_final=True)
        return Draft((self._is_one_sentence and first_sentence(answer)) or answer, is_final=True)

    def _answer(self, image: Image.Image, instruction: str) -> str:
        key = self.client.address, self.client.model, instruction, pixel_digest(image)
        if self.memory and (kept := self.memory.get(key)):
            return kept.decode()
        answer = self.client.ask(_as_data_url(image), instruction)
        if self.memory:
            self.memory.put(key, answer.encode())
        return answer


def _in_the_background(work: Callable[[], str]) -> Future[str]:
    """In a daemon thread. A pool's threads would make Ctrl-C wait for the server."""
    future: Future[str] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _as_data_url(image: Image.Image) -> str:
    """A loaded photo has pixels alone: no place, date or camera."""
    return f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(image, _LONGEST_SIDE)).decode()}"
