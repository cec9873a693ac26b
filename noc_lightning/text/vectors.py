"""Word vectors: from gensim's downloader, or from a GloVe or word2vec file."""

import gzip
import io
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor
from torch.nn.functional import normalize

from noc_lightning.core import DownloadError, FormatError, first_line
from noc_lightning.files.text import PathLike, encoding_of, reading
from noc_lightning.text.vocabulary import split_words

DEFAULT_VECTORS = "glove-wiki-gigaword-300"
_DOWNLOADER_NAME = re.compile(r"(glove|word2vec|fasttext|conceptnet)(-[a-z0-9]+)+")
_SNIFF_BYTES = 1 << 16
_LONGEST_LINE = 1 << 20


class WordVectors:
    """Words and their vectors: `matrix` is (words, width)."""

    def __init__(self, words: Sequence[str], matrix: Tensor) -> None:
        self.words, self.matrix = list(words), matrix
        self._rows: dict[str, int] = {}
        for row, word in enumerate(self.words):  # files list the commoner spelling first
            self._rows.setdefault(word.lower(), row)
        self._rows |= {word: row for row, word in reversed(list(enumerate(self.words))) if word.islower()}

    def __contains__(self, word: str) -> bool:
        return word in self._rows

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    def of(self, phrases: Iterable[str]) -> Tensor:
        """(phrases, width), of length 1: the mean of each phrase's known words, or zeros if it has none."""
        bags = [self._rows_of(phrase) for phrase in phrases]
        owners = torch.arange(len(bags)).repeat_interleave(torch.tensor([len(bag) for bag in bags], dtype=torch.long))
        rows = self.matrix[torch.tensor(list(chain.from_iterable(bags)), dtype=torch.long)].float()
        return normalize(torch.zeros(len(bags), self.width).index_add_(0, owners, rows), dim=1)

    def _rows_of(self, phrase: str) -> list[int]:
        words = [phrase] if phrase in self else split_words(phrase.replace("-", " "))
        return [self._rows[word] for word in words if word in self]

    def subset(self, words: Iterable[str], commonest: int = 0) -> "WordVectors":
        """These words and the file's first `commonest`, in half precision."""
        kept = [word for word in dict.fromkeys(chain(map(str.lower, self.words[:commonest]), words)) if word in self]
        return WordVectors(kept, self.matrix[[self._rows[word] for word in kept]].half())

    def as_plain(self) -> dict[str, Any]:
        return {"words": self.words, "matrix": self.matrix}


def load_word_vectors(source: PathLike) -> WordVectors:
    """From a file (text or binary, gzipped or not, with a header line or without) or a downloader name."""
    named = not os.path.exists(source) and _DOWNLOADER_NAME.fullmatch(os.fspath(source))
    path = _downloaded(os.fspath(source)) if named else Path(source)
    with reading(path):
        try:
            with _open(path) as file:
                start = file.read(_SNIFF_BYTES)
            words, matrix = _read_binary(path) if _is_binary(start) else _read_text(path, encoding_of(start))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FormatError(path, f"is cut short or damaged ({first_line(error)}).") from error
    return WordVectors(words, torch.from_numpy(matrix))


def _downloaded(name: str) -> Path:
    from gensim import downloader

    cached = Path(downloader.BASE_DIR, name, f"{name}.gz")
    lock = Path(downloader.BASE_DIR, ".download.lock")
    if cached.exists() and not os.access(lock, os.W_OK):  # a cache that was filled elsewhere may be read-only
        return cached
    try:
        # The downloader is not safe across processes, and asks the network even for a file that it has.
        Path(downloader.BASE_DIR).mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            return cached if cached.exists() else Path(downloader.load(name, return_path=True))
    except Exception as error:  # it raises bare Exceptions
        raise DownloadError(
            f"Cannot download the word vectors {name} ({first_line(error)}). "
            "Check the name and the network, or give a GloVe or word2vec file as --model.word_vectors."
        ) from error


def _open(path: Path) -> BinaryIO:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if zipped else path.open("rb")  # type: ignore[return-value]


def _is_binary(start: bytes) -> bool:
    header = re.match(rb"\d{1,9} (\d{1,5})\s*\n", start)
    if header is None:
        return False
    first_vector = start[header.end() :].partition(b" ")[2].partition(b"\n")[0]
    return not re.fullmatch(rb"[^\x00-\x08\x0e-\x1f]*\d[ \t\r]*", first_vector) or len(first_vector) < int(header[1])


def _read_binary(path: Path) -> tuple[list[str], np.ndarray]:
    from gensim.models import KeyedVectors

    try:
        with _open(path) as file:
            count, width = map(int, file.readline().split())
            if count * width * 4 > 1100 * path.stat().st_size:  # more than gzip can have packed
                raise ValueError(f"its header promises {count:,} vectors of {width}")
        with _as_gensim_takes_it(path) as source:
            vectors = KeyedVectors.load_word2vec_format(source, binary=True, unicode_errors="replace")
    except (ValueError, MemoryError) as error:
        raise FormatError(path, f"is no whole word2vec file ({first_line(error)}).") from error
    words = [word or "" for word in vectors.index_to_key]
    return words, np.nan_to_num(vectors.vectors)


@contextmanager
def _as_gensim_takes_it(path: Path) -> Iterator[str | int]:
    """gensim trusts a name's ending. A file whose ending misleads is given by its descriptor, unpacked."""
    with _open(path) as file:
        if not isinstance(file, gzip.GzipFile):
            yield file.fileno()
        elif path.suffix == ".gz":
            yield str(path.absolute())
        else:
            with tempfile.TemporaryFile() as unpacked:
                shutil.copyfileobj(file, unpacked)
                unpacked.seek(0)
                yield unpacked.fileno()


def _read_text(path: Path, encoding: str) -> tuple[list[str], np.ndarray]:
    """gensim's text reader splits words at spaces, which some GloVe words hold, and names no line in its errors."""
    words, rows, width, promised = [], [], 0, 0
    with io.TextIOWrapper(_open(path), encoding, errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
            cells = [cell for cell in line.rstrip("\n\x1a").replace("\t", " ").split(" ") if cell]
            if not cells:
                continue
            if not width and re.fullmatch(r"[0-9]{1,9} [1-9][0-9]{0,4}", " ".join(cells)):
                promised, width = map(int, cells)
                continue
            width = width or _trailing_numbers(cells)
            try:
                if not width or len(cells) <= width or _has_a_value_too_many(cells, width, bool(promised)):
                    raise ValueError
                row = np.array(cells[-width:], np.float64)
                if not (abs(row) < 6e4).all():  # also NaN; they are kept in half precision
                    raise ValueError
            except ValueError:
                cause = (
                    f"expected a word and {width or 'its'} finite numbers, found {_trailing_numbers(cells)} numbers."
                )
                raise FormatError(path, cause, number) from None
            words.append(" ".join(cells[:-width]))
            rows.append(row.astype(np.float32))
    if not words or len(words) < promised:
        short_of = f", not the {promised:,} that its header promises" if promised else ""
        raise FormatError(path, f"holds {len(words):,} word vectors{short_of}.")
    return words, np.stack(rows)


def _has_a_value_too_many(cells: list[str], width: int, is_promised: bool) -> bool:
    """As against a word that ends in a whole number, such as "boeing 747"."""
    if _trailing_numbers(cells) <= width or not cells[0].isalnum():
        return False
    is_whole_number = all(cell.isdigit() for cell in cells[-_trailing_numbers(cells) : -width])
    return not (is_whole_number and (is_promised or all("." in cell for cell in cells[-width:])))


def _trailing_numbers(cells: list[str]) -> int:
    """How many cells at the end are numbers. The first cell is always a word."""
    for count, cell in enumerate(reversed(cells[1:])):
        if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", cell):
            return count
    return len(cells) - 1
