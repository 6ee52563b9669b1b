"""Sparse files give sparse columns, with the values that a dense reading would give."""

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

from jaxfs.data import limits
from jaxfs.data.readers import ReadOptions, read_labelled
from jaxfs.data.readers.copying import copy_columns
from jaxfs.data.sparse_columns import are_sparse

X, y = np.random.default_rng(0).poisson(0.3, (30, 8)).astype(float), np.arange(30) % 3
NAMES = [f"x{index}" for index in range(8)]


def write_arff(path, table=X, kind="numeric"):
    header = "".join(f"@attribute {name} {kind}\n" for name in NAMES) + "@attribute label {0,1,2}\n@data\n"
    rows = (",".join(f"{i} {cell:g}" for i, cell in enumerate(row) if cell) for row in np.c_[table, y])
    path.write_text("@relation words\n" + header + "".join(f"{{{row}}}\n" for row in rows))


@pytest.fixture(params=["LIBSVM", "ARFF", "MATLAB"])
def path(request, tmp_path):
    path = tmp_path / "table"
    if request.param == "LIBSVM":
        dump_svmlight_file(X, y, str(path))
    elif request.param == "ARFF":
        write_arff(path)
    else:
        io.savemat(path, {"X": sparse.csc_array(X), "y": y}, appendmat=False)
    return path


def test_the_columns_are_sparse_and_leave_out_zeros(path):
    table = read_labelled(path)
    assert table.X.dtypes.to_dict() == dict.fromkeys(NAMES, pd.SparseDtype(float, 0))
    np.testing.assert_array_equal(table.X, X)
    assert table.y.astype(int).tolist() == y.tolist()


def test_options_apply_to_sparse_columns(path):
    table = read_labelled(path, "x4", missing=["2"], nominal=["x1"], roles={"weights": "x2"})
    expected = pd.DataFrame(X, columns=NAMES).replace(2, np.nan).dropna(subset="x4", ignore_index=True)
    assert len(expected) < len(X)
    assert table.y.tolist() == expected.pop("x4").tolist()
    pd.testing.assert_series_equal(table.roles["weights"], expected.pop("x2"))
    np.testing.assert_array_equal(table.X[expected.columns].astype(float), expected)
    assert table.X.columns[are_sparse(table.X)].tolist() == ["x0", "x3", "x5", "x6", "x7"]
    assert f"with {table.X.isna().to_numpy().sum()} missing" in table.summary


def test_zeros_that_are_missing_make_the_columns_dense(path):
    np.testing.assert_array_equal(read_labelled(path, missing=["0"]).X, np.where(X, X, np.nan)[y > 0])


def test_the_flags_of_a_large_arff_file_are_sparse_numbers(tmp_path, monkeypatch):
    write_arff(path := tmp_path / "table", X > 0, "{0,1}")
    assert (read_labelled(path).X.dtypes == "category").all()
    monkeypatch.setattr(limits, "DENSE_CELLS", 1)
    monkeypatch.setattr(limits, "SHORTLIST_COLUMNS", (2, 2))
    table = read_labelled(path)
    assert are_sparse(table.X).all()
    np.testing.assert_array_equal(table.X, X > 0)
    assert "8 attributes of the values 0 and 1 as numbers" in table.notices[0]


def test_a_copy_of_a_libsvm_file_keeps_its_labels_indices_and_spellings(tmp_path):
    (source := tmp_path / "all").write_text("# words\n+1 qid:3 1:2 3:1.50 30:1 # a\n-1 2:1\n")
    copy_columns(source, tmp_path / "few", ["x3", "x99"], ["x1", "label"], ReadOptions())
    assert (tmp_path / "few").read_text() == "# words\n+1 qid:3 1:2 3:1.50 # a\n-1\n"
