import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxfs.data.readers import read_frame, read_labelled, read_table
from jaxfs.data.readers.arff import parse_arff

HEADER = "@relation r\n@attribute size real\n@attribute kind {z, a, unused}\n@data\n"


def parse(text):
    return parse_arff(text.split("\n"))


def quote(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"


@settings(max_examples=100)
@given(st.data(), st.lists(st.text("ab ,?%{}'\"\\\né", max_size=4), min_size=1, max_size=4, unique=True))
def test_dense_and_sparse_rows_give_back_what_was_written(data, levels):
    number = st.none() | st.just(0.0) | st.floats(allow_nan=False)
    rows = data.draw(st.lists(st.tuples(number, st.none() | st.sampled_from(levels)), min_size=1))
    lines = [
        "@relation r",
        "@attribute n numeric",
        f"@attribute k {{{','.join(map(quote, levels))}}}",
        "@data",
    ]
    for size, kind in rows:
        cells = ["?" if size is None else repr(size), "?" if kind is None else quote(kind)]
        shown = [f"{i} {cells[i]}" for i, zero in enumerate([size == 0, kind == levels[0]]) if not zero]
        lines.append("{" + ", ".join(shown) + "}" if data.draw(st.booleans()) else ",".join(cells))
    frame = parse_arff(lines)
    np.testing.assert_array_equal(frame["n"], np.array([size for size, _ in rows], float))
    assert list(frame["k"].cat.categories) == levels
    assert list(frame["k"].cat.codes) == [-1 if kind is None else levels.index(kind) for _, kind in rows]


@settings(max_examples=300)
@given(st.integers(0, len(HEADER) + 10), st.integers(0, 5), st.text("01az ,?%{}'\"\\\n@", max_size=6))
def test_a_damaged_file_gives_a_table_or_names_the_place(start, length, inserted):
    text = HEADER + "1,a\n{0 2}\n"
    try:
        outcome = parse(text[:start] + inserted + text[start + length :])
    except ValueError as error:
        outcome = str(error)
    assert isinstance(outcome, pd.DataFrame) or outcome.startswith(("Line ", "The ARFF header"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1", "Line 5 has 1 values for 2"),
        ("big,a", "Line 5: 'big' under 'size' is not a number"),
        ("1,b", "Line 5: 'b' under 'kind' is not one of its declared"),
        ("1,'a", "Line 5 opens a quote"),
        ("{2 1}", "Line 5 .* below 2"),
        ("1,a,{3}", "Line 5 .* weight"),
    ],
)
def test_bad_rows_are_named(row, message):
    with pytest.raises(ValueError, match=message):
        parse(HEADER + row)


def test_the_last_attribute_is_the_class_in_declared_order(tmp_path):
    (path := tmp_path / "t.txt").write_text("% note\n" + HEADER + "1,a % why\n-9,z\n")
    X, y = read_table(path, missing=[-9])
    np.testing.assert_array_equal(X["size"], [1, np.nan])
    assert list(y) == ["a", "z"]
    assert list(y.cat.categories) == ["z", "a", "unused"]


def test_dates_become_days_and_a_sparse_row_leaves_out_the_epoch(tmp_path):
    (path := tmp_path / "t.arff").write_text(
        "@relation r\n@attribute on date\n@attribute class {a,b}\n@data\n1970-01-03T12:00:00,a\n{1 b}\n?,a"
    )
    np.testing.assert_array_equal(read_labelled(path).X["on"], [2.5, 0, np.nan])


def test_dates_before_the_range_of_nanoseconds(beside_data):
    path = beside_data("inputs") / "dates.arff"
    assert read_frame(path)["attr_datetime_local"].iloc[-1] == pd.Timestamp("1631-10-15 20:04")
    days = pd.Timestamp("1631-10-15").toordinal() - pd.Timestamp("1970-01-01").toordinal()
    assert read_labelled(path, "attr_year").X["attr_date"].iloc[-1] == days


KEEL = "@relation r\n@attribute y {p,q}\n@attribute size real [0, 9]\n@attribute z {a,b}\n%s\n@data\np,1,a\nq,<null>,b"


def test_keel_names_the_target_and_spells_its_gaps(tmp_path):
    (path := tmp_path / "t.dat").write_text(KEEL % "@inputs size, z\n@outputs Y")
    X, y = read_table(path)
    assert (list(X), y.name, X["size"].isna().tolist()) == (["size", "z"], "y", [False, True])
    assert read_labelled(path, "z").y.name == "z"
    path.write_text(KEEL % "@output why")
    with pytest.raises(ValueError, match="lists 'why' under @outputs"):
        read_table(path)


@pytest.mark.parametrize("roles", ["@inputs size\n@outputs y", "@outputs y, z"])
def test_what_keel_does_not_list_as_an_input_is_no_feature(tmp_path, roles):
    (path := tmp_path / "t.dat").write_text(KEEL % roles)
    assert list(read_labelled(path, "y").X) == ["size"]
    assert read_labelled(path).y.name == roles[-1]
