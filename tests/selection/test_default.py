"""Most tables here leave 12 usable columns, so that the tests share one compilation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxfs
from jaxfs import CHC, EDT, FeatureSelector, PerRun, SeededCHC, SmoothNeighbours, score_subsets
from jaxfs.selection import sampling
from jaxfs.selection.default import for_neighbours
from jaxfs.selection.registry import make_pair

N = 400
ROWS = np.arange(N)


def noise(n_rows=N, n_features=12, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, n_features))
    return pd.DataFrame(values).add_prefix("x")


X = noise()
y = (X.x0 + X.x1 + X.x2 > 0).to_numpy().astype(int)
PLANTED = ["x0", "x1", "x2"]


def fit(X, y, groups=None, sample_weight=None, **options):
    return FeatureSelector(random_state=0, **options).fit(X, y, groups, sample_weight).result_


def notice(result, words):
    (found,) = (each for each in result.notices if words in each)
    return found


@parametrize_with_checks([FeatureSelector(random_state=0)])
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_plain_table_gives_its_planted_features_a_familiar_score_and_no_notice():
    result = fit(X, y, model="neighbours")
    assert (result.selected, result.scoring, result.notices) == (PLANTED, "accuracy", ())
    expected = score_subsets(X, y, result.support, "smooth", "loo")[0]
    assert result.score == result.history["score"].iloc[-1] == pytest.approx(expected)


def test_naming_the_search_or_the_evaluator_gives_the_papers_algorithms():
    for pair in ("chc", "auto"), ("auto", "edt"):
        assert tuple(map(type, make_pair(*pair))) == (CHC, EDT)


def test_units_and_offsets_change_nothing():
    hard = y ^ (np.random.default_rng(1).random(N) < 0.3)
    plain, moved = fit(X, hard), fit(X * np.geomspace(1e-6, 1e9, 12) + np.geomspace(1e-2, 1e13, 12), hard)
    assert (plain.selected, plain.score) == (moved.selected, moved.score)


def test_wild_cells_codes_and_skew_lose_no_feature():
    spoilt = X.assign(x0=X.x0.mask(ROWS == 5, 1e30), x1=X.x1.mask(ROWS % 10 == 0, -9999), x2=np.exp(5 * X.x2))
    assert fit(spoilt, y).selected == PLANTED


@pytest.mark.parametrize(
    "known", [X.x7, 1.0, pd.Categorical(ROWS % 3)], ids=["numeric", "constant", "nominal"]
)
def test_missingness_carries_signal(known):
    missing = np.random.default_rng(1).random(N) < 0.5
    table = X.assign(x7=known)
    assert fit(table.assign(x7=table.x7.mask(missing)), missing).selected == ["x7"]


def test_a_feature_that_only_a_rare_class_needs_is_kept():
    rare = ROWS < 6
    result = fit(X.assign(x9=X.x9 + 5 * rare), np.where(rare, 2, X.x0 > 0))
    assert {"x0", "x9"} <= set(result.selected)
    assert result.scoring == "balanced_accuracy"


@pytest.mark.parametrize("search", ["auto", "gates"])
@pytest.mark.parametrize("kind", [int, "category"])
@pytest.mark.slow
def test_a_parity_of_three_among_thirty_noise_columns_is_found(search, kind):
    bits = (noise(600, 33) > 0).astype(int)
    assert fit(bits.astype(kind), (bits.x3 + bits.x11 + bits.x20) % 2, search=search).selected == [
        "x3",
        "x11",
        "x20",
    ]


@pytest.mark.slow
def test_a_wide_table_keeps_little_of_its_noise():
    wide, labels = noise(120, 600), np.arange(120) % 2
    wide.iloc[:, :4] += 1.3 * labels[:, None]
    support = fit(wide, labels).support
    assert support[:4].all()
    assert support.sum() <= 8


def test_constants_and_row_ids_are_set_aside_and_named():
    order = np.argsort(y, kind="stable")  # so that the row number gives the class away
    table = X.iloc[order].assign(one=1, empty=np.nan, number=ROWS, name=[f"row {row}" for row in ROWS])
    result = fit(table, y[order])
    assert result.selected == PLANTED
    assert result.notices == (
        "Set aside as row names: 'name'. If one is a real feature, name it in keep.",
        "Set aside as row numbers or times of entry: 'number'. If one is a real feature, name it in keep.",
        "Set aside as constant: 'one', 'empty'.",
    )


def test_sorting_by_a_measurement_in_whole_units_changes_nothing():
    table = X.assign(x0=(X.x0 * 1e6).round())
    order = np.argsort(table.x0.to_numpy())
    result, unsorted = fit(table.iloc[order], y[order], model="neighbours"), fit(X, y, model="neighbours")
    assert (result.selected, result.score, result.notices) == (PLANTED, pytest.approx(unsorted.score), ())
    result = fit(table.iloc[order], y[order])
    assert (result.selected, result.notices) == (PLANTED, ())


@pytest.mark.parametrize(("weight", "n_heavy"), [(1e3, 1), (1e9, 1), (1e4, 5)])
def test_a_few_dominant_weights_do_not_choose_the_features(weight, n_heavy):
    result = fit(X, y, sample_weight=np.where(n_heavy > ROWS, weight, 1))
    assert result.selected == PLANTED
    assert result.score > 0.9
    assert f"{weight:g} counts as 10." in notice(result, f"weights of {n_heavy} of 400 rows")


def test_the_weights_of_a_stratum_or_a_survey_stand():
    for weights in np.where(ROWS < 60, 500, 1), np.random.default_rng(1).lognormal(size=N):
        result = fit(X, y, sample_weight=weights, scoring="accuracy", search="gates")
        expected = score_subsets(X, y, result.support, "smooth", "loo", "accuracy", sample_weight=weights)
        assert (result.score, result.notices) == (pytest.approx(expected[0]), ())


def test_a_table_with_nothing_usable_says_so():
    assert notice(fit(np.ones((20, 1)), np.arange(20) % 2), "No usable column")
    assert notice(fit(X[["x0"]].assign(one=1), y, min_features=2, search="gates"), "set aside are kept")


def test_a_column_set_aside_is_named_if_the_constraints_bring_it_back():
    result = fit(X.assign(number=ROWS), y, search="gates", feature_groups=[["x0", "number"]])
    assert result.selected == [*PLANTED, "number"]
    assert notice(result, "set aside are kept: 'number'.")


def test_the_trade_off_offers_no_column_that_was_set_aside():
    table = fit(X.assign(one=1, number=ROWS), y, search="gates").trade_off
    assert table["features"].iloc[-1] == list(X.columns)


def test_a_placeholder_row_does_not_drown_the_others():
    rows = np.append(ROWS, np.full(2 * N, np.abs(X[PLANTED].sum(axis=1)).argmin()))
    result = fit(X.iloc[rows], y[rows])
    assert result.selected == PLANTED
    assert notice(result, "A row occurs 801 times")


@pytest.mark.parametrize("cv", ["auto", 5])
def test_copied_rows_do_not_flatter_the_score(cv):
    labels = np.random.default_rng(1).integers(0, 2, 200)
    result = fit(pd.concat([X[:200]] * 3).assign(number=np.arange(600)), np.tile(labels, 3), cv=cv)
    assert result.score < 0.7
    assert notice(result, "copies of other rows: 400 of 600. Each stays")


def test_rows_that_coincide_by_chance_are_not_copies():
    bits = (X.iloc[:, :3] > 0).astype(int)
    result = fit(bits, bits.sum(axis=1) % 2)
    assert (result.selected, result.score, result.notices) == (PLANTED, 1, ())


def test_a_leak_is_pointed_out():
    assert "'x5'" in notice(fit(X.assign(x5=y ^ (ROWS < 3)), y), "almost perfectly")


def test_groups_are_left_out_whole_whether_found_or_given():
    patients = ROWS // 8
    table = noise(50).iloc[patients] + 0.05 * X.to_numpy()
    labels = np.random.default_rng(1).integers(0, 2, 50)[patients]
    assert "'x0'" in notice(fit(table.assign(x0=patients), labels), "Set aside as row numbers")
    assert fit(table, labels, screen=False).score > 0.95
    assert fit(table, labels).score == fit(table, labels, patients).score < 0.85


def test_weights_decide_which_rows_matter():
    labels = np.where(ROWS % 2, X.x3 > 0, X.x4 > 0)
    assert fit(X, labels, sample_weight=np.where(ROWS % 2, 1, 1e-3)).selected == ["x3"]
    assert fit(X, labels, sample_weight=ROWS % 2 == 0).selected == ["x4"]


def test_constraints_and_runs_are_kept():
    table = X.assign(leak=y, number=ROWS)
    result = fit(table, y, include=["number"], exclude=["leak"], min_features=3, max_features=3, n_runs=2)
    assert (result.masks.sum(axis=1) == 3).all()
    assert "number" in result.selected
    assert set(result.selected) < {"number", *PLANTED}


@pytest.mark.parametrize(
    ("cv", "scoring"), [([(ROWS[:200], ROWS[250:])], "accuracy"), (KFold(3), "f1_macro"), (3, "roc_auc")]
)
def test_a_given_cv_and_scoring_are_what_the_score_means(cv, scoring):
    result = fit(X, y, cv=cv, scoring=scoring, model="neighbours")
    assert result.scoring == scoring
    assert result.score == pytest.approx(score_subsets(X, y, result.support, "smooth", cv, scoring)[0])
    assert set(PLANTED) <= set(result.selected)


def test_each_run_is_scored_on_its_own_validation():
    cvs = [[(ROWS[:200], ROWS[200:])], [(ROWS[200:], ROWS[:200])]]
    result = fit(X, y, cv=PerRun(cvs), n_runs=2, model="neighbours")
    expected = [
        score_subsets(X, y, mask, "smooth", cv)[0] for mask, cv in zip(result.masks, cvs, strict=True)
    ]
    np.testing.assert_allclose(result.runs["score"], expected)


@pytest.mark.parametrize("cv", ["auto", KFold(3)])
def test_a_tall_table_is_sampled_by_class_and_says_so(cv, monkeypatch):
    monkeypatch.setattr(sampling, "_RANKED_ROWS", (N, N))
    monkeypatch.setattr(sampling, "_SEARCHED_ROWS", (300, 300))
    tall = noise(20_000)
    result = fit(tall, tall.x0 + tall.x1 + tall.x2 > 4, cv=cv, model="neighbours")
    assert result.selected == PLANTED
    assert notice(result, "400 of 20,000 to rank the features, and 300 to search")


@pytest.mark.parametrize(
    ("full_rows", "search", "trials"),
    [(N, "auto", 1500), (320, "auto", 960), (100, "auto", 500), (100, SeededCHC(trials=1500), 1500)],
)
def test_more_rows_get_fewer_trials_unless_the_user_chose_a_number(full_rows, search, trials, monkeypatch):
    monkeypatch.setattr(for_neighbours, "_FULL_SEARCH_ROWS", full_rows)
    result = fit(X, y, search=search, model="neighbours")
    assert (result.selected, result.trials) == (PLANTED, trials)


@pytest.mark.slow
def test_the_search_runs_compiled_around_the_xla_kernel():
    search = SeededCHC(trials=100)
    result = fit(X, y, search=search, evaluator=SmoothNeighbours(backend="xla"))
    assert (result.selected, result.backend, result.trials) == (PLANTED, "xla", 100)
    assert search.departure_penalty is None


def test_gates_train_in_batches_on_a_tall_table():
    tall = noise(5000)
    assert fit(tall, tall.x4 * tall.x7 > 0, search="gates").selected == ["x4", "x7"]


def test_the_recorded_settings_repeat_a_run_whose_trials_were_cut(monkeypatch):
    monkeypatch.setattr(for_neighbours, "_FULL_SEARCH_ROWS", 100)
    result = fit(X, y, model="neighbours")
    settings = dict(result.provenance.settings)
    for part in "search", "evaluator":
        settings[part] = getattr(jaxfs, settings[part]["class"])(**settings[part]["options"])
    again = jaxfs.FeatureSelector(**settings, random_state=result.seed).fit(X, y).result_
    assert (again.trials, again.selected, again.score) == (result.trials, result.selected, result.score)
    assert result.trials <= 500
