"""The demo's photos, written again in each benchmark's layout."""

import base64
import json
import shutil
import tarfile

import numpy as np
from PIL import Image

from noc_lightning.data.demo.drawing import SIZE
from noc_lightning.data.demo.world import KINDS, THINGS
from tests.helpers import read, write

DOMAINS = ("in-domain", "near-domain", "out-domain")


def write_all(demo, root):
    parts = {split: _photos(demo, split) for split in ("train", "val", "test", "uncaptioned")}
    for year, val in (("2014", ["val", "test"]), ("2017", ["train", "val", "test"])):
        _coco(root / "coco", f"train{year}", parts["train"])
        _coco(root / "coco", f"val{year}", [photo for split in val for photo in parts[split]])
    _karpathy(root / "coco", parts)
    _open_images(
        root / "open-images", {"train": parts["uncaptioned"], "validation": parts["val"], "test": parts["test"]}
    )
    _nocaps(root / "nocaps", parts)
    _conceptual_captions(root / "cc", parts["train"][20:26])
    _own_folder(root / "own", parts)
    oscar_files(
        root / "vinvl",
        [photo["id"] for part in parts.values() for photo in part] + [_mid(p) for part in parts.values() for p in part],
    )


def _photos(demo, split):
    boxes = read(demo / f"annotations/instances_{split}.json")
    captions = [] if split == "uncaptioned" else read(demo / f"annotations/captions_{split}.json")["annotations"]
    return [
        {
            "id": image["id"],
            "source": demo / "images" / image["file_name"],
            "captions": [row["caption"] for row in captions if row["image_id"] == image["id"]],
            "boxes": [row for row in boxes["annotations"] if row["image_id"] == image["id"]],
        }
        for image in boxes["images"]
    ]


def _save(photo, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.open(photo["source"]).save(path, quality=100, subsampling=0)


def _mid(photo):
    return f"{photo['id']:07d}e56789012"[-16:]  # reads as a number, as some real ids do


def _captions_file(images, photos):
    rows = [
        {"image_id": image["id"], "caption": text}
        for image, photo in zip(images, photos, strict=True)
        for text in photo["captions"]
    ]
    return {"images": images, "annotations": rows}


def _coco(root, name, photos):
    prefix = f"COCO_{name}_" if name.endswith("2014") else ""
    images = [{"id": photo["id"], "file_name": f"{prefix}{photo['id']:012d}.jpg"} for photo in photos]
    for image, photo in zip(images, photos, strict=True):
        _save(photo, root / name / image["file_name"])
    write(root / f"annotations/captions_{name}.json", _captions_file(images, photos))
    categories = [{"id": number, "name": thing.name} for number, thing in enumerate(THINGS, 1)]
    boxes = [box for photo in photos for box in photo["boxes"]]
    write(
        root / f"annotations/instances_{name}.json", {"images": images, "annotations": boxes, "categories": categories}
    )


def _karpathy(root, parts):
    rows = []
    for split in ("train", "val", "test"):
        folder = "train2014" if split == "train" else "val2014"
        for number, photo in enumerate(parts[split]):
            rows.append(
                {
                    "filepath": folder,
                    "filename": f"COCO_{folder}_{photo['id']:012d}.jpg",
                    "imgid": number,
                    "cocoid": photo["id"],
                    "split": "restval" if split == "train" and number % 2 else split,
                    "sentences": [{"raw": text} for text in photo["captions"]],
                }
            )
    write(root / "dataset_coco.json", {"images": rows})


def _open_images(root, subsets):
    classes = [f"/m/t{number},{thing.name.title()}" for number, thing in enumerate(THINGS, 1)]
    write(
        root / "class-descriptions-boxable.csv", "\n".join([*classes, *(f"/m/{kind},{kind.title()}" for kind in KINDS)])
    )
    kinds = [
        {
            "LabelName": f"/m/{kind}",
            "Subcategory": [{"LabelName": f"/m/t{n}"} for n, t in enumerate(THINGS, 1) if t.kind == kind],
        }
        for kind in KINDS
    ]
    write(root / "bbox_labels_600_hierarchy.json", {"LabelName": "/m/0bl9f", "Subcategory": kinds})
    for subset, photos in subsets.items():
        rows = ["ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded"]
        for photo in photos:
            _save(photo, root / subset / f"{_mid(photo)}.jpg")
            for box in photo["boxes"]:
                left, top, width, height = np.array(box["bbox"]) / (SIZE * 2)
                rows.append(
                    f"{_mid(photo)},xclick,/m/t{box['category_id']},1,{left},{left + width},{top},{top + height},-1"
                )
        write(root / f"{subset}-annotations-bbox.csv", "\n".join(rows))
        name = "train-images-boxable" if subset == "train" else f"{subset}-images"
        write(
            root / f"{name}-with-rotation.csv",
            "ImageID,Rotation\n" + "".join(f"{_mid(photo)},0.0\n" for photo in photos),
        )


def _nocaps(root, parts):
    for split, first in (("val", 0), ("test", 4500)):
        images = [
            {
                "id": first + number,
                "file_name": f"{_mid(photo)}.jpg",
                "open_images_id": _mid(photo),
                "coco_url": f"https://example.invalid/nocaps/{split}/{_mid(photo)}.jpg",
            }
            for number, photo in enumerate(parts[split])
        ]
        for image, photo in zip(images, parts[split], strict=True):
            _save(photo, root / split / image["file_name"])
        if split == "val":
            with_domains = [{**image, "domain": DOMAINS[number % 3]} for number, image in enumerate(images)]
            write(root / "nocaps_val_4500_captions.json", _captions_file(with_domains, parts[split]))
        else:
            write(root / "nocaps_test_image_info.json", {"images": images})


def _conceptual_captions(root, photos):
    for number, photo in enumerate(photos):
        folder = root / ("00000" if number % 2 else "packed")
        _save(photo, folder / f"{number:09d}.jpg")
        write(folder / f"{number:09d}.txt", photo["captions"][0])
    with tarfile.open(root / "00001.tar", "w") as shard:
        for path in sorted((root / "packed").iterdir()):
            shard.add(path, path.name)
    shutil.rmtree(root / "packed")


def _own_folder(root, parts):
    rows = ["file,caption,split"]
    for split, photos in parts.items():
        for photo in photos:
            write(root / "my photos" / f"café {photo['id']}.png", photo["source"].read_bytes())
            rows += [f"café {photo['id']}.png,{text},{split}" for text in photo["captions"]]
    write(root / "captions.csv", "\n".join(rows))


def region_values(key, width=8):
    """Two regions whose features tell the key, with Oscar's six box values."""
    features = np.full((2, width), sum(map(ord, str(key))) % 97 / 97, np.float32)
    return np.hstack([features, np.float32([[0, 0, 0.5, 0.5, 0.5, 0.5], [0.5, 0.5, 1, 1, 0.5, 0.5]])])


def encoded(values):
    return base64.b64encode(np.float32(values).tobytes()).decode()


def oscar_files(root, keys, width=8):
    """Labels come in the opposite order, and have one box where the features have two."""
    rows = [f"{key}\t{json.dumps({'num_boxes': 2, 'features': encoded(region_values(key, width))})}\n" for key in keys]
    write(root / "features.tsv", "".join(rows))
    write(root / "features.lineidx", "\n".join(map(str, np.cumsum([0, *map(len, rows[:-1])]))))
    labels = [
        [{"class": THINGS[row % len(THINGS)].name.title(), "rect": [96, 64, 192, 128], "conf": 0.9}]
        for row in range(len(keys))
    ]
    write(
        root / "labels.tsv",
        "".join(f"{key}\t{json.dumps(own)}\n" for key, own in reversed(list(zip(keys, labels, strict=True)))),
    )
    return write(root / "all.yaml", "feature: features.tsv\nlabel: labels.tsv\n")
