"""Numbers and dates held as text read alike in files and in frames."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import jaxfs
from jaxfs.data.quantities import parse_quantity
from jaxfs.data.readers import read_frame
from jaxfs.data.schema import Schema, as_frame

NAN = np.nan
MANY = [f"{value}.5" for value in range(12)]


def encode(frame):
    return Schema.of(frame).encode(frame)[:, 0]


@pytest.fixture(params=["file", "workbook", "object", "string", "arrow", "polars"])
def read(request, tmp_path):
    """Reads cells of text, held in each way that they come, and gives the frame that a schema would get."""

    def read(cells):
        frame = pd.DataFrame({"dose": pd.Series(cells, dtype=object), "age": np.arange(len(cells)) + 0.5})
        if request.param == "file":
            frame.to_csv(tmp_path / "table", index=False)
        elif request.param == "workbook":
            frame.to_excel(tmp_path / "table", index=False, engine="openpyxl")
        elif request.param == "polars":
            return as_frame(pl.DataFrame({"dose": cells}))
        else:
            return frame.astype(
                {"dose": {"arrow": pd.ArrowDtype(pa.string())}.get(request.param, request.param)}
            )
        return read_frame(tmp_path / "table")

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", " ", "-2", None, "?", " 3e2 "], [1.5, NAN, -2, NAN, NAN, 300]),
        (["<0.5", "0.5", "< 0.5", ">100", "<=2", "≥7", "<1e-3"], [0.45, 0.5, 0.45, 100.5, 2, 7, 0.0005]),
        (["-$5.00", "$-6.00", "($7.00)", "$(8.00)", "$1,200.50", "0"], [-5, -6, -7, -8, 1200.5, 0]),
        (["12mm", "3 mm", "<1 mm"], [12, 3, 0.5]),
        (["4.2 mmol/L", "5 mmol/L", "unknown"], [4.2, 5, NAN]),
        (["$ -   ", "$ (1,200.00)", " $ 5.00 ", "$-"], [0, -1200, 5, 0]),
        (["- €", "5.50 €"], [0, 5.5]),
        (["5%", "(2.5%)", "-1 %"], [5, -2.5, -1]),
    ],
    ids=str,
)
def test_numbers_are_read_however_they_are_written(read, cells, values):
    np.testing.assert_array_equal(encode(read(cells)), values)


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        ([*MANY, "lost"], "lost"),
        ([*MANY, *["BDL"] * 30], "BDL"),
        ([*map("{} kg".format, MANY), "3 g"], "3 g"),
    ],
    ids=["rare word", "common word", "other unit"],
)
def test_a_measurement_that_cannot_be_read_is_refused_by_name(read, cells, stray):
    with pytest.raises(ValueError, match=f"'dose'.*'{stray}'.*(nominal=|astype)"):
        encode(read(cells))


@pytest.mark.parametrize(
    "cells", [["<30", ">30"], [">7", ">8", "Norm"], ["<=50K", ">50K"], ["1st", "2nd", *["3rd"] * 50]]
)
def test_bands_and_grades_are_categories(read, cells):
    schema = Schema.of(read(cells * 2))
    assert (set(schema.levels[0]), schema.notices) == (set(cells), ())


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01-02", " ", "9999-12-31"],
        ["01/02/1970", None, "12/31/9999"],
        ["2 Jan 1970", "-", "31 Dec 9999"],
    ],
    ids=str,
)
def test_dates_are_times_up_to_the_year_9999(read, cells):
    frame, last = read(cells), (datetime.date.max - datetime.date(1970, 1, 1)).days
    assert Schema.of(frame).timed[0]
    np.testing.assert_array_equal(encode(frame) / 86400, [1, NAN, last])


def test_date_objects_reach_the_year_9999():
    late = datetime.datetime(9999, 12, 30, 1, tzinfo=datetime.timezone(datetime.timedelta(hours=1)))
    for cell in late, late.date():
        assert encode(pd.DataFrame({"end": pd.Series([cell, None], dtype=object)}))[0] == late.timestamp()


def test_dates_of_unclear_order_are_refused(read):
    with pytest.raises(ValueError, match="'dose', such as '01/02/2024', may have the day or the month first"):
        encode(read(["01/02/2024", "03/04/2024"]))


def test_long_decimals_are_exact(read):
    cells = ["0.00000000000000001234", "0.30000000000000004", "123456789.123456789012"]
    assert encode(read(cells)).tolist() == list(map(float, cells))


@given(st.integers(-(10**9), 10**9), st.sampled_from(["-${}", "$-{}", "(${})", "$({})", "-{} €", "USD -{}"]))
def test_money_reads_back(cents, negative):
    text = (negative if cents < 0 else "${}").format(f"{abs(cents) / 100:,.2f}")
    assert parse_quantity(text, ".").value == cents / 100


def test_mixed_objects_and_decimal_commas_are_numbers():
    np.testing.assert_array_equal(encode(pd.DataFrame({"n": [1, "2,5", 3.25, " "]})), [1, 2.5, 3.25, NAN])


@pytest.mark.parametrize("cells", [["02134", "10001"], ["2", "4", "4", "more"], ["1" * 17, "1" * 16 + "2"]])
def test_codes_stay_categories_with_a_notice(cells):
    schema = Schema.of(pd.DataFrame({"code": cells * 2}))
    assert set(schema.levels[0]) == set(cells)
    assert "'code' as categories" in schema.notices[0]


def test_declared_categories_are_nominal_unless_they_are_ordered():
    grades = pd.Categorical(["10", "2", None], ["2", "5", "10"])
    frame = pd.DataFrame({"ordered": grades.as_ordered(), "unordered": grades})
    assert Schema.of(frame).n_levels.tolist() == [0, 3]
    np.testing.assert_array_equal(encode(frame), [2, 0, NAN])


def test_later_rows_are_read_as_in_fit():
    grades = pd.Categorical([30, 10], [30, 20, 10], ordered=True)
    train = pd.DataFrame(
        {"day": ["13/01/1970"] * 2, "mass": ["1,5 kg", "2 kg"], "grade": grades, "n": [1, 2]}
    )
    schema = pickle.loads(pickle.dumps(Schema.of(train)))
    later = pd.DataFrame(
        {"day": ["02/01/1970"] * 2, "mass": ["<1 kg", "1,250 kg"], "grade": [10, 7], "n": ["3", " "]}
    )
    expected = np.array([[86400, 0.5, 2, 3], [86400, 1.25, NAN, NAN]])
    np.testing.assert_array_equal(schema.encode(later), expected)
    np.testing.assert_array_equal(schema.take([2, 1]).encode(later.iloc[:, [2, 1]]), expected[:, [2, 1]])
    with pytest.raises(ValueError, match=r"'mass' must hold numbers.*'3 g'"):
        schema.encode(later.assign(mass="3 g"))


def test_a_classifier_ranks_a_category_that_it_never_saw():
    grade = pd.Categorical(list("aaaabbbbeeee"), list("abcdef"), ordered=True)
    tree = jaxfs.C45Classifier().fit(pd.DataFrame({"grade": grade}), grade > "b")
    assert tree.predict(pd.DataFrame({"grade": ["f", "a"]})).tolist() == [True, False]


def test_other_models_get_numpy_dtypes_and_the_users_frame_is_unchanged():
    frame = pd.DataFrame(
        {
            "text": ["1", "2"],
            "count": pd.array([1, None], "Int64"),
            "share": pd.array([0.5, None], "Float32"),
            "flag": pd.array([True, None], "boolean"),
            "word": pd.array(["a", None], "string"),
            "grade": pd.Categorical(["a", "b"], ordered=True),
        },
        index=[7, 7],
    )
    before, schema = frame.copy(), Schema.of(frame)
    retyped = schema.retype(frame)
    assert list(map(str, retyped.dtypes[:4])) == ["int64", "float64", "float64", "object"]
    assert not any(cell is pd.NA for cell in retyped.to_numpy().flat)
    np.testing.assert_array_equal(schema.encode(retyped), schema.encode(frame))
    pd.testing.assert_frame_equal(frame, before)


def test_a_scikit_learn_model_scores_text_and_nullable_columns_as_plain_ones():
    rng = np.random.default_rng(0)
    plain = pd.DataFrame(
        {"dose": rng.normal(size=60).round(2), "visits": rng.integers(0, 5, 60).astype(float)}
    )
    y = plain.sum(axis=1) > 2
    plain.loc[3] = NAN
    held = plain.astype({"visits": "Int64"}).assign(dose=plain["dose"].map("{}".format).replace("nan", " "))
    scores = [jaxfs.score_subsets(X, y, [[True, True]], DecisionTreeClassifier(), 3) for X in (plain, held)]
    assert scores[0] == scores[1] > 0.7


def test_a_few_codes_that_the_user_made_text_stay_categories():
    schema = Schema.of(pd.DataFrame({"code": ["1", "2", "3"] * 10, "count": list(map(str, range(30)))}))
    assert schema.n_levels.tolist() == [3, 0]
    assert "'code' as categories" in schema.notices[0]


@pytest.mark.parametrize(
    "unit",
    [
        " 10^9/L",
        " x10E3/uL",
        "x10*9/L",
        " \u00d7 10⁹/L",
        " mL/min/1.73m2",
        " mL/min/1.73 m2",
        " kg/m^2",
        " cm3",
        " mm Hg",
    ],
)
def test_a_unit_may_have_digits(read, unit):
    cells = [f"{number}{unit}" for number in ("7.95", "120", "<0.5")]
    np.testing.assert_array_equal(encode(read(cells)), [7.95, 120, 0.45])
