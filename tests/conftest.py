import atexit
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import jaxfs

# These are set before JAX is imported, and as variables so that child processes and notebooks have them too.
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ["JAX_NUMPY_DTYPE_PROMOTION"] = "strict"
# Tests and their child processes often compile the same code. They share it, but only within one run.
if "PYTEST_XDIST_WORKER" not in os.environ:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = compiled_code = tempfile.mkdtemp()
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    atexit.register(shutil.rmtree, compiled_code, ignore_errors=True)

settings.register_profile("jaxfs", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("jaxfs")


def pytest_itemcollected(item):
    """An accelerator's back end compiles for each shape, so a test's cases on one are slow."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if parameters.get("backend") in ("xla", "hopper"):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def enable_x64():
    """JAX's context manager, which older versions keep among the experimental names."""
    import jax.experimental

    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64


@pytest.fixture(scope="session")
def data_folder():
    """The folder of public data sets that JAXFS_DATA names."""
    if not os.environ.get("JAXFS_DATA"):
        pytest.skip("JAXFS_DATA is not set")
    folder = Path(os.environ["JAXFS_DATA"]).resolve()
    return folder / "data" if (folder / "data").is_dir() else folder


@pytest.fixture(scope="session")
def beside_data(data_folder):
    """Finds a folder that lies beside the data sets, such as `reference` or `inputs`."""

    def find(name):
        if not (data_folder.parent / name).is_dir():
            pytest.skip(f"there is no {name} folder beside the data sets")
        return data_folder.parent / name

    return find


@pytest.fixture
def run_examples(tmp_path, monkeypatch, request):
    """Runs a page's examples, which may take for granted `jaxfs`, a table `X, y`, and the same as cells.csv."""

    def run(examples):
        if "load_dataset" in (code := "\n".join(examples)):
            request.getfixturevalue("data_folder")
        rng = np.random.default_rng(0)
        X = pd.DataFrame(
            rng.normal(size=(90, 10)), columns=["age", *(f"marker {index}" for index in range(9))]
        )
        y = pd.Series(np.where(X["age"] + X["marker 0"] > 0, "ill", "well"), name="diagnosis")
        X.join(y).to_csv(tmp_path / "cells.csv", index=False)
        monkeypatch.chdir(tmp_path)
        exec(code, {"__name__": "example", "jaxfs": jaxfs, "X": X, "y": y})

    return run
