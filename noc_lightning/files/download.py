"""Downloads that say their size first, carry on after an interruption, and unpack only into their folder."""

import http.client
import os
import shutil
import urllib.error
import urllib.request
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from noc_lightning.core import DownloadError, FormatError, first_line, say, warn

_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 1 << 20
_ATTEMPTS = 3
_NETWORK_ERRORS = (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError)


def mirrored(url: str, mirror: str | None) -> str:
    """`url` with its scheme and host replaced by `mirror`, if there is one."""
    return url if mirror is None else f"{mirror.rstrip('/')}/{url.split('/', 3)[3]}"


def download_files(urls: Mapping[Path, str]) -> None:
    """Fetch each missing file, after saying how much that is."""
    missing = {path: url for path, url in urls.items() if not path.exists()}
    if not missing:
        return
    sizes = {path: _size(url) for path, url in missing.items()}
    listed = ", ".join(f"{path.name} ({_readable(size)})" for path, size in sizes.items())
    say(f"Downloading {listed} to {os.path.commonpath([path.parent for path in missing])}")
    for path, url in missing.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_name(f".{path.name}.lock"))
        with lock, tqdm(total=sizes[path], desc=path.name, unit="B", unit_scale=True) as bar:
            _fetch(url, path, bar)


def download_archives(root: Path, urls: Mapping[str, str]) -> None:
    """Fetch and unpack under `root` the zip archives that provide these missing files or folders."""
    if all((root / provided).exists() for provided in urls):
        return
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / ".download.lock"):
        archives = {root / url.rsplit("/", 1)[1]: url for name, url in urls.items() if not (root / name).exists()}
        download_files(archives)
        for archive in archives:
            unpack(archive, root)
            archive.unlink()


def download_photos(urls: Mapping[Path, str], typical_bytes: int, threads: int = 16) -> None:
    """Fetch many small files. Some may be gone from the server, which is reported and not an error."""
    missing = [(url, path) for path, url in urls.items() if not path.exists()]
    if not missing:
        return
    say(f"Downloading {len(missing):,} photos (about {_readable(len(missing) * typical_bytes)})")
    for folder in {path.parent for _, path in missing}:
        folder.mkdir(parents=True, exist_ok=True)
    gone = 0
    with ThreadPoolExecutor(threads) as pool, tqdm(total=len(missing), unit="photo") as bar:
        for start in range(0, len(missing), 8 * threads):  # in rounds, so that an error stops the rest soon
            for fetched in pool.map(lambda job: _fetch_if_there(*job), missing[start : start + 8 * threads]):
                gone += not fetched
                bar.update()
    if gone:
        warn(f"{gone:,} of {len(missing):,} photos are no longer on the server.")


def unpack(archive: Path, root: Path) -> None:
    """Unpack beside `root`'s content, then move in what is new, so that a folder appears whole or not at all."""
    staging = root / f".{archive.name}.unpacking"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        with zipfile.ZipFile(archive) as members:
            for name in members.namelist():
                if not (staging / name).resolve().is_relative_to(staging.resolve()):
                    raise FormatError(archive, f"its member {name!r} would land outside {root}. Nothing was unpacked.")
            for member in tqdm(members.infolist(), desc=f"Unpacking {archive.name}", unit="file"):
                members.extract(member, staging)
    except zipfile.BadZipFile as error:
        raise FormatError(archive, f"is damaged ({error}). Delete it and run again.") from error
    _move_in(staging, root)
    shutil.rmtree(staging)


def _move_in(source: Path, target: Path) -> None:
    for entry in list(source.iterdir()):
        if not (target / entry.name).exists():
            entry.rename(target / entry.name)
        elif entry.is_dir():
            _move_in(entry, target / entry.name)


def _size(url: str) -> int | None:
    try:
        with urllib.request.urlopen(urllib.request.Request(url, method="HEAD"), timeout=_TIMEOUT_SECONDS) as response:
            return int(response.headers.get("Content-Length", 0)) or None
    except _NETWORK_ERRORS as error:
        raise _failure(url, error) from error


def _fetch_if_there(url: str, path: Path) -> bool:
    try:
        _fetch(url, path, None)
    except DownloadError as error:
        if isinstance(error.__cause__, urllib.error.HTTPError) and error.__cause__.code in (403, 404, 410):
            return False
        raise
    return True


def _fetch(url: str, path: Path, bar: tqdm | None) -> None:
    # Large files have a lock and resume; small ones have neither, so each process keeps its own draft.
    draft = path.with_name(f".{path.name}{'' if bar is not None else f'.{os.getpid()}'}.part")
    for attempt in range(1, _ATTEMPTS + 1):
        if path.exists():
            return
        try:
            _append_rest(url, draft, bar)
            draft.replace(path)
        except _NETWORK_ERRORS as error:
            status = error.code if isinstance(error, urllib.error.HTTPError) else 500
            if status == 416:  # the draft is no shorter than the file on the server
                draft.unlink()
            elif attempt == _ATTEMPTS or status < 500:
                raise _failure(url, error) from error


def _append_rest(url: str, draft: Path, bar: tqdm | None) -> None:
    have = draft.stat().st_size if draft.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        have = have if response.status == 206 else 0
        promised = have + int(response.headers.get("Content-Length", 0))
        with draft.open("ab" if have else "wb") as file:
            while chunk := response.read(_CHUNK_BYTES):
                have += file.write(chunk)
                if bar is not None:
                    bar.update(have - bar.n)
    if have < promised:
        raise ConnectionError(f"the connection closed after {have:,} of {promised:,} bytes")


def _failure(url: str, error: Exception) -> DownloadError:
    return DownloadError(f"Cannot download {url} ({first_line(error)}). Run again to carry on, or fetch it by hand.")


def _readable(size: int | None) -> str:
    return "size unknown" if size is None else tqdm.format_sizeof(size, "B")
