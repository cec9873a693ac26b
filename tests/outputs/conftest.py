import pytest

from tests.outputs.library import add_photo, install_scribe


@pytest.fixture
def scribe(tmp_path, monkeypatch):
    """In a folder with photos/1.png, 2.png and 3.png."""
    monkeypatch.chdir(tmp_path)
    for number in (1, 2, 3):
        add_photo(f"photos/{number}.png", number)
    return install_scribe(monkeypatch)
