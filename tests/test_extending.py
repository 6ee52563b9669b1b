"""Parts that are defined outside jaxfs, as the manual's guide defines them, work like its own."""

import itertools
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs
from tests.test_docs import ROOT, examples_in

SEARCH, EVALUATOR, METRIC = examples_in(ROOT / "docs/extend.md")[:3]
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(120, 8))).add_prefix("x")
y = np.where(X.x1 - X.x5 + 0.3 * rng.normal(size=120) > 0.5, "ill", "well")


@pytest.fixture(scope="module")
def guide():
    exec("\n".join([SEARCH, EVALUATOR, METRIC]), names := {"__name__": __name__})
    return SimpleNamespace(**names)


@pytest.mark.parametrize("example", [SEARCH, EVALUATOR, METRIC], ids=["search", "evaluator", "metric"])
def test_each_part_takes_under_40_lines(example):
    assert len(example.splitlines()) < 40


def test_the_parts_are_assessed_and_resume_from_a_checkpoint(guide, tmp_path, monkeypatch):
    selector = jaxfs.FeatureSelector(guide.HillClimbing(), guide.NearestMean(), scoring=guide.WorstRecall())
    calls, predict, stop_at = itertools.count(), guide.NearestMeanPredictor.probabilities, None

    def counted(self, masks):
        if next(calls) == stop_at:
            raise KeyboardInterrupt
        return predict(self, masks)

    def assess(checkpoint=None):
        first = next(calls)
        return jaxfs.assess(selector, X, y, 3, checkpoint=checkpoint), next(calls) - first - 1

    monkeypatch.setattr(guide.NearestMeanPredictor, "probabilities", counted)
    whole, n_calls = assess()
    assert (whole.scoring, whole.model) == ("WorstRecall", "NearestMean")
    assert whole.masks[:, [1, 5]].all()
    assert whole.score > 0.75 > whole.random_score

    stop_at = next(calls) + n_calls // 2
    with pytest.raises(KeyboardInterrupt):
        assess(path := tmp_path / "checkpoint")
    resumed, n_later_calls = assess(path)
    pd.testing.assert_frame_equal(resumed.folds, whole.folds)
    np.testing.assert_array_equal(resumed.masks, whole.masks)
    assert 0 < n_later_calls < 0.6 * n_calls
    with pytest.raises(ValueError, match="temperature"):
        jaxfs.assess(selector.set_params(evaluator__temperature=2), X, y, 3, checkpoint=path)


def test_the_search_keeps_to_the_constraints(guide):
    constraints = {"max_features": 3, "include": ["x0"], "exclude": ["x5"], "feature_groups": [["x1", "x2"]]}
    selector = jaxfs.FeatureSelector(guide.HillClimbing(), "naive_bayes", random_state=0, **constraints)
    assert selector.fit(X, y).result_.selected == ["x0", "x1", "x2"]


def test_the_evaluator_and_the_metric_score_as_scikit_learn_does(guide):
    cv, mask = StratifiedKFold(4), np.arange(8) % 4 == 1
    predicted = cross_val_predict(
        make_pipeline(StandardScaler(), NearestCentroid()), X.loc[:, mask], y, cv=cv
    )
    (score,) = jaxfs.score_subsets(X, y, mask, guide.NearestMean(), cv, guide.WorstRecall())
    assert score == pytest.approx(recall_score(y, predicted, average=None).min())


def test_a_metric_scores_a_scikit_learn_model(guide):
    worst = make_scorer(lambda truth, predicted: recall_score(truth, predicted, average=None).min())
    (score,) = jaxfs.score_subsets(X, y, [True] * 8, GaussianNB(), 4, guide.WorstRecall(), n_jobs=1)
    assert score == pytest.approx(cross_val_score(GaussianNB(), X, y, cv=4, scoring=worst).mean())


class MissedCases(jaxfs.Metric):
    def score(self, predicted, folds):
        missed = (folds.classes[folds.labels] == "ill") & (folds.classes[predicted] != "ill")
        return -(missed * folds.shares).sum(axis=(1, 2))


@pytest.mark.parametrize("evaluator", ["naive_bayes", GaussianNB()], ids=str)
def test_a_metric_finds_a_class_by_name_in_any_order(evaluator):
    predicted = cross_val_predict(GaussianNB(), X[["x1"]], y, cv=4)
    for classes in y, pd.Categorical(y, ["well", "ill"]):
        (score,) = jaxfs.score_subsets(X[["x1"]], classes, [True], evaluator, 4, MissedCases(), n_jobs=1)
        assert score == pytest.approx(-np.mean((y == "ill") & (predicted != "ill")))


class LogLikelihood(jaxfs.Metric):
    needs = "probabilities"

    def __init__(self, scale=1.0):
        self.scale = scale

    def score(self, outputs, truth):
        of_truth = np.take_along_axis(outputs, truth.labels[None, :, :, None], axis=3)[..., 0]
        return self.scale * (np.log(np.maximum(of_truth, 1e-300)) * truth.shares).sum(axis=(1, 2))


@pytest.mark.parametrize("evaluator", ["naive_bayes", GaussianNB()], ids=str)
def test_a_metric_may_need_probabilities(evaluator):
    own, named = (
        jaxfs.score_subsets(X, y, np.eye(8), evaluator, scoring=each, n_jobs=1)
        for each in (LogLikelihood(), "neg_log_loss")
    )
    np.testing.assert_allclose(own, named)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_a_metrics_scale_changes_no_subset(scale):
    plain, scaled = (
        jaxfs.FeatureSelector(
            jaxfs.CHC(trials=200), "naive_bayes", scoring=LogLikelihood(each), random_state=0
        )
        .fit(X, y)
        .result_
        for each in (1.0, scale)
    )
    assert scaled.selected == plain.selected
    assert scaled.score == pytest.approx(plain.score * scale, rel=1e-5)


@dataclass
class Favourites:
    """A ranking that cannot be hashed, and gives NaN as a correlation may."""

    columns: list[int]

    def __call__(self, dataset, n_threads):
        return np.where(np.isin(np.arange(dataset.n_features), self.columns), 1.0, np.nan)


@pytest.mark.parametrize("search", [jaxfs.Ranker(size=2), jaxfs.SeededCHC(trials=64)], ids=repr)
def test_a_ranking_orders_the_features(search):
    selector = jaxfs.FeatureSelector(search, min_features=2, random_state=0)
    assert selector.set_params(search__measure=Favourites([2, 6])).fit(X, y).result_.selected == ["x2", "x6"]


def test_parts_that_break_their_contract_are_refused():
    with pytest.raises(ValueError, match=r"an instance of jaxfs\.Metric"):
        jaxfs.FeatureSelector(scoring=MissedCases).fit(X, y)
    with pytest.raises(ValueError, match="one score for each of the 8 features"):
        jaxfs.FeatureSelector(jaxfs.Ranker(measure=lambda dataset, n_threads: [1, 2])).fit(X, y)
    with pytest.raises(TypeError, match="must subclass StepwiseSearch or GeneticSearch"):
        jaxfs.FeatureSelector(type("Bare", (jaxfs.Search,), {"trials": 10})()).fit(X, y)
