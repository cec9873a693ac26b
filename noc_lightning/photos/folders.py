"""Finding the photos in a folder, as phones, NAS boxes and photo libraries leave it."""

import os
import re
from collections import Counter, defaultdict, deque
from pathlib import Path

from noc_lightning.core import a_few, warn

PHOTO_SUFFIXES = frozenset(".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .avif .heic .heif .hif".split())

RAW_SUFFIXES = frozenset(
    ".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .srf .srw .raf .orf .rw2 .rwl .pef .x3f .3fr .iiq .raw".split()
)
_VIDEO_SUFFIXES = frozenset(".mp4 .mov .m4v .avi .mkv .webm .mts .m2ts .3gp .mpg .mpeg .wmv".split())
_BELONGS_TO_A_PHOTO = re.compile(r"(?i)\..*|.*\.(xmp|txt|caption|aae)|thumbs\.db|desktop\.ini")

# Other pictures that are not read, and a photo's ending with something after it.
_LIKE_A_PHOTO = re.compile(
    r"\.(jxl|jp2|j2k|jxr|mpo|psd|xcf|exr|hdr|tga|p[bgpn]m|pcx|apng|heics|avifs|dcm"
    r"|(jpe?g|png|webp|heic)[^.a-z][^.]*|(jpe?g|png|heic)\.(\d+|icloud))$",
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


def find_photos(folder: Path, others: Counter[str] | None = None) -> list[Path]:
    """The photos in a folder and below it, sorted. A warning names whatever else looks like a photo.

    Args:
        others: Counts the remaining files by their kind, but for sidecars and hidden ones.
    """
    photos, rest, passed_over = [], [], defaultdict[str, list[str]](list)
    others = Counter() if others is None else others
    for entry in _files(folder, passed_over):
        if is_photo_name(entry.name):
            photos.append(entry.path)
        else:
            rest.append(entry)
    stems = {os.path.splitext(photo)[0] for photo in photos}
    for entry in rest:
        stem, suffix = os.path.splitext(entry.path)
        if suffix.lower() in RAW_SUFFIXES and stem in stems:
            others["raw twin"] += 1
        elif _looks_like_a_photo(entry):
            passed_over[_NOT_READ].append(entry.path)
        elif not _BELONGS_TO_A_PHOTO.fullmatch(entry.name):
            others["video" if suffix.lower() in _VIDEO_SUFFIXES else "other file"] += 1
    for kind, paths in passed_over.items():
        warn(f"Passed over {len(paths):,} {kind}: {a_few(sorted(paths))}")
    return sorted(map(Path, photos))


def place_of(photo: str | Path) -> str:
    """One path for a photo, by whichever folders it was reached. A link to a photo is a photo of its own."""
    return os.path.join(os.path.realpath(os.path.dirname(photo)), os.path.basename(photo))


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
    if (
        os.path.splitext(entry.name)[1].lower() in RAW_SUFFIXES
        or _LIKE_A_PHOTO.search(entry.name)
        or is_photo_name(f"x{entry.name}")
    ):
        return True
    if "." in entry.name or not os.access(entry, os.R_OK) or not entry.is_file():
        return False
    with open(entry, "rb") as file:
        return _SIGNATURES.match(file.read(16)) is not None
