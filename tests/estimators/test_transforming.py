import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn import clone, config_context

from jaxfs import FeatureSelector
from jaxfs.estimators.transforming import output_format

LONG = 12573022109339331
rng = np.random.default_rng(0)
steps = rng.integers(9, size=30).tolist()
signal = rng.normal(size=30)
longs = [LONG + 2 * step for step in steps]
gappy = [None, *longs[1:]]


def first_two(X, output="default"):
    selector = FeatureSelector("forward", "naive_bayes", cv=2, include=[0, 1], max_features=2)
    return selector.set_output(transform=output).fit_transform(X, signal > 0)


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column.tolist()]


@pytest.mark.parametrize("beside", [signal, steps, np.array(steps, np.uint64), pd.array(signal)])
@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (longs, "int64"),
        ([-(2**53) - 1] * 30, "int64"),
        ([2**64 - 1 - step for step in steps], "uint64"),
        (gappy, "Int64"),
        (gappy, "category"),
        (gappy, object),
        ([datetime.datetime(2020, 1, 1 + step) for step in steps], "datetime64[ns]"),
    ],
)
def test_a_frames_values_are_untouched(values, dtype, beside):
    kept = first_two(pd.DataFrame({"a": pd.Series(values, dtype=dtype), "b": beside, "c": signal}))
    assert cells(kept[:, 0]) == values
    assert cells(kept[:, 1]) == list(beside)


def test_the_output_format_is_the_one_that_scikit_learn_was_told():
    """This fails if scikit-learn changes the private attribute in which ``set_output`` keeps its choice."""
    assert output_format(FeatureSelector()) == "default"
    chosen = FeatureSelector().set_output(transform="pandas")
    assert output_format(chosen) == output_format(clone(chosen)) == "pandas"
    with config_context(transform_output="polars"):
        assert output_format(FeatureSelector()) == "polars"
        assert output_format(chosen) == "pandas"
        assert output_format(FeatureSelector().set_output(transform="default")) == "default"


def test_booleans_stay_booleans():
    kept = first_two(pd.DataFrame({"a": signal > 0, "b": signal, "c": signal}))
    assert {type(cell) for cell in kept[:, 0]} == {bool}


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("values", [longs, gappy, [0.5, *longs[1:]]])
def test_the_values_of_lists_are_untouched(values, output):
    kept = first_two([list(row) for row in zip(values, signal, signal, strict=True)], output)
    assert cells(pd.DataFrame(kept).iloc[:, 0]) == values


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("values", [longs, gappy])
def test_the_values_of_polars_are_untouched(values, output):
    polars = pytest.importorskip("polars")
    kept = first_two(polars.DataFrame({"a": values, "b": signal, "c": signal}), output)
    assert cells(pd.DataFrame(kept).iloc[:, 0]) == values


def test_masked_cells_come_out_missing():
    table = np.ma.masked_less(np.c_[signal, signal, signal], -1)
    np.testing.assert_array_equal(first_two(table), table[:, :2].filled(np.nan))


def test_ordinary_numbers_make_a_numeric_array():
    frame = pd.DataFrame({"a": steps, "b": signal * 1e20, "c": longs})
    assert first_two(frame).dtype == first_two(frame.to_numpy(object).tolist()).dtype == np.float64
