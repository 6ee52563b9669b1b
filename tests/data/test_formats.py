"""LIBSVM, MATLAB and Stata files, and the formats that are refused by name."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy import io as scipy_io
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from jaxfs.data.readers import read_frame, read_labelled

X = np.array([[0, 1.5, 0], [2, 0, 0], [0, 0, 0], [4, 5, -6], [0, 7, 8]])
y = np.array([1, -1, 1, -1, 1])
TABLE = pd.DataFrame(X, columns=["a", "b", "c"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def assert_reads(path, names, classes=y, **options):
    for _ in "plain", "gzipped":
        table = read_labelled(path, **options)
        assert (list(table.X), table.y.tolist()) == (names, list(classes))
        np.testing.assert_array_equal(table.X, X)
        path.write_bytes(gzip.compress(path.read_bytes()))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("extras", [{}, {"comment": "a, note", "query_id": range(5)}])
def test_libsvm_columns_are_named_after_their_indices(path, first, extras):
    dump_svmlight_file(X, y, str(path), zero_based=not first, **extras)
    assert_reads(path, [f"x{first + index}" for index in range(3)])


@pytest.mark.parametrize("text", ["1,2 1:1\n2 2:1\n", "spam 1:1\nham 2:1\n", "1 2:1 1:1\n"])
def test_libsvm_that_cannot_be_read_is_named(path, text):
    path.write_text(text)
    with pytest.raises(ValueError, match="LIBSVM"):
        read_frame(path)


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"X": X, "Y": y[:, None]}, {}),
        ({"fea": sparse.csc_matrix(X), "gnd": y, "k": 3}, {}),
        ({"data": X.T, "labels": y}, {}),
        ({"X": X, "y": y, "other": np.eye(2), "genes": np.array(["g", "h", "i"], object)}, {}),
        ({"train": X, "test": X[:2], "classes": y}, {"sheet": "train"}),
    ],
)
def test_a_matlab_file_gives_its_matrix_and_its_classes(path, variables, options):
    scipy_io.savemat(path, variables, appendmat=False, do_compression=True)
    assert_reads(path, ["x0", "x1", "x2"], **options)


@pytest.mark.parametrize("dtype", [object, str], ids=["cells", "characters"])
def test_matlab_classes_may_be_text(path, dtype):
    classes = np.where(y > 0, "well", "ill")
    scipy_io.savemat(path, {"meas": X, "state": classes.astype(dtype)}, appendmat=False)
    assert_reads(path, ["x0", "x1", "x2"], classes)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"train": X, "test": X}, "several matrices: 'train', 'test'. Pass sheet="),
        ({"study": {"X": X}}, "no numeric matrix, but only 'study'"),
        ({"X": X * 1j}, "MATLAB file of a kind that cannot be read"),
    ],
)
def test_an_unclear_matlab_file_is_refused(path, variables, message):
    scipy_io.savemat(path, variables, appendmat=False)
    with pytest.raises(ValueError, match=message):
        read_frame(path)


@pytest.mark.parametrize(("name", "shape"), [("pcmac", (1943, 3289)), ("prostate", (102, 5966))])
def test_published_matlab_files(data_folder, name, shape):
    if not (path := data_folder / f"{name}.mat").exists():
        pytest.skip(f"there is no {path.name}")
    table = read_labelled(path)
    assert (table.X.shape, table.y.name, table.y.nunique()) == (shape, "Y", 2)


@pytest.mark.parametrize("version", [114, 117, 118, 119])
@pytest.mark.parametrize("byteorder", ["<", ">"])
def test_a_stata_file_gives_its_values_and_their_labels(path, version, byteorder):
    classes = np.where(y > 0, "well", "ill")
    table = TABLE.assign(label=pd.Categorical(classes))
    table.to_stata(path, write_index=False, version=version, byteorder=byteorder)
    assert_reads(path, list(TABLE), classes)


def test_a_stata_label_among_numbers_does_not_make_them_categories(path):
    table = pd.DataFrame(
        {"age": [*range(50, 80), 98, 99], "mood": [1, 2, 3, 4] * 8, "eyes": [1, 2, 3, 9] * 8}
    )
    labels = {
        "age": {79: "79 or older", 98: "lost", 99: "Refused"},
        "mood": {1: "none", 4: "high"},
        "eyes": {1: "blue", 2: "brown", 3: "green"},
    }
    table.to_stata(path, write_index=False, value_labels=labels)
    frame = read_frame(path)
    np.testing.assert_array_equal(frame["age"], [*range(50, 80), 98, np.nan])
    assert frame["mood"].tolist() == [1, 2, 3, 4] * 8
    assert frame["eyes"].tolist() == ["blue", "brown", "green", "9"] * 8
    np.testing.assert_array_equal(read_frame(path, missing=["lost"])["age"].dropna(), range(50, 80))


@pytest.mark.parametrize("kind", ["MATLAB", "Stata"])
def test_a_file_that_is_cut_short_is_named(path, kind):
    scipy_io.savemat(path, {"X": X}, appendmat=False) if kind == "MATLAB" else TABLE.to_stata(
        path, version=118
    )
    path.write_bytes(path.read_bytes()[:-80] if kind == "MATLAB" else path.read_bytes()[:300])
    with pytest.raises(ValueError, match=f"damaged.*{kind}"):
        read_frame(path)


def zipped(member):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(member, "a,b")

    return write


def tarred(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"), io.BytesIO())


def sqlite(file):
    with closing(sqlite3.connect(":memory:")) as database:
        TABLE.to_sql("t", database)
        file.write(database.serialize())


WRITERS = [
    ("Feather", TABLE.to_feather),
    ("NumPy", lambda file: np.save(file, X)),
    ("NumPy", lambda file: np.savez(file, X)),
    ("pickle", pickle.dumps(TABLE)),
    *(
        ("JSON", TABLE.to_json(orient=orient, indent=1).encode())
        for orient in ("columns", "records", "values")
    ),
    ("JSON", TABLE.to_json(orient="records", lines=True).encode()),
    ("HTML", TABLE.to_html().encode()),
    ("SQLite", sqlite),
    ("Matrix Market", lambda file: scipy_io.mmwrite(file, X)),
    ("bzip2", bz2.compress(b"a,b")),
    ("xz", lzma.compress(b"a,b")),
    ("tar", tarred),
    ("zip archive", zipped("t.csv")),
    ("OpenDocument", zipped("content.xml")),
    ("MATLAB 7.3", b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM"),
    ("HDF5", b"\x89HDF\r\n\x1a\n"),
    ("SPSS", b"$FL2@(#) SPSS DATA FILE"),
    ("SAS", b"HEADER RECORD*******LIBRARY"),
    ("R data", gzip.compress(b"RDX3\nX\n")),
    ("PDF", b"%PDF-1.7"),
]


@pytest.mark.parametrize(("name", "content"), WRITERS, ids=[name for name, _ in WRITERS])
@pytest.mark.parametrize("options", [{}, {"encoding": "latin-1"}], ids=["", "encoding"])
def test_other_formats_are_refused_by_name(path, name, content, options):
    with path.open("wb") as file:
        content(file) if callable(content) else file.write(content)
    with pytest.raises(ValueError, match=f"This is .*{name}.* does not read"):
        read_frame(path, **options)


@pytest.mark.parametrize("name", ["[a]", "{a}", "<5", "BZh", "ORC", "PAR1", "X", "CDF", "7z", "%", "[[a]]"])
def test_a_heading_that_begins_like_a_signature_is_still_text(path, name):
    path.write_text(f"{name},at\n1,12:30\n2,13:45\n")
    assert list(read_frame(path)) == [name, "at"]


def test_numbers_that_parquet_holds_as_text_are_numbers(path):
    codes = ["250.0", "250.00", "250.0", "250.00", "250.0"]
    TABLE.astype(str).assign(label=codes).to_parquet(path)
    assert read_frame(path, nominal=["a"])["a"].tolist() == ["0.0", "2.0", "0.0", "4.0", "0.0"]
    assert_reads(path, list(TABLE), codes)


def test_parquet_text_keeps_its_codes_and_names_a_stray_word(path):
    ages = [*map(str, range(20, 50)), "refused"]
    pd.DataFrame({"age": ages, "zip": [f"0{2100 + n % 3}" for n in range(31)]}).to_parquet(path)
    with pytest.raises(ValueError, match=r"'refused'.*missing="):
        read_frame(path)
    frame = read_frame(path, missing=["refused"])
    assert (frame["age"].sum(), frame["zip"][0]) == (sum(range(20, 50)), "02100")
