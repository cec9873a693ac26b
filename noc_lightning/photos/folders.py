"""Finding the photos in a folder, as phones, NAS boxes and photo libraries leave it."""

import os
import re
from collections import defaultdict, deque
from pathlib import Path

from noc_lightning.core import a_few, warn

PHOTO_SUFFIXES = frozenset(".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .avif .heic .heif .hif".split())

# Cameras' raw files, other pictures that are not read, and a photo's ending with something after it.
_LIKE_A_PHOTO = re.compile(
    r"\.(dng|cr[23w]|nef|nrw|arw|sr[2fw]|raf|orf|rw2|rwl|pef|x3f|3fr|iiq|raw|jxl|jp2|j2k|jxr|mpo|psd|xcf|exr|hdr|tga"
    r"|p[bgpn]m|pcx|apng|heics|avifs|dcm|(jpe?g|png|webp|heic)[^.a-z][^.]*|(jpe?g|png|heic)\.(\d+|icloud))$",
    re.IGNORECASE,
)
_SIGNATURES = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF....WEBP|....ftyp(hei[cx]|mif1|avif)", re.DOTALL)
_SYSTEM_FOLDER = re.compile(
    r"\..*|__MACOSX|@eaDir|@__thumb|@Transcode|@tmp|[#@]recycle|\$RECYCLE\.BIN|RECYCLER|#snapshot|@Recently-Snapshot"
    r"|System Volume Information|lost\+found|Network Trash Folder|files_trashbin|.*\.lrdata",
    re.IGNORECASE,
)
_COPIES_FOLDER = re.compile(r"_*(thumbs|thumbnails?|previews?|trash|recycle bin|recently deleted)_*", re.IGNORECASE)
_COPIES_IN_A_LIBRARY = re.compile(
    r".*(\.photoslibrary/(resources|private|scopes|internal)|/CaptureOne/Cache)", re.IGNORECASE
)
_SYSTEM_FILE = (".trashed-", ".pending-", "._")

_COPIES = "folders of thumbnails, previews or trash (to read one, give it by its own name)"
_NOT_READ = "files that look like photos, but are hidden or have an ending that is not read"
_UNLISTED = "folders or links that cannot be opened"


def is_photo_name(name: str) -> bool:
    """By its ending, in any letter case. Hidden files such as `._photo.jpg` are none."""
    return not name.startswith(".") and os.path.splitext(name)[1].lower() in PHOTO_SUFFIXES


def is_system_folder(name: str) -> bool:
    """Whether a folder is hidden, or is one that a system keeps for itself."""
    return _SYSTEM_FOLDER.fullmatch(name) is not None


def find_photos(folder: Path) -> list[Path]:
    """The photos in a folder and below it, sorted. A warning names whatever else looks like a photo."""
    photos, passed_over = [], defaultdict[str, list[str]](list)
    for entry in _files(folder, passed_over):
        if is_photo_name(entry.name):
            photos.append(Path(entry.path))
        elif _looks_like_a_photo(entry):
            passed_over[_NOT_READ].append(entry.path)
    for kind, paths in passed_over.items():
        warn(f"Passed over {len(paths):,} {kind}: {a_few(sorted(paths))}")
    return sorted(photos)


def find_files(folder: Path) -> list[Path]:
    """All files that are not hidden, in the folders that `find_photos` reads."""
    return sorted(Path(entry.path) for entry in _files(folder, defaultdict(list)) if not entry.name.startswith("."))


def _files(folder: Path, passed_over: dict[str, list[str]]) -> list[os.DirEntry[str]]:
    """Each folder is read once. Links come last, so that a folder goes by its own name where it has one here."""
    # A link to a folder above would bring in everything that lies beside this one.
    seen = {os.fspath(above) for above in Path(os.path.realpath(folder)).parents}
    waiting, files = deque([os.fspath(folder)]), []
    while waiting:
        if (real := os.path.realpath(path := waiting.popleft())) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except OSError:
            passed_over[_UNLISTED].append(path)
            continue
        for entry in entries:
            if entry.is_symlink() and not os.path.exists(entry) and not is_photo_name(entry.name):
                passed_over[_UNLISTED].append(entry.path)
            elif not os.path.isdir(entry) if entry.is_symlink() else not entry.is_dir():
                files.append(entry)
            elif _COPIES_FOLDER.fullmatch(entry.name) or _COPIES_IN_A_LIBRARY.fullmatch(f"/{Path(entry).as_posix()}"):
                passed_over[_COPIES].append(entry.path)
            elif not is_system_folder(entry.name):
                (waiting.append if entry.is_symlink() else waiting.appendleft)(entry.path)
    return files


def _looks_like_a_photo(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith(_SYSTEM_FILE):
        return False
    if _LIKE_A_PHOTO.search(entry.name) or is_photo_name(f"x{entry.name}"):
        return True
    if "." in entry.name or not os.access(entry, os.R_OK) or not entry.is_file():
        return False
    with open(entry, "rb") as file:
        return _SIGNATURES.match(file.read(16)) is not None
