from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_classification, make_regression
from sklearn.feature_selection import RFE
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs

NUMBERS = make_regression(60, 12, n_informative=4, effective_rank=5, noise=1, random_state=0)
CLASSES = make_classification(90, 12, n_informative=5, n_classes=3, random_state=0)
CV, RIDGE = KFold(2), Ridge(alpha=0.01)


def selector(model=RIDGE, search=None, **options):
    return jaxfs.FeatureSelector(search or "elimination", model, cv=CV, n_jobs=1, random_state=0, **options)


@pytest.mark.parametrize(("model", "table"), [(RIDGE, NUMBERS), (RidgeClassifier(), CLASSES)])
@pytest.mark.parametrize(("size", "step"), [(1, 1), (5, 1), (4, 3), (2, 20)])
def test_equals_scikit_learns_rfe(model, table, size, step):
    model = make_pipeline(StandardScaler(), model)
    theirs = RFE(model, n_features_to_select=size, step=step, importance_getter=lambda each: each[-1].coef_)
    ours = selector(model, jaxfs.Elimination(size=size, step=step)).fit(*table)
    np.testing.assert_array_equal(ours.support_, theirs.fit(*table).support_)


def test_answers_with_the_best_subset_on_its_path():
    (X, y), path = NUMBERS, [np.arange(12)]
    for size in (9, 7, 6, 5, 4, 3, 2, 1):
        path.append(path[-1][np.sort(np.argsort(-abs(Ridge(0.01).fit(X[:, path[-1]], y).coef_))[:size])])
    scores = [cross_val_score(RIDGE, X[:, each], y, cv=CV).mean() for each in path]
    fitted = selector(search=jaxfs.Elimination(step=0.25)).fit(X, y)
    assert 0 < np.argmax(scores) < 8
    np.testing.assert_array_equal(fitted.get_support(indices=True), path[np.argmax(scores)])
    assert fitted.result_.score == pytest.approx(max(scores))
    assert fitted.result_.runs["trials"][0] == len(path)


@given(st.integers(0, 1000), st.sampled_from([None, 3]))
def test_every_subset_after_the_first_keeps_the_constraints(seed, trials):
    rng = np.random.default_rng(seed)
    groups, costs, importances = rng.integers(7, size=10), rng.integers(1, 5, 10), rng.random(10)
    least = int(rng.integers(1, 4))
    try:
        space = jaxfs.Space.of(
            10, min_features=least, max_features=least + 3, groups=groups, costs=costs, max_cost=9
        )
    except ValueError:
        return
    search = jaxfs.Elimination(step=0.4, trials=trials)
    run = search.new_run(space, 0)
    steps, scored = search.steps(run), []
    request = next(steps)
    with suppress(StopIteration):
        for _ in range(30):
            scored += [] if request.for_importances else list(request.genes)
            mask = space.expand(request.genes[0])
            request = steps.send(importances * mask if request.for_importances else rng.random(1))
    assert run.stop
    assert space.holds(np.array([*scored[1:], run.answer])).all()
    assert len(scored) <= (trials or 7)


def test_a_group_has_the_sum_of_its_importances_and_included_features_stay():
    X = np.random.default_rng(0).normal(size=(60, 5))
    fitted = selector(
        search=jaxfs.Elimination(size=3, step=1), feature_groups=[0, 0, 1, 1, 2], include=[4]
    ).fit(X, X @ [3, 0, 2, 2, 0])
    assert fitted.get_support(indices=True).tolist() == [2, 3, 4]


def test_its_own_evaluator_is_boosting_which_finds_an_interaction():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 12))
    y = X[:, 3] * (1 + 2 * X[:, 8])
    result = jaxfs.FeatureSelector("elimination", random_state=0).fit(X, y).result_
    assert result.provenance.settings["evaluator"]["class"] == "Boosting"
    assert np.flatnonzero(result.support).tolist() == [3, 8]


def test_goes_on_past_subsets_that_the_model_fails_on():
    result = selector(PLSRegression(4)).fit(*NUMBERS).result_
    assert len(result.selected) >= 4
    assert "failed on 3 of the subsets" in " ".join(result.notices)


@pytest.mark.parametrize("step", [0, 1.0, 2.5, -1, True, "half"])
def test_refuses_a_bad_step(step):
    with pytest.raises(ValueError, match="step must be"):
        selector(search=jaxfs.Elimination(step=step)).fit(*NUMBERS)


def test_resumes_without_scoring_again(tmp_path):
    def counting(model, X, y):
        widths.append(X.shape[1])
        if X.shape[1] == stop_at and is_searching:
            raise KeyboardInterrupt
        return model.score(X, y)

    widths, stop_at, is_searching = [], None, []
    whole = selector(scoring=counting).fit(*NUMBERS).result_
    stop_at, options = 6, {"scoring": counting, "checkpoint": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        selector(**options, callbacks=lambda progress: is_searching.append(True)).fit(*NUMBERS)
    widths, stop_at = [], None
    resumed = selector(**options).fit(*NUMBERS).result_
    assert (resumed.selected, resumed.score) == (whole.selected, whole.score)
    assert sorted(set(widths)) == [1, 2, 3, 4, 5, 6]


def test_agrees_with_rfe_under_compare():
    ours = selector(RidgeClassifier(), jaxfs.Elimination(size=4, step=1))
    selectors = {"ours": ours, "theirs": RFE(RidgeClassifier(), n_features_to_select=4)}
    table = jaxfs.compare(selectors, *CLASSES, cv=3, model=RidgeClassifier(), random_state=0)
    assert table.loc["ours", "score"] == table.loc["theirs", "score"]
