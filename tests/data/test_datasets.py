import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from jaxfs.data import datasets
from jaxfs.data.datasets import SOURCES, Download, OpenML, load_dataset

ROWS = b"9 2 1\n3 4 2\n5 6 1\n"


@pytest.fixture
def no_local_copy(tmp_path, monkeypatch):
    monkeypatch.delenv("JAXFS_DATA", raising=False)
    monkeypatch.setattr(datasets.platformdirs, "user_cache_path", lambda name: tmp_path / "cache")


@pytest.fixture
def served(tmp_path, monkeypatch, no_local_copy):
    """The file that a local server gives for the data set "toy"."""
    (path := tmp_path / "toy.txt").write_bytes(ROWS)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/toy.txt"
        monkeypatch.setitem(SOURCES, "toy", Download(url, hashlib.sha256(ROWS).hexdigest()))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield path
        server.shutdown()


def test_a_download_is_cached(served):
    X, y = load_dataset("toy")
    assert (X.to_numpy().tolist(), list(y)) == ([[9, 2], [3, 4], [5, 6]], [1, 2, 1])
    served.unlink()
    pd.testing.assert_frame_equal(load_dataset("toy")[0], X)


def test_a_damaged_cache_is_replaced(served, tmp_path):
    load_dataset("toy")
    (tmp_path / "cache/datasets/toy.txt").write_bytes(ROWS[:6])
    assert len(load_dataset("toy")[1]) == 3


def test_a_wrong_checksum_is_refused_and_not_cached(served, tmp_path):
    served.write_bytes(ROWS + b"7 8 2\n")
    with pytest.raises(OSError, match="SHA256"):
        load_dataset("toy")
    assert not list((tmp_path / "cache/datasets").iterdir())


def test_a_failed_download_says_what_to_do(served):
    served.unlink()
    with pytest.raises(OSError, match=r"404.*toy\.txt.*JAXFS_DATA"):
        load_dataset("toy")


@pytest.mark.parametrize("inner", ["", "data"])
def test_a_local_copy_comes_first(served, tmp_path, monkeypatch, inner):
    (folder := tmp_path / "local" / inner).mkdir(parents=True)
    (folder / "toy.txt").write_bytes(ROWS * 2)
    monkeypatch.setenv("JAXFS_DATA", str(tmp_path / "local"))
    assert len(load_dataset("toy")[1]) == 6


@pytest.mark.usefixtures("no_local_copy")
def test_another_variant_on_openml_is_refused(monkeypatch):
    table = pd.DataFrame({"a": [1, 2]}), pd.Series(["x", "y"])
    monkeypatch.setattr(datasets, "fetch_openml", lambda **_: table)
    monkeypatch.setitem(SOURCES, "toy", OpenML(0, 2, 1))
    assert load_dataset("toy")[0] is table[0]
    with pytest.raises(OSError, match=r"\(2, 1\), not \(150, 4\)"):
        load_dataset("iris")


@pytest.mark.parametrize("name", ["zoo", "splice"])
@pytest.mark.filterwarnings("error")
def test_a_column_that_openml_marks_as_an_identifier_is_downloaded_too(name, data_folder, monkeypatch):
    X, y = load_dataset(name)

    def fetch_openml(*, target_column=None, **_):
        return X.iloc[:, 1:], X[target_column] if target_column else y

    monkeypatch.delenv("JAXFS_DATA")
    monkeypatch.setattr(datasets, "fetch_openml", fetch_openml)
    pd.testing.assert_frame_equal(load_dataset(name)[0], X)


@pytest.mark.usefixtures("no_local_copy")
def test_names_that_cannot_be_loaded():
    with pytest.raises(ValueError, match="Did you mean 'iris'"):
        load_dataset("irsi")
    with pytest.raises(FileNotFoundError, match="No public source"):
        load_dataset("colon")


@pytest.mark.parametrize(
    ("name", "shape", "n_classes", "n_nominal", "n_missing"),
    [
        ("anneal", (898, 38), 5, 32, 0),
        ("arrhythmia", (452, 279), 13, 73, 408),
        ("landsat-test", (2000, 36), 6, 0, 0),
        ("landsat-train", (4435, 36), 6, 0, 0),
        ("mfeat-factors", (2000, 216), 10, 0, 0),
        ("soybean", (683, 35), 19, 35, 2337),
        ("splice", (3190, 61), 3, 61, 0),
        ("vowel", (990, 13), 11, 3, 0),
        ("weather.nominal", (14, 4), 2, 4, 0),
        ("zoo", (101, 17), 7, 16, 0),
    ],
)
@pytest.mark.usefixtures("data_folder")
def test_published_figures(monkeypatch, name, shape, n_classes, n_nominal, n_missing):
    monkeypatch.setattr(datasets, "platformdirs", None)  # an absent file must fail, not be downloaded
    X, y = load_dataset(name)
    found = X.shape, y.nunique(), (X.dtypes == "category").sum(), X.isna().to_numpy().sum()
    assert found == (shape, n_classes, n_nominal, n_missing)
