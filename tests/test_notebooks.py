"""The notebooks run, and show what their text says."""

import subprocess
import sys
from importlib import metadata, util
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parents[1] / "notebooks"
CLAIMS = {
    "1-quick-start": "assessment.score > 0.9 and selector.support_.sum() < 30",
    "2-first-paper": "rows['all features'][2] == 211 and rows['CHC'][0] < rows['GENESIS'][0] < 85",
    "3-filters-wrappers-hybrids": "(comparison['score'] > 0.8).all()",
    "4-pure-jax": "states.standing.mask[:, :5].all() and 5 <= state.standing.mask.sum() < 8",
    "5-your-own-model": "set(CAUSES) <= set(selector.result_.selected) and own.outcome in ('better', 'no worse') "
    "and smaller.support_.sum() < selector.support_.sum() < 12",
    "6-genes": "len(true := set(found.index) & planted) >= 20 and len(true) >= 0.8 * len(found)",
}


@pytest.fixture(params=sorted(path.stem for path in FOLDER.glob("*.ipynb")))
def name(request):
    return request.param


@pytest.fixture
def notebook(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_a_notebook_runs_and_shows_its_plots(name, notebook, tmp_path, monkeypatch, request):
    cells = code_cells(notebook)
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    if any("load_dataset" in cell.source for cell in cells):
        monkeypatch.setenv("JAXFS_DATA", str(request.getfixturevalue("data_folder")))
    notebook.cells.append(nbformat.v4.new_code_cell(f"assert {CLAIMS[name]}"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    cells = code_cells(notebook)
    assert any(output.get("text", "").startswith("JAX ") for output in cells[1].outputs)
    assert all("image/png" in cell.outputs[-1].data for cell in cells if "jaxfs.plot_" in cell.source)


def test_the_install_cell_pins_the_jax_that_is_there(notebook, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    commands, code = [], code_cells(notebook)[0].source
    monkeypatch.setattr(subprocess, "run", lambda command, check: commands.append(command))
    exec(code.replace('SOURCE = ""', 'SOURCE = "my copy.whl"'), {})
    pins = [f"{each}=={metadata.version(each)}" for each in ("jax", "jaxlib")]
    assert [command[-3:] for command in commands] == [["my copy.whl", *pins]]
    with monkeypatch.context() as patch:
        patch.setattr(util, "find_spec", lambda name: None)
        with pytest.raises(ModuleNotFoundError, match="Set SOURCE"):
            exec(code, {})


# Stands in for a machine without jaxfs, and for pip, which here puts a package on the path.
BEFORE_THE_CELL = """
import os, pathlib, subprocess, sys
sys.path += [os.getcwd(), os.path.abspath("site")]
def install(command, check):
    print(command[-1])
    pathlib.Path("site/jaxfs").mkdir(parents=True)
    pathlib.Path("site/jaxfs/__init__.py").write_text("__version__ = 'installed'")
subprocess.run = install
import jaxfs
"""


@pytest.mark.parametrize("source", ["", "jaxfs"])
def test_the_install_cell_installs_a_clone_named_jaxfs(notebook, source, tmp_path):
    (clone := tmp_path / "jaxfs").mkdir()
    (clone / "pyproject.toml").touch()
    cell = code_cells(notebook)[0].source.replace('SOURCE = ""', f"SOURCE = {source!r}")
    program = f"{BEFORE_THE_CELL}\n{cell}\nimport jaxfs\nprint(jaxfs.__version__)"
    command = [sys.executable, "-I", "-S", "-c", program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == [str(clone.resolve()), "installed"], done.stderr
