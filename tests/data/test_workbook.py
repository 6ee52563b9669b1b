"""Merged cells, formulas, times and stray cells."""

import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pytest

from jaxfs.data.readers import read_frame, read_labelled

ROWS = [["site", "mass", "legs", "class"], *([f"s{n // 2}", n + 0.5, n % 3, "pq"[n // 3]] for n in range(6))]
EXPECTED = {"columns": ROWS[0], "data": ROWS[1:]}


@pytest.fixture
def save(tmp_path):
    def write(rows=ROWS, cells=(), merges=(), edits=()):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for reference, value in dict(cells).items():
            book.active[reference] = value
        for reference in merges:
            book.active.merge_cells(reference)
        book.save(path := tmp_path / "t.xlsx")
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                content = content.replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
                for old, new in edits:
                    content = content.replace(old, new)
                archive.writestr(name, content)
        return path

    return write


def as_rows(path):
    return read_frame(path).to_dict("split", index=False)


def test_a_merged_cell_holds_for_every_row_that_it_covers(save):
    path = save([["Animals"], *ROWS], merges=["A1:D1", "A3:A4", "A5:A6", "D3:D5", "D6:D8"])
    assert as_rows(path) == EXPECTED
    assert any("merged cells" in notice for notice in read_labelled(path).notices)


@pytest.mark.parametrize("edits", [[], [(b"<v></v>", b"<v>0</v>")]], ids=["nothing", "placeholder"])
def test_a_formula_with_no_stored_value_is_refused(save, edits):
    with pytest.raises(ValueError, match="Cell B3 holds a formula with no stored value"):
        read_frame(save(cells={"B3": "=3/2"}, edits=edits))


def test_stored_values_are_read_and_a_row_of_totals_needs_none(save):
    cells = {"B3": "=3/2", "A8": "Total", "B8": "=SUM(B2:B7)"}
    assert as_rows(save(cells=cells, edits=[(b"3/2</f><v>", b"3/2</f><v>1.5")])) == EXPECTED


def test_a_formula_may_have_stored_zero_or_empty_text(save):
    edits = [(b"1-1</f><v>", b"1-1</f><v>0"), (b' fullCalcOnLoad="1"', b"")]
    assert as_rows(save(cells={"C2": "=1-1"}, edits=edits)) == EXPECTED
    path = save(cells={"C2": '=""'}, edits=[(b'<c r="C2"', b'<c r="C2" t="str"')])
    assert read_frame(path)["legs"].isna().tolist() == [True] + [False] * 5


def test_a_stray_cell_far_away_costs_nothing(save):
    table = read_labelled(save(cells={"XFD1048576": "note"}))
    assert table.X.join(table.y).to_dict("split", index=False) == EXPECTED


def test_a_note_merged_across_the_table_is_no_row(save):
    rows = [*ROWS[:4], ["Second visit"], *ROWS[4:], [], ["Note: weighed twice"], ["Source: a survey"]]
    path = save(rows, merges=["A5:D5", "A10:D10", "A11:F12"])
    assert as_rows(path) == EXPECTED
    assert any("notes that are merged" in notice for notice in read_labelled(path).notices)


def test_times_and_durations_are_seconds(save):
    rows = [
        ["woke", "slept", "class"],
        [time(7, 30), timedelta(days=1, seconds=5), "p"],
        [time(0, 0, 1, 500_000), timedelta(minutes=2), "q"],
        [datetime(1900, 1, 1, 1), timedelta(0), "p"],
    ]
    table = read_labelled(save(rows))
    assert table.X.to_dict("list") == {"woke": [27_000, 1.5, 90_000], "slept": [86_405, 120, 0]}
    assert "Turned the times in column 'woke' into seconds." in table.notices
