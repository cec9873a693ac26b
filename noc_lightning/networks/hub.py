"""Loading from the hub or a folder: from the cache first, whole or not at all, and with one message if it fails."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import URLError

import torch

from noc_lightning.core import DownloadError, InputError, ModelError, a_few, first_line

_UNUSED_WEIGHT = re.compile(r"^pooler\.|num_batches_tracked$")  # a classifier's files lack the first
_SAMPLES, _SAMPLE_BYTES = 64, 1 << 14
_SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]  # settings, chat templates and vocabularies
_MOST_TOKENS_OF_EMPTY_TOKENIZER = 2  # beside its special ones


@contextmanager
def fetching(name: object) -> Iterator[None]:
    """Load a model quietly, and turn a failure into one message."""
    try:
        with _quiet_transformers():
            yield
    except InputError:
        raise
    except Exception as error:  # the hubs' clients share no base class of errors
        if any(type(cause).__name__ == "GatedRepoError" for cause in (error, error.__cause__)):
            advice = "Accept its terms on its page on the hub, and log in with `hf auth login`."
            raise DownloadError(f"The model {name} is gated. {advice}") from error
        if not _is_failed_download(error):
            raise ModelError(f"Cannot load the model {name} ({first_line(error)}).") from error
        raise DownloadError(
            f"Cannot download the model {name} ({first_line(error)}). Check the name and the network, give a local "
            "folder, or run this once where there is network access and copy the caches."
        ) from error


def _is_failed_download(error: BaseException | None) -> bool:
    """Libraries wrap a client's error in their own, so the whole chain of causes is searched."""
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    failures = (HfHubHTTPError, LocalEntryNotFoundError, URLError, HTTPException, ConnectionError, TimeoutError)
    while error is not None:
        if isinstance(error, failures) or type(error).__module__.startswith(("httpx", "httpcore")):
            return True
        error = error.__cause__ or error.__context__
    return False


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Its load reports list unused heads and token ids, which no user of this library can act on."""
    if "transformers" not in sys.modules:
        yield
        return
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def from_hub(auto_class: str, name: str) -> Any:
    """What one of transformers' `Auto...` classes loads, in single precision, and with none of the model's own code."""
    import transformers

    with fetching(name):
        kind = getattr(transformers, auto_class)
        if auto_class.startswith("AutoModel"):
            return whole_network(kind, name, trust_remote_code=False, dtype=torch.float32)
        return cached_first(kind.from_pretrained, name, trust_remote_code=False)


def cached_first(load: Callable[..., Any], name: str, **arguments: Any) -> Any:
    """The hub is asked only for what its cache lacks. So a model stays as it was, and loads at once with no network.

    Args:
        load: A `from_pretrained`, or its like.
    """
    if not os.path.exists(name):
        _fetch_small_files(name, arguments.get("revision"))
        with suppress(Exception):  # what is missing shows in many ways
            return _with_vocabulary(load(name, local_files_only=True, **arguments), name)
        _reach_hub(name)
    return _with_vocabulary(load(name, **arguments), name)


@cache
def _fetch_small_files(name: str, revision: str | None) -> None:
    """All at once, since transformers takes one that is not in the cache for one that the model does not have."""
    from huggingface_hub import get_cached_repo_tree, hf_hub_download, snapshot_download

    fetch = partial(snapshot_download, name, allow_patterns=_SMALL_FILES, ignore_patterns="*/*")
    with suppress(Exception):  # each step fails if something is missing
        revision = Path(hf_hub_download(name, "config.json", revision=revision, local_files_only=True)).parent.name
        get_cached_repo_tree(name, revision=revision)  # the commit's list of files, against which the next step checks
        fetch(revision=revision, local_files_only=True)
        return
    with suppress(Exception):  # what the cache has may be enough
        _reach_hub(name)
        fetch(revision=revision)


def _reach_hub(name: str) -> None:
    """One try, where a download would go on trying for minutes. It raises if there is no answer."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    with suppress(HfHubHTTPError, HFValidationError):
        get_hf_file_metadata(hf_hub_url(name, "config.json"))


def _with_vocabulary(loaded: Any, name: str) -> Any:
    """Without its files, transformers makes a tokenizer that reads every word as unknown."""
    tokenizer = getattr(loaded, "tokenizer", loaded)
    special = getattr(tokenizer, "added_tokens_decoder", None)
    if special is not None and len(tokenizer) - len(special) <= _MOST_TOKENS_OF_EMPTY_TOKENIZER:
        raise ModelError(f"The files of {name} lack its tokenizer's vocabulary, such as tokenizer.json.")
    return loaded


def is_cached(name: str) -> bool:
    """Whether the hub's cache has its weights."""
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, "model.safetensors"), str)


def whole_network(auto_class: Any, name: str, **arguments: Any) -> Any:
    """transformers leaves at random whatever weights the files lack."""

    def load(name: str, **offline: bool) -> Any:  # its search for an adapter has settings of its own
        return auto_class.from_pretrained(
            name, output_loading_info=True, adapter_kwargs=offline, **offline, **arguments
        )

    network, report = cached_first(load, name)
    if missing := sorted(key for key in report["missing_keys"] if not _UNUSED_WEIGHT.search(key)):
        raise ModelError(f"The files of {name} lack {len(missing):,} of its weights: {a_few(missing)}")
    return network


def commit_of(name: str, revision: str | None) -> str | None:
    """The commit that a branch or a tag stands for here. None for a folder."""
    from huggingface_hub import hf_hub_download

    if os.path.isdir(name):
        return None
    with fetching(name):
        return Path(cached_first(partial(hf_hub_download, filename="config.json"), name, revision=revision)).parent.name


def weights_digest(folder: str) -> str:
    """Of evenly spread samples of its weights' files, which tell one training from another at little cost."""
    digest = hashlib.sha256()
    for path in sorted(path for path in Path(folder).iterdir() if path.suffix in (".safetensors", ".bin")):
        with path.open("rb") as file:
            for start in range(0, size := path.stat().st_size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                file.seek(start)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]
