"""The gain's error and interval, and what the verdict makes of them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import LeaveOneOut
from sklearn.naive_bayes import GaussianNB

import jaxfs
from jaxfs.analysis.uncertainty import PAIRED, Estimate, Uncertainty
from jaxfs.analysis.verdict import Evidence, verdict

RNG = np.random.default_rng(0)
X = RNG.normal(size=(260, 4))
Y = X @ [2, 1, 0.5, 0] + RNG.normal(size=260)
TRAIN, QUERY = np.arange(200), np.arange(200, 260)
BEST = SelectKBest(f_regression, k=1)


def one_split(X=X, y=Y, cv=((TRAIN, QUERY),), **options):
    return jaxfs.assess(BEST, X, y, list(cv), **{"model": LinearRegression(), "n_random": 0} | options)


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (LinearRegression(), "mae"),
        (LinearRegression(), make_scorer(mean_absolute_error, greater_is_better=False)),
        (jaxfs.Linear(alpha=1e-9), "mae"),
    ],
)
def test_one_split_uses_the_rows_paired_losses(model, scoring):
    """There are as many parts as queries, so the jackknife gives the usual error of a mean."""
    report = one_split(model=model, scoring=scoring)
    with_one, with_all = (
        np.abs(LinearRegression().fit(table[TRAIN], Y[TRAIN]).predict(table[QUERY]) - Y[QUERY])
        for table in (X[:, :1], X)
    )
    error = stats.sem(with_all - with_one) * np.sqrt(1 + 60 / 200)
    assert report.gain_standard_error == pytest.approx(error, rel=1e-4)
    assert report.gain_interval == pytest.approx(stats.t.interval(0.95, 59, report.gain, error), rel=1e-4)
    assert report.outcome == "worse"


def test_copies_count_as_one_row():
    rows = np.r_[TRAIN, np.repeat(QUERY, 4)]
    grouped = one_split(X[rows], Y[rows], [(TRAIN, np.arange(200, 440))], scoring="mae")
    expected = one_split(scoring="mae").uncertainty.covariances
    np.testing.assert_allclose(grouped.uncertainty.covariances, expected, rtol=1e-3)


@pytest.mark.parametrize("cv", [[(TRAIN, QUERY)], 3, LeaveOneOut()])
@pytest.mark.parametrize("k", [1, 4])
def test_no_error_is_zero_though_every_row_is_right(cv, k):
    n_rows = 20 if isinstance(cv, LeaveOneOut) else 260
    y = np.arange(n_rows) % 2
    table = X[:n_rows] + np.outer(y, [50, 0, 0, 0])
    report = jaxfs.assess(SelectKBest(k=k), table, y, cv, model="naive_bayes", n_random=0)
    assert (report.score, report.gain) == (1, 0)
    assert (report.summary["standard_error"] > 0).all()
    # This is the rule of three, for an event that none of the rows showed.
    assert report.gain_interval[1] == pytest.approx(3 / report.folds["query_rows"].sum(), rel=0.03)
    assert ("kept all the features" in report.verdict) == (k == 4)


def test_a_spread_that_the_rows_do_not_explain_gets_nadeau_and_bengios_interval():
    folds = pd.DataFrame(RNG.random((5, 3)), columns=PAIRED)
    gains = folds["score"] - folds["baseline_score"]
    for covariance, freedom in (0, 55), (np.nan, 4):
        expected = stats.t.interval(0.95, freedom, gains.mean(), gains.std() * np.sqrt(1 / 5 + 1 / 4))
        uncertainty = Uncertainty(np.full((5, 3, 3), covariance), 55, 1e9, 1, 1 / 4)
        assert uncertainty.gain(folds)[2:] == pytest.approx(expected)


@pytest.mark.parametrize("n_folds", [3, 5])
@pytest.mark.parametrize("instability", [0, 1, 3])
def test_the_interval_covers_however_much_the_folds_fits_vary(n_folds, instability):
    rng, rows_alone = np.random.default_rng(0), np.tile(np.diag([1.0, 0, 0]), (n_folds, 1, 1))
    uncertainty = Uncertainty(rows_alone, 57, 2_000, 1, 1 / (n_folds - 1))
    gains = rng.normal(size=(200, n_folds)) * np.hypot(1, instability)
    estimates = [uncertainty.gain(pd.DataFrame({"score": each, "baseline_score": 0})) for each in gains]
    assert np.mean([each.low < 0 < each.high for each in estimates]) >= 0.88


def test_on_noise_no_signal_is_found_though_fewer_columns_overfit_less():
    table = RNG.normal(size=(260, 150))
    report = one_split(table, RNG.normal(size=260))
    assert report.gain_interval[0] > 0
    assert (report.outcome, report.helped) == ("no signal", False)
    assert report.verdict.startswith("No signal was found")


def test_a_model_that_hides_its_predictions_leaves_one_split_undecided():
    class Hidden(jaxfs.Evaluator):
        def bind(self, task):
            return jaxfs.SklearnModel(GaussianNB()).bind(task)

    report = jaxfs.assess(SelectKBest(k=1), X, Y > 0, [(TRAIN, QUERY)], model=Hidden(), n_random=0)
    assert np.isnan(report.gain_interval).all()
    assert report.verdict.startswith("One split cannot tell")


def evidence(model, low, high, signal=0.1, baseline_signal=0.1):
    def estimate(low, high):
        return Estimate((low + high) / 2, (high - low) / 4, low, high)

    return Evidence(
        model, 0.9, estimate(low, high), estimate(signal, 1), estimate(baseline_signal, 1), 0.02, False
    )


@pytest.mark.parametrize(
    ("headline", "others", "start", "end"),
    [
        (evidence("A", 0.01, 0.03), [], "Selection helped: A scores 0.0200 above", "+0.0100 to +0.0300)."),
        (evidence("A", -0.01, 0.03), [], "Selection did no harm beyond a margin of 0.0200", ")."),
        (
            evidence("A", -0.05, -0.01),
            [],
            "Selection did harm: A scores 0.0300 below",
            "-0.0500 to -0.0100).",
        ),
        (evidence("A", -0.05, 0.01), [], "There are too few rows", ")."),
        (evidence("A", 0.01, 0.03), [evidence("B", -0.03, 0.02)], "Selection helped", ")."),
        (
            evidence("A", 0.01, 0.03),
            [evidence("B", -0.02, -0.01)],
            "Selection does not suit",
            "but B scores 0.0150 below all features.",
        ),
        (
            evidence("A", 0.01, 0.03),
            [evidence("B", -0.09, 0.01)],
            "Selection may not suit",
            "but B scores 0.0400 below all features.",
        ),
        (evidence("A", 0.01, 0.03, 0, 0), [], "No signal was found", "the commonest class."),
        (evidence("A", -0.3, -0.2, 0), [], "No signal was found", "though A does with all features."),
        (evidence("A", 0.01, 0.03, 0, 0), [evidence("B", 0, 0.1)], "No signal was found", "though B does."),
    ],
)
def test_the_verdict_follows_the_intervals(headline, others, start, end):
    words = verdict(headline, others, "classification", False, 0.9)
    assert words.startswith(start)
    assert words.endswith(end)


def test_an_unstable_subset_points_to_the_list_of_relevant_features():
    copies = X[:, :1] + 0.5 * RNG.normal(size=(260, 60))
    report = jaxfs.assess(SelectKBest(f_regression, k=3), copies, Y, 2, model="linear", n_random=0)
    assert report.stability < 0.4
    assert "jaxfs relevant" in report.verdict
