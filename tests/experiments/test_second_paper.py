import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from experiments.second_paper import published, tables
from experiments.second_paper.__main__ import CLOSE, main, show_reproduction
from experiments.second_paper.folds import JavaRandom, stratified_sample, weka_folds
from experiments.second_paper.protocol import CrossValidation
from jaxfs.data.datasets import load_dataset


@pytest.fixture(scope="module")
def reference(beside_data):
    return lambda name: json.loads((beside_data("reference") / f"{name}.json").read_text())


def test_java_random_gives_javas_numbers():
    random = JavaRandom(42)
    assert [random.next_int(10) for _ in range(5)] == [0, 3, 8, 4, 0]


def test_folds_are_the_papers(reference):
    for name, repetitions in reference("paper_folds").items():
        fold_of = np.array([list(digits) for digits in repetitions], int)
        folds = weka_folds(load_dataset(name)[1], repeats=10)
        assert len(folds) == 100
        for (repetition, fold), (train, query) in zip(np.ndindex(10, 10), folds, strict=True):
            tested = fold_of[repetition] == fold
            np.testing.assert_array_equal(np.sort(query), np.flatnonzero(tested), name)
            np.testing.assert_array_equal(train, np.flatnonzero(~tested), name)


def test_published_figures_are_typed_correctly(reference):
    paper = reference("paper_tables")["paper_2"]
    assert {name: tuple(row.values()) for name, row in paper["table_a"].items()} == published.TABLE_A
    for letter, typed in zip("bcd", (published.TABLE_B, published.TABLE_C, published.TABLE_D), strict=True):
        assert typed == {
            name: tuple(row[model]["published"] for model in ("naive_bayes", "c45", "knn"))
            for name, row in paper[f"table_{letter}"]["rows"].items()
        }


def test_a_sample_keeps_the_classes_in_proportion():
    y = pd.Series(np.repeat(["a", "b", "c"], [60, 30, 10]))
    rows = stratified_sample(y, 20)
    assert len(set(rows)) == 20
    assert y[rows].value_counts().to_dict() == {"a": 12, "b": 6, "c": 2}
    np.testing.assert_array_equal(stratified_sample(y, 500), np.arange(100))


@pytest.mark.parametrize(
    "select",
    [CrossValidation.select_by_cfs, lambda cv: cv.select_by_wrapper("best_first", "naive_bayes", 30)],
)
def test_selection_never_sees_a_folds_queries(select):
    """The first column decides the class in the training rows, and the second in the far more queries."""
    rng = np.random.default_rng(0)
    y, X = pd.Series(np.arange(400) % 2), pd.DataFrame(rng.normal(size=(400, 2)))
    train, query = np.split(rng.permutation(400), [40])
    X.iloc[train, 0] += 20 * y.to_numpy()[train]
    X.iloc[query, 1] += 20 * y.to_numpy()[query]
    cv = CrossValidation(X, y, [(train, query)])
    masks = select(cv).masks
    assert masks.tolist() == [[True, False]]
    assert cv.pooled_percent("naive_bayes", masks) < 60


@pytest.mark.parametrize(
    ("measure", "theirs"), [(tables.table_b, published.TABLE_B), (tables.table_c, published.TABLE_C)]
)
@pytest.mark.slow
def test_small_sets_give_the_papers_figures(measure, theirs, data_folder):
    names = ["contact-lenses", "iris"]
    np.testing.assert_allclose(measure(names), [theirs[name] for name in names], atol=CLOSE)


def test_misses_are_counted_and_named(capsys):
    show_reproduction("Table", pd.DataFrame({"x": [70.4], "y": [69.4]}, ["set"]), {"set": (70, 70)})
    printed = capsys.readouterr().out
    assert "70.40 (70.00)" in printed
    assert printed.endswith("1 of 2 cells are within 0.5 points of the paper's.\n  set, y: -0.60\n")


@pytest.mark.slow
def test_the_command_prints_the_chosen_tables_and_draws_their_figures(data_folder, tmp_path, capsys):
    main(["--tables", *"adef", "chc", "--datasets", "iris", "--trials", "60", "--out", str(tmp_path)])
    printed = capsys.readouterr().out
    assert [letter for letter in "abcdef" if f"Table {letter}:" in printed] == list("adef")
    for cell in ("150 (150)", "72.67 (72.67)", "61 (61)", "93 (93)", "EDT, CHC"):
        assert cell in printed
    for letter in "ghi":
        assert imread(tmp_path / f"figure-{letter}.png").std() > 0


def test_a_missing_data_set_is_explained(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JAXFS_DATA", str(tmp_path))
    with pytest.raises(SystemExit, match="1"):
        main(["--tables", "a", "--datasets", "weather"])
    assert "Put weather.numeric.arff in a folder" in capsys.readouterr().err


def test_a_bad_budget_is_refused_before_any_table_runs(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--trials", "0"])
    assert "--trials must be at least 1" in capsys.readouterr().err
