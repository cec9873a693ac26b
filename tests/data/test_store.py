import errno
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from noc_lightning import DemoDataModule, DemoDetector, InputError, TimmEncoder
from noc_lightning.data.store import KEY, Table, digest
from tests.helpers import ROOT, read, write


@pytest.fixture
def root(demo, tmp_path):
    return shutil.copytree(demo, tmp_path / "data")


@pytest.fixture
def detected(monkeypatch):
    """Every photo that the detector has been shown."""
    photos, detect = [], DemoDetector.detect
    monkeypatch.setattr(DemoDetector, "detect", lambda self, own: photos.extend(own) or detect(self, own))
    return photos


def val_features(root, **settings):
    data = DemoDataModule(root, store=root.parent / "store", extract_batch_size=4, **settings)
    return [features for _, features in data.photos("val")]


def keys(*names):
    return np.array([digest(name.encode()) for name in names], KEY)


def test_work_is_done_once_and_equals_the_live_pipeline(root, detected):
    stored, again = val_features(root), val_features(root)
    assert len(detected) == len(stored) == 18
    for first, second, live in zip(stored, again, val_features(root, use_store=False), strict=True):
        assert np.array_equal(first.regions, second.regions)
        assert np.allclose(first.regions, live.regions, atol=1e-2)
        assert first.detections.names == live.detections.names


def test_a_changed_photo_is_done_again_even_with_its_old_size_and_time(root, detected):
    first, other = (record.path for record in list(DemoDataModule(root).records("val"))[:2])
    Image.open(first).copy().save(first, "BMP")
    before, status = val_features(root), os.stat(first)
    Image.open(other).save(first, "BMP")
    os.utime(first, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = val_features(root)
    assert len(detected) == 19
    assert after[0].detections.names == before[1].detections.names != before[0].detections.names


def test_a_moved_folder_keeps_its_features(root, detected):
    val_features(root)
    val_features(root.rename(root.with_name("moved")))
    assert len(detected) == 18


@pytest.mark.parametrize(
    "change", [{"encoder": TimmEncoder("test_resnet", False, 64)}, {"regions": "roi"}, {"max_detections": 1}]
)
def test_other_settings_get_other_features(root, change):
    usual, changed = (np.concatenate([f.regions for f in val_features(root, **own)]) for own in ({}, change))
    assert not np.array_equal(usual, changed)


def test_a_changed_detections_file_is_noticed(root):
    val_features(root, detections="detections.json")
    write(root / "detections.json", [{**row, "category_id": 1} for row in read(root / "detections.json")])
    assert {name for own in val_features(root, detections="detections.json") for name in own.detections.names} == {
        "dog"
    }


def test_extraction_carries_on_after_kill_9(root, detected):
    program = f"""
import os
from noc_lightning import DemoDataModule, DemoDetector
calls, detect = [], DemoDetector.detect
DemoDetector.detect = lambda self, own: os.kill(os.getpid(), 9) if len(calls) == 2 else calls.append(0) or detect(self, own)
DemoDataModule({str(root)!r}, store={str(root.parent / "store")!r}, extract_batch_size=4).photos("val")
"""  # noqa: E501
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == -signal.SIGKILL
    assert len(val_features(root)) == 18
    assert len(detected) == 10


@pytest.mark.parametrize("suffix", [".data", ".index"])
def test_half_written_entries_are_never_read(tmp_path, suffix):
    table = Table(tmp_path, "kind", {})
    table.write(keys("a", "b").tolist(), [{"x": np.arange(3)}, {"x": np.arange(5)}])
    (path,) = table.folder.glob(f"*{suffix}")
    os.truncate(path, path.stat().st_size - 1)
    table = Table(tmp_path, "kind", {})
    whole, cut = table.locate(keys("a", "b"))
    assert table.read(whole)["x"].tolist() == [0, 1, 2]
    assert cut["size"] == 0


def test_two_writers_share_a_store(tmp_path):
    tables = [Table(tmp_path, "kind", {}) for _ in range(2)]
    for number, name in enumerate("abcd"):
        tables[number % 2].write(keys(name).tolist(), [{"x": np.array([number])}])
    assert [tables[0].read(place)["x"].item() for place in tables[0].locate(keys(*"dcba"))] == [3, 2, 1, 0]


def test_a_full_disk_is_one_message_and_keeps_what_is_done(root, detected, monkeypatch):
    def sync(file):
        if len(detected) > 8:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"No space left.*finished work is kept"):
        patch.setattr(os, "fsync", sync)
        val_features(root)
    detected.clear()
    assert len(val_features(root)) == 18
    assert len(detected) == 10


def test_format_1_opens(tmp_path):
    """The bytes are spelled out, so that a change of the layout cannot pass unnoticed."""
    header = b'{"x":{"dtype":"F16","shape":[2],"data_offsets":[0,4]}}  '
    entry = len(header).to_bytes(8, "little") + header + np.float16([1, 2]).tobytes()
    key, folder = b"ca978112ca1bbdcafac231b39a23dc4d", tmp_path / "v1" / "regions-44136fa355b3678a"
    write(folder / "w.data", b"pad" + entry)
    write(folder / "w.index", key + (3).to_bytes(8, "little") + len(entry).to_bytes(8, "little"))
    table = Table(tmp_path, "regions", {})
    assert table.read(table.locate(keys("a"))[0])["x"].tolist() == [1, 2]


def test_loader_workers_read_the_same_batches(demo):
    alone, helped = (list(DemoDataModule(demo, num_workers=workers).eval_loader("val")) for workers in (0, 1))
    assert all(torch.equal(first.regions, second.regions) for first, second in zip(alone, helped, strict=True))
