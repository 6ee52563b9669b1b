import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import jaxfs

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(90, 6)), columns=list("abcdef"))
y = X["e"] + X["f"] > 0


class Fussy(ClassifierMixin, BaseEstimator):
    """Adds its columns up, unless ``fails`` objects to their names."""

    def __init__(self, fails):
        self.fails = fails

    def fit(self, X, y):
        if self.fails("".join(X.columns)):
            raise ArithmeticError("singular")
        return self

    def predict(self, X):
        return X.to_numpy().sum(axis=1) > 0


def fit(search, model, X=X, **options):
    return jaxfs.FeatureSelector(search, model, cv=3, n_jobs=1, random_state=0, **options).fit(X, y).result_


def has_a_or_b(names):
    return "a" in names or "b" in names


@pytest.mark.parametrize(
    "search",
    [
        *("forward", "backward", "bidirectional", "floating", "best_first", "beam", "exhaustive"),
        jaxfs.Floating(direction="backward"),
        jaxfs.BestFirst(direction="backward"),
        jaxfs.RandomSearch(variant="lvf", draws=300),
        jaxfs.CHC(trials=200, population=10),
    ],
    ids=str,
)
def test_failed_subsets_score_worst_with_one_notice(search, tmp_path):
    fit(search, Fussy(has_a_or_b)).save(tmp_path / "result.json")
    result = jaxfs.load_result(tmp_path / "result.json")
    assert (result.selected, result.score) == (["e", "f"], 1)
    assert ["ArithmeticError: singular" in notice for notice in result.notices] == [True]
    assert not any(map(has_a_or_b, result.trade_off["features"]))


def test_a_search_goes_on_through_a_size_that_always_fails():
    assert {"e", "f"} <= set(fit("forward", Fussy(lambda names: len(names) < 2)).selected)


def test_a_score_that_is_not_a_number_is_a_failure():
    result = fit(
        "forward", GaussianNB(), scoring=lambda model, X, y: np.nan if "e" in X else model.score(X, y)
    )
    assert "e" not in result.selected
    assert "scored nan" in result.notices[0]


@pytest.mark.parametrize("works_on", ["", "abcdef"])
def test_a_model_that_fails_on_all_is_refused_soon(works_on):
    tried = []
    with pytest.raises(ValueError, match=r"Fussy on the columns .* failed. ArithmeticError: singular"):
        fit("exhaustive", Fussy(lambda names: tried.append(names) or names != works_on))
    assert len(tried) < 30


def test_the_answer_is_never_a_failed_subset():
    with pytest.raises(ValueError, match=r"every subset.*singular"):
        fit("forward", Fussy(has_a_or_b), include=["a"])


def test_a_resumed_search_still_tells_of_its_failures(tmp_path):
    options = {"checkpoint": tmp_path / "kept"}
    fit("exhaustive", Fussy(has_a_or_b), callbacks=lambda progress: progress.generation == 2, **options)
    assert (
        fit("exhaustive", Fussy(has_a_or_b), **options).notices
        == fit("exhaustive", Fussy(has_a_or_b)).notices
    )


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("search", ["forward", "backward"])
@pytest.mark.parametrize("column", [np.where(y, "yes", "no"), X["e"].mask(X.index == 3)])
def test_a_kind_of_column_that_the_model_cannot_take_is_an_error(column, search, labelled):
    table = X.assign(g=column) if labelled else X.assign(g=column).set_axis(range(7), axis=1)
    with pytest.raises(ValueError, match="Encode and impute"):
        fit(search, GaussianNB(), table)
    assert not fit(search, GaussianNB(), table, exclude=[6]).notices


def test_a_model_that_takes_those_kinds_may_fail_on_a_column_of_them():
    encoder = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(sparse_output=False),
    )
    table = X.assign(rare=np.where(X.index == 7, "odd", "usual"), same="usual", empty=np.nan)
    with pytest.warns(UserWarning, match="Skipping features"):
        result = fit("forward", make_pipeline(encoder, LinearDiscriminantAnalysis()), table)
    assert {"e", "f"} <= set(result.selected)
    assert len(result.notices) == 1


def test_score_subsets_warns_once():
    with pytest.warns(FitFailedWarning, match="failed on 2 of") as warned:
        scores = jaxfs.score_subsets(X, y, np.eye(6), Fussy(has_a_or_b), n_jobs=1)
    assert np.isneginf(scores).tolist() == [True] * 2 + [False] * 4
    assert len(warned) == 1


def test_relevance_passes_over_failures_at_any_scale():
    def scorer(model, X, y):
        return 1e-12 * model.score(X, y)

    model, table = Fussy(lambda names: "a" in names), X[list("aef")]
    labels = jaxfs.relevance(table, y, model, 3, scorer, n_subsets=8, n_jobs=1)["relevance"]
    assert labels.isna().tolist() == [True, False, False]
    assert labels.iloc[1:].tolist() == ["weak", "weak"]


def test_an_assessment_gives_a_failed_baseline_no_score(tmp_path):
    selector = jaxfs.FeatureSelector("forward", Fussy(has_a_or_b), cv=2, n_jobs=1)
    for _ in range(2):
        report = jaxfs.assess(selector, X, y, cv=2, checkpoint=tmp_path / "kept")
        assert report.score == 1
        assert np.isnan(report.baseline_score)
        assert np.isfinite(report.summary).all(axis=None)
        assert "Fussy failed on all features in 2" in report.notices[-1]
