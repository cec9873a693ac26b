import random
import zipfile

import pytest

from noc_lightning.core.errors import DownloadError, FormatError
from noc_lightning.files.download import download_files, download_photos, unpack
from tests.helpers import write

CONTENT = random.Random(0).randbytes(50_000)


def test_a_download_says_its_size_first_and_happens_once(server, tmp_path, capsys):
    write(server.folder / "a.bin", CONTENT)
    for _ in range(2):
        download_files({tmp_path / "a.bin": f"{server.url}/a.bin"})
    assert (tmp_path / "a.bin").read_bytes() == CONTENT
    assert capsys.readouterr().err.startswith("Downloading a.bin (50.0kB)")
    assert [method for method, _, _ in server.requests] == ["HEAD", "GET"]


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_an_interrupted_download_carries_on(server, tmp_path, honours_ranges):
    write(server.folder / "a.bin", CONTENT)
    job, server.cut_after = {tmp_path / "a.bin": f"{server.url}/a.bin"}, 10_000
    with pytest.raises(DownloadError, match="Run again"):
        download_files(job)
    assert not (tmp_path / "a.bin").exists()
    server.cut_after, server.honours_ranges = None, honours_ranges
    download_files(job)
    assert server.requests[-1][2] == "bytes=30000-"
    assert (tmp_path / "a.bin").read_bytes() == CONTENT


def test_photos_that_are_gone_are_counted(server, tmp_path):
    write(server.folder / "a.jpg", b"photo")
    with pytest.warns(UserWarning, match="1 of 2 photos"):
        download_photos({tmp_path / "out" / name: f"{server.url}/{name}" for name in ("a.jpg", "b.jpg")}, 100)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.jpg"]


@pytest.mark.parametrize("outside", ["../../escaped.txt", "{tmp}/escaped.txt"])
def test_an_archive_never_unpacks_outside_its_folder(tmp_path, outside):
    (root := tmp_path / "root").mkdir()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("fine.txt", "x")
        archive.writestr(outside.format(tmp=tmp_path), "x")
    with pytest.raises(FormatError, match="would land outside"):
        unpack(tmp_path / "a.zip", root)
    assert not list(tmp_path.rglob("*.txt"))
