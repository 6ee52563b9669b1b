import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxfs.data.readers import delimited, read_frame, read_labelled, read_table
from jaxfs.data.spelling import parse_number

TABLE = pd.DataFrame(
    {
        "site": pd.Categorical(["Mühle", "café", "Mühle", "café", "Mühle", "café"]),
        "mass": [1250.5, -2.25, np.nan, 4.0, 0.5, 6.75],
        "legs": [4, 2, 4, 6, 8, 2],
        "class": pd.Categorical(["dog", "cat", "dog", "cat", "cat", "dog"]),
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n", na_rep="NA")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def save(tmp_path):
    def write(content):
        (path := tmp_path / "table.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return write


def assert_is_table(frame):
    assert list(frame.columns) == list(TABLE.columns)
    assert list(frame.dtypes == "category") == [True, False, False, True]
    pd.testing.assert_frame_equal(frame, TABLE, check_dtype=False)


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "semicolons": EUROPEAN,
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "stated separator": "sep=;\n" + EUROPEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Animals of the mill\nSaved on:,Monday\n\n" + CLEAN,
    "padded title": "Animals,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\ncafé", "\n\n,,,\ncafé"),
    "padded cells": CLEAN.replace(",", " , "),
    "padded with nulls": CLEAN.replace("dog", "dog\0", 1),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,1259.5,26,\n",
    "one class in capitals": CLEAN.replace("dog", "DOG", 1),
    "typographic minus": CLEAN.replace("-", "\u2212"),
} | {f"missing as {word!r}": CLEAN.replace("NA", word) for word in ["", "?", "n/A", "-", "None", "#DIV/0!"]}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(save, variant):
    assert_is_table(read_frame(save(SAVED_AS[variant])))


def test_parquet_and_excel_give_the_same_table(tmp_path):
    TABLE.astype({"site": str}).to_parquet(tmp_path / "t.parquet")
    TABLE.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    for path in list(tmp_path.iterdir()):
        assert_is_table(read_frame(path))
        path.write_bytes(gzip.compress(path.read_bytes()))
        assert_is_table(read_frame(path))


def test_a_choice_of_sheets_is_the_users(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        TABLE.head(2).to_excel(book, sheet_name="pilot", index=False)
        TABLE.to_excel(book, sheet_name="study", index=False)
    with pytest.raises(ValueError, match=r"'pilot', 'study'\. Pass sheet="):
        read_frame(path)
    assert_is_table(read_frame(path, sheet="study"))


@pytest.mark.parametrize(
    ("text", "message", "option", "first_column"),
    [
        (
            "a,b\n1.5,x\n2.5,y\nlost,x\n",
            r"'a'.*row 3 has 'lost'.*missing=",
            {"missing": "lost"},
            [1.5, 2.5, None],
        ),
        ("a,b\n1,x\n2,y\n3+,x\n", r"nominal=\['a'\]", {"nominal": ["a"]}, ["1", "2", "3+"]),
        ("a;b\n1,234;x\n2,500;y\n", "'1,234'.*decimal=", {"decimal": ","}, [1.234, 2.5]),
        ("a;b\n1,234;x\n2,500;y\n", "'1,234'.*decimal=", {"decimal": "."}, [1234, 2500]),
        ("a,b\n01/02/2024,x\n", "'a'.*day_first=", {"day_first": True}, [pd.Timestamp("2024-02-01")]),
        ("0,1,2\n5,3,1\n4,4,0\n", "Line 1.*header_line=", {"header_line": 1}, [5, 4]),
        ("0,1,2\n5,3,1\n4,4,0\n", "Line 1.*header_line=", {"header_line": 0}, [0, 5, 4]),
        ("a,b\nmm,kg\n1,2\n3,4\n5,6\n", "Lines 1 and 2", {"header_line": 1}, [1, 3, 5]),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(save, text, message, option, first_column):
    with pytest.raises(ValueError, match=message):
        read_frame(save(text))
    column = read_frame(save(text), **option).iloc[:, 0]
    assert [None if pd.isna(cell) else cell for cell in column] == first_column


@pytest.mark.parametrize("n_rows", [5, 2000], ids=["early", "late"])
@pytest.mark.parametrize("bad_row", ["1,2", "1,2,x,4"])
def test_a_ragged_line_is_named(save, n_rows, bad_row):
    with pytest.raises(ValueError, match=rf"[Ll]ine {n_rows + 3}\b"):
        read_frame(save("Title\na,b,c\n" + "1,2,x\n" * n_rows + bad_row + "\n3,4,y\n"))


def test_late_accents_and_stray_words_are_seen(save):
    rows = "a,b\n" + "1.5,x\n" * 300_000
    assert list(read_frame(save(rows + "2,Zürich\n"))["b"].cat.categories) == ["Zürich", "x"]
    with pytest.raises(ValueError, match="row 300001 has 'oops'"):
        read_frame(save(rows + "oops,y\n"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        (gzip.compress(CLEAN.encode())[:-20], {}, "damaged"),
        (b"PK\x03\x04 and no more", {}, "damaged"),
        (b"\xd0\xcf\x11\xe0", {}, r"Save it as \.xlsx"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "encoding="),
        (CLEAN, {"encoding": "klingon"}, "Unknown encoding"),
    ],
    ids=["empty", "header", "gzip", "zip", "xls", "wrong encoding", "unknown encoding"],
)
def test_unreadable_files_say_why(save, content, options, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read_frame(save(content), **options)


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("1,5.5,a\n2,0.5,b\n3,1.5,a\n", ["x0", "x1", "x2"], 3),
        ("sun,hot,no\nsun,cold,yes\nrain,hot,no\nrain,cold,no\nsun,hot,no\n", ["x0", "x1", "x2"], 5),
        ("sky,air\nsun,hot\nsun,cold\nrain,hot\nrain,cold\n", ["sky", "air"], 4),
        ("7,5,target\n2,3,other\n3,1,target\n4,4,other\n", ["x0", "x1", "x2"], 4),
        ("400,402,kind\n.1,.2,1\n.3,.4,2\n", ["400", "402", "kind"], 2),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n', ["x0", "a", "b"], 2),
        ("a,a,\n1,2,3\n4,5,6\n", ["a", "a.1", "x2"], 2),
    ],
)
def test_headers_are_told_from_data(save, text, names, n_rows):
    frame = read_frame(save(text))
    assert (list(frame.columns), len(frame)) == (names, n_rows)


def test_words_that_are_real_values_stay(save):
    frame = read_frame(save("pain,gene,doors\nnone,Aa,2\nmild,aa,more\nnone,AA,4\nmild,aa,more\n"))
    levels = [list(frame[name].cat.categories) for name in frame]
    assert levels == [["mild", "none"], ["AA", "Aa", "aa"], ["2", "4", "more"]]


@pytest.mark.parametrize("target", ["legs", " LEGS", 2, -2, "2"])
def test_the_target_by_name_or_position(save, target):
    X, y = read_table(save(CLEAN), target)
    assert (list(X.columns), list(y)) == (["site", "mass", "class"], [4, 2, 4, 6, 8, 2])


@pytest.mark.parametrize(
    ("target", "message"), [(None, "Likely columns: 'pet', 'site'"), ("leg", "mean 'legs'"), (4, "0 to 3")]
)
def test_an_unclear_target_is_refused(save, target, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(CLEAN.replace("class", "pet")), target)


def test_every_change_is_told(save):
    rows = [f"{i},P{i},1970-01-{i + 1:02},{i} kg,{i % 2 if i else ''}" for i in range(12)]
    path = save("\n".join(["id,patient,seen,mass,Label", *rows]))
    X, y, summary, notices, _ = read_labelled(path)
    assert X.to_dict("list") == {"seen": list(range(1, 12)), "mass": list(range(1, 12))}
    assert y.dtype == np.int64
    assert summary.startswith("Read 11 rows and 2 features")
    for notice, part in zip(notices, ["'kg'", "1 of 12 rows", "'id'", "'patient'", "'seen'"], strict=True):
        assert part in notice
    with pytest.warns(UserWarning, match="Set aside column 'id'"):
        assert "patient" in read_table(path, keep=["patient"])[0]
    assert read_labelled(path, keep=True).X.shape == (11, 4)


@given(st.integers(-(10**12), 10**12), st.sampled_from(["", ",", " ", "'"]), st.booleans())
def test_numbers_read_back_in_either_convention(cents, thousands, european):
    text = f"{cents / 100:,.2f}".replace(",", thousands)
    text = text.translate(str.maketrans(",.", ".,")) if european else text
    assert parse_number(text, "," if european else ".") == cents / 100


WORDS = st.sampled_from(["a,b", "c;d", 'say "hi"', "two\nlines", "plain", "x y", "a|b"])


@settings(max_examples=100)
@given(
    rows=st.lists(
        st.tuples(st.integers(-999_999, 999_999), WORDS, st.integers(0, 9)), min_size=1, max_size=8
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator, quoting):
    rows = [[cents / 100, word, count] for cents, word, count in rows]
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows(
        [["p", "q", "r"], *rows]
    )
    (path := tmp_path_factory.getbasetemp() / "written.csv").write_bytes(text.getvalue().encode())
    assert read_frame(path).to_dict("split", index=False) == {"columns": ["p", "q", "r"], "data": rows}


@settings(max_examples=300)
@given(st.text('01a.,,;; \t"?\n\n\n', max_size=30))
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text(text)
    try:
        outcome = read_frame(path)
    except ValueError as error:
        outcome = str(error)
    assert isinstance(outcome, pd.DataFrame) or any(
        help_ in outcome for help_ in ("Pass ", "pass ", "is empty", "no rows")
    )


@pytest.mark.parametrize(
    ("name", "shape", "n_missing", "target", "class_sizes"),
    [
        ("appendicitis-keel.dat", (106, 8), 0, None, [21, 85]),
        ("colic-orig.arff", (368, 28), 1927, None, None),
        ("dates.arff", (6, 5), 3, None, None),
        ("dexter-sparse.arff.gz", (2, 20001), 0, None, None),
        ("ecoli.data", (336, 9), 0, None, None),
        ("hepatitis.data", (155, 20), 167, 0, [32, 123]),
        ("labor.arff", (57, 17), 326, None, None),
        ("monks-1-class-first.arff", (124, 7), 0, None, [62, 62]),
        ("monks-3.test", (432, 8), 0, 0, [204, 228]),
        ("penguins-raw.csv", (344, 17), 336, "Species", [68, 124, 152]),
        ("quoted-values-with-spaces.arff", (6, 2), 0, None, [2, 4]),
        ("string-date-sparse-mixed.arff", (21, 7), 6, None, None),
        ("uppercase-comments-in-data.arff", (3, 5), 0, None, [0, 1, 1, 1]),
        ("wine-header.csv", (178, 14), 0, "Class label", [48, 59, 71]),
        ("wine.data", (178, 14), 0, "first", [48, 59, 71]),
    ],
)
def test_published_files(beside_data, name, shape, n_missing, target, class_sizes):
    frame = read_frame(path := beside_data("inputs") / name)
    assert (frame.shape, frame.isna().to_numpy().sum()) == (shape, n_missing)
    if class_sizes:
        assert sorted(read_labelled(path, target).y.value_counts()) == class_sizes


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_first_row_that_starts_empty_keeps_its_place_under_any_line_end(tmp_path, start, end):
    lines = ['"a",b,class', ",2.5,x", " 3,4.5,y", ",6.5,x", "7,8.5,y"]
    (tmp_path / "table.csv").write_bytes((start + end.join(lines)).encode())
    X, y = read_table(tmp_path / "table.csv")
    np.testing.assert_array_equal(X[["a", "b"]], [[np.nan, 2.5], [3, 4.5], [np.nan, 6.5], [7, 8.5]])
    assert y.tolist() == list("xyxy")


def test_a_damaged_parquet_file_is_named_wherever_the_damage_is(tmp_path):
    TABLE.to_parquet(path := tmp_path / "t.parquet")
    whole, n_refused = path.read_bytes(), 0
    for start in range(5, len(whole), 97):
        for content in whole[:start], whole[:start] + b"\xff" * 16 + whole[start + 16 :]:
            path.write_bytes(content)
            try:
                read_frame(path)
            except ValueError as error:
                n_refused += 1
                assert str(error).startswith("t.parquet: The file is damaged")  # noqa: PT017
    assert n_refused > len(whole) // 97


@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize("cell", ["x", '"x, y"', '"x, ""y"", z"', '"x,\ny, z, w\n,"', '5"'])
def test_gaps_in_the_last_column_neither_hide_nor_fake_a_short_row(save, separator, cell):
    def text(*last_rows):
        rows = [["a", "b", "c"], *[["1", cell, "NA"], ["2", "y", "3"]] * 20, [], *last_rows]
        return "".join(separator.join(row) + "\n" for row in rows)

    assert read_frame(save(text()), separator=separator)["c"].isna().tolist() == [True, False] * 20
    n_lines = text().count("\n")
    with pytest.raises(ValueError, match=f"3 columns, but line {n_lines + 1} has 2"):
        read_frame(save(text(["1", cell])), separator=separator)


def test_whole_rows_are_not_split_a_second_time(save, monkeypatch):
    calls, records = [], delimited._records
    monkeypatch.setattr(delimited, "_records", lambda *given: calls.append(given[0]) or records(*given))
    assert len(read_frame(save("a,b,c\n" + '1,"x, y",\n2,z,3\n' * 1000))) == 2000
    assert all(isinstance(lines, list) for lines in calls)  # the sample alone
