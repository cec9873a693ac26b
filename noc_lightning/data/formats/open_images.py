"""Open Images' CSV and hierarchy files, V4 to V7."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from noc_lightning.core import FormatError, first_line
from noc_lightning.files import fields
from noc_lightning.files.rows import read_rows
from noc_lightning.files.tables import DELIMITERS, find_header, missing_header, split_rows
from noc_lightning.files.text import decode, encoding_of, read_json, read_text, reading
from noc_lightning.text.catalog import caption_name, open_images_classes

_MID = re.compile(r"/[mgMG]/\w+")
_SMALL_FILE_BYTES = 1 << 22
_BLOCK_BYTES = 1 << 24


def read_class_names(path: Path) -> dict[str, str]:
    """Names by MID. Before V7 the file has no header. A boxable class has one name, whatever the version calls it."""
    text, known, names = read_text(path), open_images_classes(), {}
    found = re.search(rf'{_MID.pattern}"? *([{DELIMITERS}])', text)
    for line, cells in split_rows(text, path, found[1] if found else ","):
        if _MID.fullmatch(cells[0]):
            if not any(map(str.isalnum, name := caption_name(" ".join(cells[1:2])))):
                raise FormatError(path, f"the class {cells[0]} has no name.", line)
            names[cells[0].lower()] = known.get(cells[0].lower(), name)
    if not names:
        raise FormatError(path, "has no rows such as `/m/011k07,Tortoise`.")
    return names


def read_parents(path: Path) -> dict[str, set[str]]:
    """Each class's direct parents. The root is no class, and a `Part` is no kind of its whole."""
    parents = defaultdict(set)

    def visit(node: Any, is_root: bool) -> None:
        for kind in ("subcategory", "part"):
            for child in fields.listed(fields.optional(node, kind) or [], path, repr(kind)):
                if kind == "subcategory" and not is_root:
                    own, parent = (str(fields.get(one, "labelname", path, "a class")) for one in (child, node))
                    parents[own].add(parent)
                visit(child, False)

    root = read_json(path)
    fields.get(root, "subcategory", path, "the hierarchy's root")
    visit(root, True)
    return parents


def read_columns(path: Path, required: Sequence[str], optional: Collection[str] = ()) -> Iterator[pa.RecordBatch]:
    """Some columns, by their titles and as text (an ImageID may look like a number), a block at a time."""
    columns = {name: [name] for name in (*required, *optional)}
    with reading(path), path.open("rb") as file:
        start = file.read(_SMALL_FILE_BYTES)
    if len(start) < _SMALL_FILE_BYTES:  # small enough to have been through a spreadsheet
        rows = [row for _, row in read_rows(path, columns, required).rows]
        yield pa.record_batch({name: pa.array([row[name] for row in rows], pa.string()) for name in columns})
        return
    encoding = encoding_of(start)
    header = find_header(decode(start, encoding).replace("\r", ""), path, columns, required)
    if header is None:
        raise missing_header(path, columns, required)
    ours = {position: name for name, position in header.positions.items()}
    names = [ours.get(position, f"_{position}") for position in range(len(header.titles))]
    try:
        yield from csv.open_csv(
            path,
            csv.ReadOptions(
                skip_rows=header.line + 1,
                column_names=names,
                block_size=_BLOCK_BYTES,
                encoding=encoding.removesuffix("-sig"),
            ),
            csv.ParseOptions(delimiter=header.delimiter),
            csv.ConvertOptions(
                include_columns=list(columns),
                include_missing_columns=True,
                column_types=dict.fromkeys(columns, pa.string()),
            ),
        )
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise FormatError(path, f"is no whole CSV file ({first_line(error)}).") from error


def read_labels(paths: Sequence[Path], classes: Mapping[str, str]) -> tuple[pa.Array, pa.Array]:
    """From box and image-label files: the photos' ids in sorted order, and each one's distinct class names.

    A row with Confidence 0 says that the class is absent. Classes outside `classes` are left out.
    """
    mids, names = pa.array(list(classes)), pa.array(list(classes.values()))
    id_blocks, pair_blocks, ids_so_far = [pa.array([], pa.string())], [np.zeros((2, 0), np.int32)], 0
    for path in paths:
        for block in read_columns(path, ["ImageID", "LabelName"], ["Confidence"]):
            photos = block["ImageID"].dictionary_encode()  # a photo's rows stand together, so this is short
            labels = pc.index_in(block["LabelName"], mids).fill_null(-1).to_numpy()
            present = (labels >= 0) & (_numbers(block["Confidence"], 1, path, "Confidence") > 0)
            pair_blocks.append(np.stack([photos.indices.to_numpy()[present] + ids_so_far, labels[present]]))
            id_blocks.append(photos.dictionary)
            ids_so_far += len(photos.dictionary)
    every = pa.concat_arrays(id_blocks)
    rank = pc.rank(every, tiebreaker="dense").to_numpy().astype(np.int64) - 1
    any_place = np.zeros(rank.max(initial=-1) + 1, np.int64)
    any_place[rank] = np.arange(len(rank))
    photo, label = np.concatenate(pair_blocks, axis=1)
    pairs = np.sort(rank[photo] * len(mids) + label)
    photo, label = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], len(mids))
    offsets = np.concatenate([[0], np.bincount(photo, minlength=len(any_place)).cumsum()])
    return every.take(any_place), pa.LargeListArray.from_arrays(offsets, names.take(label))


def read_rotations(path: Path, ids: pa.Array) -> pa.Array:
    """For each id, the degrees to turn its photo counterclockwise. The file writes "90.0", or nothing."""
    turned, degrees = [pa.array([], pa.string())], [np.zeros(0)]
    for block in read_columns(path, ["ImageID"], ["Rotation"]):
        values = _numbers(block["Rotation"], 0, path, "Rotation")
        if (values % 90 != 0).any():
            raise FormatError(path, f"a Rotation of {values[values % 90 != 0][0]:g} is none of 0, 90, 180 and 270.")
        turned.append(block["ImageID"].filter(values != 0))
        degrees.append(values[values != 0] % 360)
    places = pc.index_in(ids, pa.concat_arrays(turned))
    return pa.array(np.concatenate(degrees).astype(np.int16)).take(places).fill_null(0)


def _numbers(column: pa.Array, usual: float, path: Path, title: str) -> np.ndarray:
    coded = column.fill_null("").dictionary_encode()
    texts = coded.dictionary.to_pylist()
    values = [usual if text.lower() in ("", "nan") else fields.number(text, path, title) for text in texts]
    return np.array(values, np.float32)[coded.indices.to_numpy()]
