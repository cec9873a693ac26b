"""Asking an OpenAI-compatible server about a photo, and telling one photo's failure from the server's."""

import os
import re
import threading
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import openai

from noc_lightning.core import MAX_CAPTION_CHARACTERS, InputError, ServerError

KEY_VARIABLE = "NOC_API_KEY"

_RETRIES, _SECONDS, _MOST_TOKENS = 4, 300, 1024
_MOST_FAILURES_IN_A_ROW = 8
_SENT_HEADERS = "host accept accept-encoding connection content-length content-type user-agent".split()
_SENT_HEADERS += ["x-stainless-raw-response"]  # the client reads this one back itself
_THINKING = re.compile(r"(?s)^.*</think(ing)?>|^\s*<think(ing)?>.*")
_MODEL_IS_BLIND = re.compile(
    r"""(image(?!\ (format|size|type))|vision|multi-?modal|mmproj) .{0,40} (not\ (supported|enabled)|only\ supported)
      | (not|n't)\ (support|accept|a\b) .{0,30} (image(?!\ (format|size|type))|vision|multi-?modal)
      | text-only | at\ most\ 0\ image | missing\ data\ required\ for\ image""",
    re.IGNORECASE | re.VERBOSE,
)
_SEES_NO_PHOTO = re.compile(
    r"""\bI\b .{0,20} (not|'t|unable) .{0,12} (see|view|access) (\ any|\ an)? \ (image|photo|picture)
      | \bno\ (image|photo|picture)\ (was\ |is\ )?(provided|attached) | as\ a\ text-(based|only)""",
    re.IGNORECASE | re.VERBOSE,
)
_REFUSAL = re.compile(r"(?i)\W*(I('m| am) (sorry|unable|not able)|sorry\b|I (cannot|can't|won't|apologi)|as an AI)")


class NoCaption(Exception):
    """One photo's failure."""


class ServerClient:
    """Threads may share it. `Captioner.from_server` documents the arguments."""

    def __init__(self, url: str, model: str, requests: int = 8) -> None:
        _check_url(url)
        url = url.rstrip("/").removesuffix("/chat/completions")
        self.address, self.model, self.requests = url, model, requests
        if requests < 1:
            raise InputError("requests must be 1 or more.")
        place = urlsplit(url)
        is_openais = (place.scheme, place.hostname) == ("https", "api.openai.com")
        self._key = (
            os.environ.get(KEY_VARIABLE) or (os.environ.get("OPENAI_API_KEY") if is_openais else "") or ""
        ).strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a line end or another character that no key has.")
        # A proxy of the environment could read plain HTTP, and a redirect could lead anywhere.
        hooks: Any = {"request": [self._with_our_headers], "response": [_without_vain_retries]}
        transport = openai.DefaultHttpxClient(
            follow_redirects=False, trust_env=place.scheme == "https", event_hooks=hooks
        )
        self._client = openai.OpenAI(
            base_url=url, api_key="none", max_retries=_RETRIES, timeout=_SECONDS, http_client=transport
        )
        self._settings: dict[str, Any] = {"temperature": 0, "max_tokens": _MOST_TOKENS}
        self._turns, self._failures = threading.Semaphore(requests), 0
        self._fault: ServerError | None = None
        self._fault_time = 0.0

    def check(self) -> None:
        """Fail at once if the server is down. Not every one lists its models, so any answer will do."""
        try:
            with suppress(openai.APIStatusError):
                self._client.with_options(max_retries=0, timeout=20).models.with_raw_response.list()
        except openai.APIConnectionError as error:
            if not isinstance(error, openai.APITimeoutError) or "Connect" in type(error.__cause__).__name__:
                raise self._stop(f"cannot be reached ({error.__cause__ or error}). Is it running?") from None

    def ask(self, image_url: str, instruction: str) -> str:
        asked = time.monotonic()
        with self._turns:
            if self._fault and self._fault_time >= asked:
                raise self._fault
            content = [{"type": "image_url", "image_url": {"url": image_url}}, {"type": "text", "text": instruction}]
            choice = self._choice(content, self._settings)
            if _has_only_thought(choice) and "reasoning_effort" not in (settings := self._settings):
                with suppress(NoCaption):
                    choice = self._choice(content, settings := settings | {"reasoning_effort": "none"})
                    self._settings = self._settings if _has_only_thought(choice) else settings
            return self._text_of(choice)

    def _choice(self, content: Any, settings: dict[str, Any]) -> dict[str, Any]:
        """Errors are raised `from None`, since the client's own hold the request and so the key."""
        try:
            messages: Any = [{"role": "user", "content": content}]
            response = self._client.chat.completions.with_raw_response.create(
                model=self.model, messages=messages, **settings
            )
        except openai.APITimeoutError:
            raise self._failure(f"gave no answer in {_SECONDS} s, {_RETRIES + 1} times") from None
        except openai.APIConnectionError as error:
            raise self._stop(f"cannot be reached ({error.__cause__ or error}). Is it running?") from None
        except openai.APIStatusError as error:
            said = " ".join(self._scrubbed(error.response.text).split())[:300]
            if error.status_code == 400 and (accepted := _without_refused(settings, said)) != settings:
                self._settings = accepted
                return self._choice(content, accepted)
            raise self._error_for(error.status_code, said) from None
        with suppress(ValueError, LookupError, TypeError):
            if isinstance((choice := response.http_response.json()["choices"][0])["message"], dict):
                self._failures = 0
                return choice
        raise self._error_for(200, " ".join(self._scrubbed(response.text).split())[:300])

    def _text_of(self, choice: dict[str, Any]) -> str:
        text, reason = self._scrubbed(_said(choice)), choice.get("finish_reason")
        plain = text.replace("’", "'")
        if _SEES_NO_PHOTO.search(plain[:200]):
            raise self._stop(
                f"has a model that cannot see: {self.model} answered {text[:100]!r}. Choose a vision model."
            )
        if choice["message"].get("refusal") or reason == "content_filter" or _REFUSAL.match(plain):
            raise NoCaption("the model refused to describe it.")
        if _has_only_thought(choice):
            raise NoCaption("the model's answer is empty, since it spent its tokens on thinking.")
        if reason in ("length", "abort", "error") or len(text) > MAX_CAPTION_CHARACTERS:
            raise NoCaption("the model's answer is cut off.")
        if not any(map(str.isalnum, text)):
            raise NoCaption("the model's answer is empty.")
        return text

    def _error_for(self, status: int, said: str) -> Exception:
        if _MODEL_IS_BLIND.search(said):
            return self._stop(f"says that {self.model} cannot see images ({said}). Choose a vision model.")
        if status in (401, 403):
            return self._stop(f"wants {'another' if self._key else 'a'} key ({said}). Put it in {KEY_VARIABLE}.")
        if status in (404, 405) or 300 <= status < 400:
            return self._stop(
                f"answers {status} ({said}). Check the model's name, and the URL, which mostly ends in /v1."
            )
        return self._failure(f"answered {status}, with no caption ({said})")

    def _failure(self, cause: str) -> Exception:
        self._failures += 1
        if self._failures >= _MOST_FAILURES_IN_A_ROW:
            return self._stop(f"has failed {_MOST_FAILURES_IN_A_ROW} photos in a row. At last it {cause}.")
        return NoCaption(f"the server {cause}.")

    def _stop(self, cause: str) -> ServerError:
        """No request that is waiting now will be sent."""
        self._fault_time, self._failures = time.monotonic(), 0
        self._fault = ServerError(self._scrubbed(f"The server at {self.address} {cause}"))
        return self._fault

    def _scrubbed(self, text: str) -> str:
        """A server may repeat the key. One of a few letters is a placeholder, and may be a word."""
        return (text.replace(self._key, "[key]") if len(self._key) > 7 else text).encode(errors="replace").decode()

    def _with_our_headers(self, request: Any) -> None:
        """The client adds an organisation, a project and more from variables that are meant for OpenAI."""
        for name in [name for name in request.headers if name not in _SENT_HEADERS]:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"


def _check_url(url: str) -> None:
    """Messages show it, so it must hold no secret."""
    if "@" in url or "?" in url:
        raise InputError(f"Give the server's URL without a password or a query. A key goes in {KEY_VARIABLE}.")
    with suppress(ValueError):
        if (place := urlsplit(url)).scheme in ("http", "https") and place.hostname and place.port != 0:
            return
    raise InputError(f"{url!r} is no server's URL, such as http://127.0.0.1:11434/v1.")


def _without_vain_retries(response: Any) -> None:
    """llama.cpp answers 500, for good, if its model cannot see."""
    if response.status_code >= 500 and _MODEL_IS_BLIND.search(response.read().decode(errors="replace")[:2000]):
        response.headers["x-should-retry"] = "false"


def _without_refused(settings: dict[str, Any], said: str) -> dict[str, Any]:
    """OpenAI's newer models take no temperature, and want `max_tokens` under another name."""
    if "max_tokens" in settings and "max_completion_tokens" in said:
        return {name.replace("max_tokens", "max_completion_tokens"): value for name, value in settings.items()}
    return {name: value for name, value in settings.items() if not (name == "temperature" and name in said)}


def _said(choice: dict[str, Any]) -> str:
    content = choice["message"].get("content") or ""
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return _THINKING.sub("", str(content)).strip()


def _has_only_thought(choice: dict[str, Any]) -> bool:
    message = choice["message"]
    has_thought = (
        message.get("reasoning") or message.get("reasoning_content") or "<think" in str(message.get("content"))
    )
    return not _said(choice) and bool(has_thought or choice.get("finish_reason") == "length")
