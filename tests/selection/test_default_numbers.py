"""The default on a numeric target. Most tables have 12 usable columns, so that the tests share one compilation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold

from jaxfs import FeatureSelector, SeededCHC, score_subsets
from jaxfs.selection import sampling

N = 400
ROWS = np.arange(N)
PLANTED = ["x0", "x1", "x2"]


def noise(n_rows=N, n_features=12, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_features))).add_prefix("x")


X = noise()
ERRORS = np.random.default_rng(1).normal(size=N)
y = (X.x0 + X.x1 + X.x2).to_numpy() + ERRORS / 2


def fit(X, y, sample_weight=None, trials=200, **options):
    selector = FeatureSelector(SeededCHC(trials=trials), random_state=0, **options)
    return selector.fit(X, y, sample_weight=sample_weight).result_


def test_a_plain_table_gives_its_planted_features_its_r2_and_no_notice():
    result = FeatureSelector(random_state=0, model="neighbours").fit(X, y).result_
    assert (result.selected, result.task, result.scoring, result.notices) == (PLANTED, "regression", "r2", ())
    expected = score_subsets(X, y, result.support, "smooth", "loo")[0]
    assert result.score == result.history["score"].iloc[-1] == pytest.approx(expected)


TAILS = {
    "light": lambda y: y,
    "skewed": lambda y: np.exp(y / 2),
    "wild": lambda y: np.where(np.arange(len(y)) % 150, y, 1e6),
    "mostly zero": lambda y: np.maximum(y - np.quantile(y, 0.6), 0),
}


@pytest.mark.parametrize("tails", TAILS)
def test_linear_curved_and_interacting_features_are_found(tails):
    values, target = make_friedman1(1000, 24, noise=1, random_state=0)
    assert fit(values, TAILS[tails](target), trials=100).support.tolist() == [True] * 5 + [False] * 19


@pytest.mark.slow
def test_a_wide_table_keeps_little_of_its_noise():
    wide = noise(150, 600)
    selected = fit(wide, wide.x0 + wide.x1 + wide.x2 + ERRORS[:150] / 2).selected
    assert selected[:3] == PLANTED
    assert len(selected) <= 6


@pytest.mark.parametrize(("scoring", "power"), [("r2", 0), ("mse", 2), ("mae", 1)])
def test_the_targets_units_change_only_the_units_of_the_score(scoring, power):
    hard = y + 4 * ERRORS
    plain = fit(X, hard, scoring=scoring, model="neighbours")
    assert plain.selected == fit(X, hard, model="neighbours").selected
    assert plain.score == pytest.approx(score_subsets(X, hard, plain.support, "smooth", "loo", scoring)[0])
    for unit, offset in (1e-9, 0), (1e9, 0), (1, 1e6):
        moved = fit(X, hard * unit + offset, scoring=scoring, model="neighbours")
        assert moved.selected == plain.selected
        assert moved.score / unit**power == pytest.approx(plain.score, rel=1e-5)
        np.testing.assert_allclose(moved.trade_off["score"] / unit**power, plain.trade_off["score"], 1e-5)


def test_a_penalty_is_in_the_units_of_the_score():
    def size(penalty):
        return FeatureSelector(SeededCHC(trials=200, size_penalty=penalty), scoring="rmse", random_state=0)

    assert [len(size(each).fit(X, 1000 * y).result_.selected) for each in (30, 30_000)] == [3, 1]


def test_constraints_runs_and_a_given_cv_are_kept():
    table, cv = X.assign(leak=y, number=ROWS), KFold(3)
    result = fit(
        table,
        y,
        include=["number"],
        exclude=["leak"],
        min_features=3,
        max_features=3,
        n_runs=2,
        cv=cv,
        model="neighbours",
    )
    assert (result.masks.sum(axis=1) == 3).all()
    assert {"number"} < set(result.selected) < {"number", *PLANTED}
    assert result.score == pytest.approx(score_subsets(table, y, result.support, "smooth", cv)[0])


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    def interrupt(progress):
        seen.append(progress)
        if len(seen) == 3:
            raise KeyboardInterrupt

    seen, options = [], {"scoring": "mse", "checkpoint": tmp_path / "run"}
    target, whole = 1e6 * (y + 4 * ERRORS), []
    expected = fit(X, target, scoring="mse", callbacks=whole.append)
    with pytest.raises(KeyboardInterrupt):
        fit(X, target, callbacks=interrupt, **options)
    assert len(seen) < len(whole)
    for _ in "resumed", "finished":
        result = fit(X, target, **options)
        assert (result.selected, result.score, result.trials) == (expected.selected, expected.score, 200)


def test_a_leak_is_pointed_out_but_a_strong_measurement_is_not():
    (notice,) = fit(X.assign(x5=np.exp(y / 4), x6=y + ERRORS[::-1] / 2), y).notices
    assert notice.startswith("Predicts the target almost perfectly alone: 'x5'.")


@pytest.mark.parametrize("blur", [0, 0.1])
def test_copied_rows_do_not_flatter_the_score(blur):
    rows = ROWS % 100
    result = fit(X.iloc[rows], ERRORS[rows] + blur * ERRORS[::-1])
    assert result.score < 0.25
    assert result.notices == ("Exact copies of other rows: 300 of 400. Each stays in its original's fold.",)


def test_weights_decide_which_rows_matter_but_a_few_cannot_dominate_the_rest():
    mixed = np.where(ROWS % 2, X.x3, X.x4)
    assert fit(X, mixed, np.where(ROWS % 2, 1, 1e-3)).selected == ["x3"]
    result = fit(X, y, np.where(ROWS < 3, 1e6, 1))
    assert result.selected == PLANTED
    assert result.notices[0].startswith(
        "Trimmed the weights of 3 of 400 rows, which would dominate the rest:"
    )


def test_a_sample_reports_the_score_of_the_whole_table(monkeypatch):
    """Most rows are 0 and easy, but half of the sample is not, so its plain error would be several times larger."""
    monkeypatch.setattr(sampling, "_RANKED_ROWS", (1000, 1000))
    monkeypatch.setattr(sampling, "_SEARCHED_ROWS", (1000, 1000))
    tall = noise(5000)
    target = np.where(tall.x0 > 1.3, 5 + np.random.default_rng(1).normal(size=5000), 0)
    result = fit(tall, target, scoring="mse", trials=100, model="neighbours")
    assert result.selected == ["x0"]
    assert result.notices[0].startswith("Sampled rows by quantile of the target: 1,000 of 5,000")
    assert result.score == pytest.approx(
        score_subsets(tall, target, result.support, "smooth", "loo", "mse")[0], 0.25
    )
