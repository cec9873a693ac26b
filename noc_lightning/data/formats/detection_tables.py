"""A table of files and the names of what they show, perhaps with scores and boxes, as Roboflow's CSV has them."""

from collections import defaultdict
from pathlib import Path

from noc_lightning.data.formats.detection_rows import DetectionRows, as_given
from noc_lightning.files import fields
from noc_lightning.files.rows import read_rows
from noc_lightning.photos.detections import WHOLE_PHOTO

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_COLUMNS = {
    "file": fields.FILE_TITLES,
    "names": ("names", "name", "objects", "object", "labels", "label", "tags", "classes", "class"),
    "score": ("score", "confidence", "conf"),
} | {corner: (corner,) for corner in _CORNERS}


def read_detection_table(path: Path) -> DetectionRows:
    """A name without a box covers the whole photo. One that stands twice there keeps its higher score."""
    table = read_rows(path, _COLUMNS, ["file", "names"])
    by_photo: dict[str, dict[tuple[str, tuple[float, ...]], float]] = defaultdict(dict)
    for line, row in table.rows:
        scores = by_photo[fields.file(row["file"], path, line)]
        score = 1.0 if row["score"] == "" else fields.number(row["score"], path, "a score", line)
        stated = [fields.number(row[corner], path, corner, line) for corner in _CORNERS if row[corner] != ""]
        for name in fields.names(row["names"], path, line):
            key = name, tuple(stated) if len(stated) == len(_CORNERS) else WHOLE_PHOTO
            scores[key] = max(score, scores.get(key, score))
    found = {}
    for photo, scores in by_photo.items():
        in_pixels = any(max(box) > 1.5 for _, box in scores)
        far = (0, 0, 1e6, 1e6) if in_pixels else WHOLE_PHOTO  # it is clipped to the photo later
        boxes = [(name, score, far if box == WHOLE_PHOTO else box) for (name, box), score in scores.items()]
        found[photo] = as_given(boxes, in_pixels)
    return DetectionRows(by_id=found) if fields.is_id_title(table.titles.get("file", "")) else DetectionRows(found)
