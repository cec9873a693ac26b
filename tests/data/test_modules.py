import shutil
import zipfile
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import noc_lightning as noc
from noc_lightning.core.messages import InputWarning
from noc_lightning.data.loading import BatchPlan
from noc_lightning.text.vocabulary import split_words
from tests.helpers import read, write

HELD_OUT = ["zebra", "bus", "pizza"]


def seeing():
    return {"encoder": noc.TimmEncoder("test_resnet", False, 96), "detector": noc.DemoDetector()}


def ids(data, split):
    return [record.id for record in data.records(split)]


def test_no_held_out_word_reaches_the_captions_or_the_vocabulary(shared, capsys):
    data = noc.HeldOutCOCODataModule(shared / "coco-sample", detections="detections.json", **seeing())
    module = noc.CRNModule(shared / "word-vectors/caption-words.300d.txt", min_word_count=1, hidden_size=8)
    module.start(data)
    assert "Dropped 24 of 2,827" in capsys.readouterr().err
    stems = "bottle bus buse busse couch couche sofa microwave pizza racket racquet suitcase luggage zebra".split()
    words = {word for text in data.records("train").captions() for word in split_words(text.replace("-", " "))}
    assert {*stems, *(f"{stem}s" for stem in stems)}.isdisjoint({*words, *module.vocabulary.words})
    assert [len(data.records(split)) for split in ("val", "test", "uncaptioned")] == [250, 700, 1000]


def test_any_objects_can_be_held_out(demo):
    captions = " ".join(noc.DemoDataModule(demo, held_out=["Dog"]).records("train").captions())
    assert "dog" not in captions
    assert "zebra" in captions


def test_an_object_that_the_detector_lacks_is_refused(demo):
    with pytest.raises(noc.InputError, match="does not know okapi"):
        noc.DemoDataModule(demo, held_out=["okapi"]).setup("fit")


@pytest.mark.parametrize("form", ["json", "list"])
def test_both_published_split_files(benchmarks, tmp_path, form):
    val2014 = [image["id"] for image in read(benchmarks / "coco/annotations/captions_val2014.json")["images"]]
    test, val = val2014[:10], val2014[10:]
    if form == "json":
        parts = {"train": range(1, 51), "val_train": val, "test_train": test, "val": val[:1], "test": test[:1]}
        path = write(tmp_path / "split.json", {name: dict.fromkeys(own, 1) for name, own in parts.items()})
    else:
        path = write(tmp_path / "coco2014_cocoid.val_test.txt", "\r\n".join(map(str, test)))
    data = noc.HeldOutCOCODataModule(benchmarks / "coco", HELD_OUT, split_file=path)
    assert (ids(data, "val"), ids(data, "test")) == (val, test)
    assert len(data.records("train")) == (47 if form == "json" else 105)
    assert not any(record.captions for record in data.records("uncaptioned"))


def test_val2017_is_cut_into_three(benchmarks):
    data = noc.HeldOutCOCODataModule(benchmarks / "coco", [], "val2017")
    train, val, test = (ids(data, split) for split in ("train", "val", "test"))
    assert len({*train, *val, *test}) == len(train + val + test) == 153
    assert len(train) > len(test) > len(val) > 0


def test_karpathy_trains_on_restval_and_on_conceptual_captions(benchmarks):
    data = noc.KarpathyDataModule(benchmarks / "coco", extra_captions=[str(benchmarks / "cc")])
    records = list(data.records("train"))
    assert [record.id for record in records[:108]] == list(range(1, 109))
    assert [(len(record.captions), record.load().size) for record in records[108:]] == [(1, (192, 128))] * 6


def test_nocaps_batches_are_half_captioned_and_val_has_domains_and_labels(benchmarks):
    folders = (benchmarks / name for name in ("nocaps", "coco", "open-images"))
    data = noc.NocapsDataModule(*folders, batch_size=3, uncaptioned_batch_size=3, **seeing())
    data.setup("fit")
    batch = next(iter(data.train_dataloader()))
    assert [bool(references) for references in batch.references] == [True] * 3 + [False] * 3
    assert [set(labels) for labels in batch.labels] == [set(found.names) for found in batch.detections]
    first = data.records("val")[0]
    assert (first.id, first.domain, first.labels) == (0, "in-domain", ["zebra"])
    assert data.ancestors["zebra"] == ["animal"]


def test_cocos_detections_never_reach_a_nocaps_photo_of_the_same_id(benchmarks, tmp_path):
    rows = [{"image_id": number, "category_id": 5, "bbox": [0, 0, 9, 9]} for number in range(200)]
    folders = (benchmarks / name for name in ("nocaps", "coco", "open-images"))
    data = noc.NocapsDataModule(*folders, coco_detections=write(tmp_path / "coco.json", rows), **seeing())
    assert [set(data.photos(split)[0][1].detections.names) for split in ("train", "val")] == [{"airplane"}, {"zebra"}]


def test_the_real_samples(shared):
    folders = (shared / f"{name}-sample" for name in ("nocaps", "coco", "open-images"))
    data = noc.NocapsDataModule(*folders, uncaptioned_batch_size=1)
    with pytest.warns(InputWarning, match="only COCO's 80"):
        data.setup("fit")
    assert Counter(r.domain for r in data.records("val")) == {"in-domain": 30, "near-domain": 151, "out-domain": 19}
    assert [bool(record.labels) for record in data.records("uncaptioned")] == [True] * 100


@pytest.fixture
def spoiled(demo, tmp_path):
    """A copy of the data, and a function that cuts some photos short."""
    root = shutil.copytree(demo, tmp_path / "data")

    def spoil(*numbers, **settings):
        for path in (root / "images" / f"{number:06d}.png" for number in numbers):
            path.write_bytes(path.read_bytes()[:200])
        return noc.DemoDataModule(root, **settings)

    return spoil


@pytest.mark.parametrize("use_store", [True, False])
def test_training_skips_and_counts_unreadable_photos_up_to_a_share(spoiled, use_store):
    with pytest.warns(InputWarning, match=r"Skipped 2 of 105 train photos.*000020.png"):
        assert len(spoiled(20, 21, use_store=use_store).photos("train", training=True)) == 103
    with pytest.raises(noc.InputError, match="More than 5%"):
        spoiled(*range(22, 26), use_store=use_store).photos("train", training=True)


def test_evaluation_skips_no_photo(spoiled):
    with pytest.raises(noc.InputError, match=r"000110.png.*No val photo is skipped"):
        spoiled(110).val_dataloader()


def test_odd_annotations_are_handled_and_counted(spoiled, capsys):
    data = spoiled(detections="detections.json", batch_size=200)
    path = data.root / "annotations/captions_train.json"
    content = read(path)
    rows = [row for row in content["annotations"] if row["image_id"] != 20]
    write(path, content | {"annotations": rows + [{"image_id": 21, "caption": "a dog " * 150}] * 2})
    boxes = [row for row in read(data.root / "detections.json") if row["image_id"] not in (21, 22)]
    outside = [{"image_id": 22, "category_id": 1, "bbox": [left, 5, 50, 50], "score": 1} for left in (-10, 900)]
    write(data.root / "detections.json", boxes + outside)
    module = noc.CRNModule("vectors.txt", hidden_size=8, embedding_size=8)
    data.setup("fit")
    module.prepare(data)
    (batch,) = data.train_dataloader()
    assert all(term.isfinite() for term in module.losses(batch).values())
    assert batch.detections[batch.ids.index(22)].boxes[:, 0].tolist() == [0]
    said = capsys.readouterr().err
    assert "Left out 1 training" in said
    assert "2 training captions are longer" in said
    assert "1 of 104 train photos have no detection" in said


@given(st.integers(1, 30), st.integers(1, 7), st.integers(1, 3), st.integers(0, 3))
def test_an_epoch_takes_every_photo_and_gives_each_rank_as_many_batches(size, take, ranks, epoch):
    plans = [BatchPlan([size, 5], [take, 2], 0, rank, ranks) for rank in range(ranks)]
    for plan in plans:
        plan.set_epoch(epoch)
    requests = [request for plan in plans for request in plan]
    assert len(requests) == ranks * len(plans[0])
    assert {position for request in requests for position in request.positions[0]} == set(range(size))
    assert {len(request.positions[1]) for request in requests} == {2}


def serve_coco(server, benchmarks, name):
    archives = {f"annotations/annotations_trainval{name[-4:]}.zip": "annotations", f"zips/{name}.zip": name}
    for archive, folder in archives.items():
        with zipfile.ZipFile(write(server.folder / archive, b""), "w") as members:
            for path in (benchmarks / "coco" / folder).iterdir():
                members.write(path, f"{folder}/{path.name}")


def test_coco_is_downloaded_once(server, benchmarks, tmp_path, capsys):
    serve_coco(server, benchmarks, "val2017")
    data = noc.HeldOutCOCODataModule(tmp_path / "coco", HELD_OUT, "val2017", download=True, mirror=server.url)
    data.prepare_data()
    assert "val2017.zip (" in capsys.readouterr().err
    assert data.records("test")[0].load().size == (192, 128)
    server.requests.clear()
    data.prepare_data()
    assert not server.requests


def test_nocaps_and_some_of_open_images_are_downloaded(server, benchmarks, tmp_path):
    serve_coco(server, benchmarks, "train2017")
    for path in (benchmarks / "open-images").iterdir():
        if path.is_dir():
            shutil.copytree(path, server.folder / path.name)
        else:
            subset = path.name.split("-")[0] if path.name.startswith(("train", "validation")) else ""
            write(server.folder / "openimages/2018_04" / subset / path.name, path.read_bytes())
    shutil.copytree(benchmarks / "nocaps", server.folder / "nocaps")
    shutil.copy(benchmarks / "nocaps/nocaps_val_4500_captions.json", server.folder)
    folders = (tmp_path / name for name in ("nocaps", "coco", "open-images"))
    data = noc.NocapsDataModule(*folders, max_photos=5, uncaptioned_batch_size=2, download=True, mirror=server.url)
    data.prepare_data()
    assert len(list((tmp_path / "open-images/train").glob("*.jpg"))) == 5
    loaded = {split: len([r.load() for r in data.records(split)]) for split in ("train", "uncaptioned", "val")}
    assert loaded == {"train": 108, "uncaptioned": 5, "val": 18}
