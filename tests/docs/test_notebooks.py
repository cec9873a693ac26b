import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from tests.helpers import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_a_caption(path, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "notebooks"  # as for a user, later notebooks find the first one's run
    folder.mkdir(exist_ok=True)
    try:
        notebook = NotebookClient(
            nbformat.read(path, 4), timeout=600, resources={"metadata": {"path": folder}}
        ).execute()
    except CellExecutionError as error:
        if error.ename == "DownloadError":
            pytest.skip(error.evalue)
        raise
    pages = [
        output.get("data", {}).get("text/html", "") for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert any("<mark>" in page for page in pages)


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_reader_sees_results_without_running_it(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in cells) and "<mark>" in str(cells)
    assert path.stat().st_size < 200_000
