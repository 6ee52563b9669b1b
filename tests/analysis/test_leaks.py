"""Pure noise scores at chance however its rows were filed or repeated, and real measurements survive screening."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest

import jaxfs
from jaxfs.cli import main as cli
from jaxfs.data.readers import read_labelled

N = 300
ROWS = np.arange(N)
SELECTORS = {"default": jaxfs.FeatureSelector(), "named": jaxfs.FeatureSelector("forward", "knn")}


def noise(rng, n_rows=N):
    return pd.DataFrame(rng.normal(size=(n_rows, 7))).add_prefix("n")


def filed(column, shuffle=False):
    """Noise that was entered class by class, or in batches of one class."""

    def make(rng):
        X, y = noise(rng).assign(entry=column(rng)), ROWS * rng.choice([2, 6, 10]) // N % 2
        order = rng.permutation(N) if shuffle else ROWS
        return X.iloc[order], y[order]

    return make


def times(rng):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 3000, N).cumsum(), unit="s")


def cases(rng, n_cases, jitter, name_of):
    """Noise with several rows for each case, and each row's case."""
    case = rng.permutation(N) % n_cases
    X = noise(rng, n_cases).iloc[case].reset_index(drop=True) + jitter * noise(rng)
    X = X if name_of is None else X.assign(who=[name_of(each) for each in rng.permutation(9999)[case]])
    return X, case


def repeated(n_cases, jitter, name_of=None):
    """Cases of random classes, with several rows each."""

    def make(rng):
        X, case = cases(rng, n_cases, jitter, name_of)
        return X, rng.permutation(n_cases)[case] % 2

    return make


LEAKS = {
    "counter": filed(lambda rng: ROWS + 1),
    "shuffled counter": filed(lambda rng: ROWS + 1000, shuffle=True),
    "shuffled counter with repeats": filed(lambda rng: ROWS // 2, shuffle=True),
    "counter with ties and gaps": filed(lambda rng: rng.integers(0, 4, N).cumsum()),
    "falling fractions": filed(lambda rng: -rng.exponential(0.01, N).cumsum()),
    "times": filed(times),
    "shuffled times": filed(times, shuffle=True),
    "dates": filed(lambda rng: pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS // 10, unit="D")),
    "exact copies": repeated(100, 0),
    "near copies": repeated(60, 1e-6),
    "jittered copies": repeated(60, 0.1),
    "numeric ids": repeated(60, 0.6, int),
    "text ids": repeated(60, 0.6, "P{}".format),
    "text ids that seldom repeat": repeated(180, 0.3, "P{}".format),
}


def through_a_file(X, y, folder):
    X.assign(label=y).to_csv(folder / "table.csv", index=False)
    return read_labelled(folder / "table.csv")[:2]


@pytest.mark.parametrize("search", SELECTORS)
@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.slow
def test_noise_scores_at_chance(leak, search, tmp_path):
    scores = []
    for seed in range(2):
        X, y = LEAKS[leak](np.random.default_rng(seed))
        X, y = through_a_file(X, y, tmp_path) if seed else (X, y)
        report = jaxfs.assess(SELECTORS[search], X, y, cv=3, n_random=0)
        scores.append((report.score, report.baseline_score))
    assert np.mean(scores, axis=0).max() < 0.6


@pytest.mark.parametrize("leak", ["counter", "near copies", "numeric ids"])
def test_those_tables_leak_without_screening(leak):
    selector = jaxfs.FeatureSelector("forward", "knn", screen=False)
    assert jaxfs.assess(selector, *LEAKS[leak](np.random.default_rng(0)), cv=3, n_random=0).score > 0.69


@pytest.mark.parametrize("search", SELECTORS)
@pytest.mark.parametrize("leak", ["times", "exact copies", "near copies", "text ids"])
def test_the_search_itself_meets_no_leak_and_says_why(leak, search):
    selector = jaxfs.FeatureSelector(**SELECTORS[search].get_params() | {"random_state": 0})
    result = selector.fit(*LEAKS[leak](np.random.default_rng(0))).result_
    assert result.score < 0.72  # it is optimistic
    assert not {"entry", "who"} & set(result.selected)
    assert result.notices


def test_another_librarys_selector_meets_no_row_number():
    X, y = noise(np.random.default_rng(0)).assign(entry=ROWS), ROWS >= 150
    assert jaxfs.assess(SelectKBest(k=1), X, y, cv=3, n_random=0).score < 0.6
    assert jaxfs.assess(SelectKBest(k=1), X, y, cv=3, n_random=0, keep="entry").score > 0.95


def test_a_row_number_that_the_constraints_need_gives_nothing_away():
    X, y = noise(np.random.default_rng(0)).assign(entry=ROWS), ROWS >= 150
    selector = jaxfs.FeatureSelector("forward", "knn", min_features=8)
    assert selector.fit(X, y).result_.score < 0.6
    assert jaxfs.assess(selector, X, y, cv=3, n_random=0).score < 0.6


MEASUREMENTS = {
    "shuffled grid": lambda rng: rng.permutation(np.linspace(0, 10, N)),
    "Latin hypercube": lambda rng: (rng.permutation(N) + 0.5) / N,
    "sorted bell": lambda rng: np.sort(rng.normal(size=N)),
    "sorted bell in whole units": lambda rng: np.sort(rng.normal(170, 9, N).round())[::-1],
}


@pytest.mark.parametrize("search", SELECTORS)
@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_a_real_measurement_is_selected(kind, search, tmp_path):
    for seed, blur in enumerate([0, 0.4]):
        dose = MEASUREMENTS[kind](rng := np.random.default_rng(seed))
        X, y = noise(rng).assign(dose=dose), dose + blur * rng.normal(0, dose.std(), N) > np.median(dose)
        X, y = through_a_file(X, y, tmp_path) if seed else (X, y)
        report = jaxfs.assess(SELECTORS[search], X, y, cv=3, n_random=0)
        assert report.frequencies["dose"] == 1
        assert report.score > 0.75


@pytest.mark.parametrize("keep", ["dose", "DOSE", "7"])
def test_the_commands_keep_reaches_the_selector_and_the_assessment(keep, tmp_path, capsys):
    dose = (rng := np.random.default_rng(0)).permutation(N)
    noise(rng).assign(dose=dose, label=dose > 150).to_csv(tmp_path / "table.csv", index=False)
    options = f"--keep {keep} --search forward --evaluator knn --json"
    assert cli.main(["select", str(tmp_path / "table.csv"), *options.split()]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert "dose" in printed["selected"]
    assert printed["held_out_score"] > 0.9


def test_a_patient_column_in_a_file_of_labels_keeps_rows_together(tmp_path):
    X, y = LEAKS["text ids"](np.random.default_rng(0))
    X.index = [f"s{row}" for row in ROWS]
    X.drop(columns="who").to_csv(tmp_path / "table.csv", index_label="sample")
    X[["who"]].assign(label=y).to_csv(tmp_path / "labels.csv", index_label="sample")
    table = read_labelled(tmp_path / "table.csv", labels=tmp_path / "labels.csv")
    report = jaxfs.assess(SELECTORS["named"], table.X, table.y, cv=3, n_random=0)
    assert any("share a value of 'who'" in notice for notice in report.notices)


@pytest.mark.parametrize("share", [0.5, 0.2])
def test_a_few_misspelt_labels_do_not_sink_the_score(share):
    X = noise(np.random.default_rng(0))
    y = np.where(X.n0 < X.n0.quantile(share), "sick", "well")
    y[:3] = "sik", "wel", "sck"
    result = jaxfs.FeatureSelector(random_state=0).fit(X, y).result_
    assert result.score > 0.9
    assert any("'sck' (1), 'sik' (1), 'wel' (1)" in notice for notice in result.notices)
    assert jaxfs.assess(SELECTORS["named"], X, y, cv=3, n_random=0).score > 0.9


def test_the_commands_include_keeps_a_column_that_the_reader_would_set_aside(tmp_path, capsys):
    noise(np.random.default_rng(0)).assign(id=ROWS, label=ROWS % 2).to_csv(
        tmp_path / "table.csv", index=False
    )
    options = "--include id --search forward --evaluator knn --no-assess --json"
    assert cli.main(["select", str(tmp_path / "table.csv"), *options.split()]) == 0
    assert "id" in json.loads(capsys.readouterr().out)["selected"]


def drifting(column, shuffle=False):
    """Noise whose target was sorted, wandered, or came in batches as the rows were entered."""

    def make(rng, seed):
        steps = rng.normal(size=N)
        y = [np.sort(np.exp(steps)), steps.cumsum(), steps[ROWS // 20] + 0.3 * steps[::-1]][seed]
        order = rng.permutation(N) if shuffle else ROWS
        return noise(rng).assign(entry=column(rng)).iloc[order], y[order]

    return make


def measured_again(n_cases, jitter, name_of=None):
    """Cases with several rows each, which share all or most of a random number."""

    def make(rng, seed):
        X, case = cases(rng, n_cases, jitter, name_of)
        return X, rng.normal(size=n_cases)[case] + [0, 0.3, 0.6][seed] * rng.normal(size=N)

    return make


NUMERIC_LEAKS = {
    "counter": drifting(lambda rng: ROWS + 1),
    "shuffled counter": drifting(lambda rng: ROWS + 1000, shuffle=True),
    "falling fractions": drifting(lambda rng: -rng.exponential(0.01, N).cumsum()),
    "shuffled times": drifting(times, shuffle=True),
    "exact copies": measured_again(100, 0),
    "jittered copies": measured_again(60, 0.1),
    "numeric ids": measured_again(60, 0.6, int),
    "text ids": measured_again(60, 0.6, "P{}".format),
    "text ids that seldom repeat": measured_again(180, 0.3, "P{}".format),
}


@pytest.mark.parametrize("search", [pytest.param("default", marks=pytest.mark.slow), "named"])
@pytest.mark.parametrize("leak", NUMERIC_LEAKS)
def test_noise_explains_none_of_a_number(leak, search, tmp_path):
    for seed in range(3):
        X, y = NUMERIC_LEAKS[leak](np.random.default_rng(seed), seed)
        X, y = through_a_file(X, y, tmp_path) if seed == 1 else (X, y)
        report = jaxfs.assess(SELECTORS[search], X, y, cv=3, n_random=0)
        assert max(report.score, report.baseline_score) < 0.05


@pytest.mark.parametrize("leak", ["counter", "shuffled times", "jittered copies", "numeric ids"])
def test_those_tables_leak_a_number_without_screening(leak):
    selector = jaxfs.FeatureSelector("forward", "knn", screen=False)
    X, y = NUMERIC_LEAKS[leak](np.random.default_rng(1), 1)
    assert jaxfs.assess(selector, X, y, cv=3, n_random=0).score > 0.2


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_a_real_measurement_is_selected_in_a_table_sorted_by_its_numeric_target(kind):
    dose = MEASUREMENTS[kind](rng := np.random.default_rng(0))
    order = np.argsort(y := dose + 0.2 * rng.normal(0, dose.std(), N))
    report = jaxfs.assess(
        SELECTORS["named"], noise(rng).assign(dose=dose).iloc[order], y[order], cv=3, n_random=0
    )
    assert report.frequencies["dose"] == 1
    assert report.score > 0.85
