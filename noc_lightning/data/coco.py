"""COCO's official files, and records from folders in its layout."""

from collections.abc import Iterable
from pathlib import Path

from noc_lightning.core import FormatError
from noc_lightning.data.formats.coco import CocoPhoto, read_captions, read_instances
from noc_lightning.data.records import Record
from noc_lightning.files.download import download_archives, mirrored
from noc_lightning.files.fields import id_key

_SERVER = "http://images.cocodataset.org"


def download_coco(root: Path, photo_sets: Iterable[str], mirror: str | None, photos: bool = True) -> None:
    """Sets such as `val2017`, with their annotations."""
    urls = {}
    for name in photo_sets:
        urls[f"annotations/captions_{name}.json"] = f"{_SERVER}/annotations/annotations_trainval{name[-4:]}.zip"
        if photos:
            urls[name] = f"{_SERVER}/zips/{name}.zip"
    download_archives(root, {provided: mirrored(url, mirror) for provided, url in urls.items()})


def coco_records(root: Path, name: str) -> list[Record]:
    """The photos of `annotations/captions_<name>.json`, with the labels of `instances_<name>.json` if it exists.

    With instances alone, they are uncaptioned. Photos lie in `<name>/`, `images/<name>/` or `images/`.
    """
    captions, instances = (root / "annotations" / f"{kind}_{name}.json" for kind in ("captions", "instances"))
    boxes = read_instances(instances) if instances.exists() else None
    photos = boxes.photos if boxes and name == "uncaptioned" else read_captions(captions)
    places = root / name, root / "images" / name, root / "images"
    folder = next(filter(Path.is_dir, places), root / name)
    labels = boxes.labels if boxes else {}
    return [photo_record(photo, folder, captions, labels.get(id_key(photo.id))) for photo in photos.values()]


def photo_record(photo: CocoPhoto, folder: Path, source: Path, labels: list[str] | None) -> Record:
    if photo.file_name is None:
        raise FormatError(source, f"photo {photo.id} has no `file_name` under 'images'.")
    captions = [text for text in photo.captions if text]
    return Record(photo.id, str(folder / photo.file_name), captions, labels, photo.domain)
