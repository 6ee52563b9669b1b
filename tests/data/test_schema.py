import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from jaxfs.data.schema import Schema, as_frame

NUMBERS = [[1.0, 0.0], [0.0, 2.5]]


def encode(X):
    return Schema.of(as_frame(X)).encode(as_frame(X))


@pytest.mark.parametrize(
    "kind", [list, np.array, jnp.array, pd.DataFrame, sparse.csc_array, sparse.coo_matrix]
)
def test_every_container_gives_the_same_values(kind):
    np.testing.assert_array_equal(encode(kind(NUMBERS)), NUMBERS)


def test_polars_columns_keep_their_kinds():
    frame = pl.DataFrame({"n": [3, None], "word": ["b", "a"], "flag": [True, None]})
    np.testing.assert_array_equal(encode(frame), [[3, 1, 0], [np.nan, 0, np.nan]])


def test_each_dtype_is_encoded():
    frame = pd.DataFrame(
        {
            "declared": pd.Categorical(["a", None], ["z", "a"]),
            "text": ["b", "a"],
            "nullable": pd.array([None, 7], "Int64"),
            "date": pd.to_datetime(["1970-01-02", None]),
        }
    )
    assert list(Schema.of(frame).n_levels) == [2, 2, 0, 0]
    np.testing.assert_array_equal(encode(frame), [[1, 1, np.nan, 86400], [np.nan, 0, 7, np.nan]])


def test_later_rows_are_coded_by_value_and_an_unseen_level_is_new():
    schema = Schema.of(pd.DataFrame({"k": ["a", "b"]}))
    later = pd.DataFrame({"k": pd.Categorical(["b", "new", None], ["new", "b"])})
    np.testing.assert_array_equal(schema.encode(later)[:, 0], [1, 2, np.nan])


@pytest.mark.parametrize(
    ("cell", "message"), [(np.inf, "'n' holds infinity"), ("a", "'n' must hold numbers")]
)
def test_a_bad_cell_names_its_column(cell, message):
    with pytest.raises(ValueError, match=message):
        Schema.of(pd.DataFrame({"n": [1.0]})).encode(pd.DataFrame({"n": [cell]}))
