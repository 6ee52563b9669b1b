from experiments.calibration import relevant


def test_the_calibration_resumes_and_counts_false_discoveries(tmp_path, monkeypatch):
    path, asked = tmp_path / "records.jsonl", []

    def first_four(table, seed):
        asked.append(seed)
        return 0.07 + (table.null.cumsum() > 2)

    monkeypatch.setitem(relevant.METHODS, "jaxfs", first_four)
    for n_tables in 1, 3:
        relevant.complete(path, ["interaction"], n_tables, "jaxfs")
    assert asked == [0, 1, 2]
    row = list(relevant.report(relevant.read(path)))[-1]
    assert row == "| interaction | 3 | 0.000 ± 0.000 | 0.500 ± 0.000 | 0.500 ± 0.000 | 100% | 100% |"
