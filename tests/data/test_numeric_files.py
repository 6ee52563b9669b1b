import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxfs.data.readers import read_labelled


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("numbers") / "table.csv"

    def read(cells, name="price", columns=None, **options):
        sizes = np.random.default_rng(0).normal(size=len(cells)).round(3)
        pd.DataFrame({"size": sizes, **(columns or {}), name: cells}).to_csv(path, index=False)
        return read_labelled(path, name, **options)

    return read


@given(
    cents=st.lists(st.integers(-(10**8), 10**8), min_size=25, max_size=25, unique=True),
    form=st.sampled_from(["{:.2f}", "${:,.2f}", "{:.2f} kg", "{:.12e}"]),
)
def test_quantities_are_numbers_however_they_are_spelt(read, cents, form):
    values = np.array(cents) / 100
    np.testing.assert_array_equal(read(list(map(form.format, values))).y, values)


@pytest.mark.parametrize(
    ("cells", "values"),
    [(["12.5", "12.50"], [12.5, 12.5]), (["250", "250.0"], [250, 250]), (["<0.5", "1e20"], [0.45, 1e20])],
)
def test_two_spellings_of_a_quantity_do_not_make_classes(read, cells, values):
    table = read([*cells, *range(300, 330)])
    assert table.y.tolist() == [*values, *range(300, 330)]
    assert "numbers from" in table.summary


def test_repeated_codes_stay_apart_unless_the_task_is_regression(read):
    cells = ["250.0", "250.00", *(f"{code}.1" for code in range(400, 412))] * 3
    codes = read(cells)
    assert codes.y.nunique() == 14
    assert codes.notices[0].endswith("pass task='regression'.")
    numbers = read(cells, task="regression")
    assert (numbers.y.tolist(), numbers.notices) == (list(map(float, cells)), ())


def test_whole_numbers_are_not_called_classes_if_they_may_be_quantities(read):
    assert "30 different whole numbers" in read([*range(30)] * 3).summary
    assert "30 classes" in read([*range(30)] * 3, task="classification").summary
    assert "numbers from 0 to 2" in read([0, 1, 2] * 3, task="regression").summary


def test_plinks_code_is_missing_in_a_quantitative_phenotype(read):
    table = read([-9, 0, 2, 1, -1.5], "PHENOTYPE", {"IID": list("abcde")})
    assert table.y.tolist() == [0, 2, 1, -1.5]
    assert "If it is a number" in table.notices[0]


@pytest.mark.parametrize(("other", "n_notices"), [(-1.5, 1), (-800.5, 0)])
def test_a_code_far_below_the_other_numbers_is_pointed_out(read, other, n_notices):
    notice = "Read -999 in 'price' as a number. If it marks a gap, pass missing=['-999']."
    assert read([-999, other, 0.5, 3]).notices == (notice,) * n_notices


@pytest.mark.parametrize("drifts", [True, False])
def test_dates_are_set_aside_only_if_the_target_drifts_along_them(read, drifts):
    rng = np.random.default_rng(0)
    prices = np.repeat(rng.normal(size=20), 15) * drifts + rng.normal(size=300) / 10
    table = read(prices, columns={"sold": pd.date_range("2020-01-01", periods=300)})
    assert ("sold" not in table.X) == drifts


@pytest.mark.parametrize(
    ("file", "target", "kind"), [("tecator.arff", "fat", "f"), ("wisconsin.arff", "time", "i")]
)
def test_public_tables(data_folder, file, target, kind):
    assert read_labelled(data_folder / file, target).y.dtype.kind == kind
