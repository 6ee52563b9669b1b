import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxfs import CHC, EDT, GENESIS, EDTClassifier, FeatureSelector, KNNClassifier, PerRun, score_subsets

X, y = load_iris(return_X_y=True, as_frame=True)


def quick(**options):
    return FeatureSelector(
        **{"search": CHC(population=8, trials=60), "evaluator": "edt", "random_state": 0} | options
    )


def checks_that_cannot_apply(estimator):
    if not isinstance(estimator, KNNClassifier):
        return {}
    reason = "a weighted row is one neighbour, where its repeats would be several"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [quick(), EDTClassifier(), KNNClassifier()], expected_failed_checks=checks_that_cannot_apply
)
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_names_and_dtypes_survive_transform_and_pickling():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "noise": rng.random(80),
            "colour": pd.Categorical(rng.choice(["red", "blue"], 80)),
            "count": pd.array(rng.integers(0, 2, 80), "Int8"),
            "text": rng.choice(["a", "b"], 80),
        },
        index=np.arange(80) * 3,
    )
    parity = (frame["colour"] == "red") ^ (frame["count"] == 1)
    selector = pickle.loads(
        pickle.dumps(quick().set_output(transform="pandas").fit(frame, parity.astype(bool)))
    )
    pd.testing.assert_frame_equal(selector.transform(frame), frame[["colour", "count"]])
    assert selector.result_.selected == list(selector.get_feature_names_out()) == ["colour", "count"]


def test_nested_parameters_in_a_grid_search_leave_the_original_alone():
    pipeline = make_pipeline(quick(evaluator=EDT()), EDTClassifier())
    grid = {"featureselector__search__trials": [20, 30], "featureselector__evaluator__scale": ["none"]}
    best = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, y).best_estimator_
    assert best[0].result_.trials in (20, 30)
    assert best.score(X, y) > 0.9
    assert clone(pipeline)[0].search.trials == 60


def test_groups_and_weights_arrive_by_metadata_routing():
    groups, weights = np.arange(150) % 10, np.arange(150) % 3 + 1.0
    with sklearn.config_context(enable_metadata_routing=True):
        selector = quick().set_fit_request(groups=True, sample_weight=True)
        classifier = (
            EDTClassifier().set_fit_request(sample_weight=False).set_score_request(sample_weight=False)
        )
        params = {"groups": groups, "sample_weight": weights}
        folds = cross_validate(
            make_pipeline(selector, classifier),
            X,
            y,
            cv=GroupKFold(2),
            scoring=lambda *_: 0.0,  # a pipeline's own score would be sent the weights too
            params=params,
            return_estimator=True,
            return_indices=True,
        )
    rows, routed = folds["indices"]["train"][0], folds["estimator"][0][0]
    direct = quick().fit(X.iloc[rows], y[rows], groups[rows], weights[rows])
    assert routed.result_.score == direct.result_.score != quick().fit(X.iloc[rows], y[rows]).result_.score


@pytest.mark.parametrize(
    "search", [CHC(population=8, trials=60, size_penalty=50.0), GENESIS(size_penalty=50.0)], ids=repr
)
@pytest.mark.parametrize("n_features", [1, 4])
@pytest.mark.slow
def test_the_subset_is_never_empty_even_when_empty_would_score_best(search, n_features):
    noise = np.random.default_rng(0).random((40, n_features))
    assert quick(search=search).fit(noise, np.arange(40) < 8).support_.sum() == 1


def test_constraints_by_name_and_index():
    selector = quick(include=["sepal width (cm)"], exclude=[-1], min_features=2, max_features=2).fit(X, y)
    assert selector.result_.selected == ["sepal width (cm)", "petal length (cm)"]


def test_uneven_classes_are_balanced_by_default():
    assert quick().fit(X, y).result_.scoring == "accuracy"
    assert quick().fit(X, y > 0).result_.scoring == "balanced_accuracy"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, y * 0), "'target' has only one class"),
        ((X[:0], y[:0]), "X has no rows"),
        ((X, y[1:]), "149 values, but X has 150 rows"),
        ((X.assign(ratio=np.inf), y), "'ratio' holds infinity"),
        ((X, y * 0 + 0.5), "'target' has only one value"),
        (
            (X.astype(object).replace(5.1, "lost"), y),
            r"'sepal length \(cm\)' mixes numbers with text such as 'lost'",
        ),
        ((X, y, [1, 2]), "groups has 2 values"),
    ],
)
def test_bad_data_gets_one_clear_message(arguments, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(*arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": "genesys"}, "Unknown search 'genesys'.*Did you mean 'genesis'"),
        ({"evaluator": "edtt"}, "Unknown evaluator"),
        ({"evaluator": EDT(scale="zscore")}, "Unknown scale"),
        ({"evaluator": EDT(backend="gpu")}, "Unknown backend"),
        ({"scoring": "acuracy"}, "Unknown scoring"),
        ({"cv": "leave"}, "Unknown cv"),
        ({"cv": 1}, "cv must be"),
        ({"cv": PerRun([3, 3])}, "n_runs is 1"),
        ({"search": CHC(population=1)}, "population must be"),
        ({"search": GENESIS(mutation_rate=2)}, "mutation_rate must be"),
        ({"search": CHC(children_win_ties="no")}, "children_win_ties must be"),
        ({"min_features": 5}, "min_features"),
        ({"include": ["petal"]}, "'petal'"),
        ({"random_state": "0"}, "random_state"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        quick(**options).fit(X, y)


def test_a_splitter_that_ignores_groups_is_refused():
    with pytest.raises(ValueError, match="KFold ignores groups"):
        quick(cv=KFold(3)).fit(X, y, groups=np.arange(150) % 10)


@pytest.mark.parametrize("masks", [[[1, 0, 1]], [[0, 1, 2, 3]]])
def test_score_subsets_refuses_what_is_not_a_mask(masks):
    with pytest.raises(ValueError, match="masks must"):
        score_subsets(X, y, masks)


@pytest.mark.slow
def test_importing_starts_no_back_end_and_changes_no_setting():
    code = """
import jax
before = dict(jax.config.values)
import jaxfs
for name in jaxfs.__all__:
    getattr(jaxfs, name)
assert all(jax.config.values[name] == value for name, value in before.items())
assert not jax._src.xla_bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def mixed_frame():
    days = np.arange(40)
    return pd.DataFrame(
        {
            "noise": np.random.default_rng(0).random(40),
            "flag": days % 2 == 0,
            "colour": pd.Categorical(np.where(days % 3, "red", "blue")),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
        }
    ), days < 20


def test_a_mixed_frame_is_transformed_in_every_kind_of_output():
    frame, early = mixed_frame()
    selector, kept = (
        quick(include=["noise", "colour"], max_features=3, keep="seen"),
        ["noise", "colour", "seen"],
    )
    assert selector.fit_transform(frame, early).tolist() == frame[kept].to_numpy().tolist()
    other = pl.from_pandas(frame)
    assert selector.set_output(transform="polars").fit_transform(other, early).equals(other[kept])


@pytest.mark.parametrize(
    "convert",
    [
        lambda seen: seen.dt.date,
        lambda seen: seen.dt.to_period("D"),
        lambda seen: seen.astype(object),
        lambda seen: (seen - seen[0]).astype(object),
    ],
)
def test_dates_keep_their_order_however_they_are_held(convert):
    frame, early = mixed_frame()
    assert score_subsets(convert(frame["seen"]).to_frame(), early, [1], cv="loo") == 39 / 40


def test_a_column_that_changed_its_type_since_fit_is_refused():
    frame, early = mixed_frame()
    frame["ward"] = pd.Categorical(early + 1)
    model = EDTClassifier().fit(frame, early)
    for name, dtype in ("seen", "int64"), ("ward", str):
        with pytest.raises(ValueError, match=f"Column '{name}'"):
            model.predict(frame.astype({name: dtype}))


def test_masked_cells_are_missing():
    coded = np.where(np.random.default_rng(0).random(X.shape) < 0.3, -999, X)
    masked, masks = np.ma.masked_equal(coded, -999), np.eye(4)
    np.testing.assert_array_equal(
        *(score_subsets(each, y, masks, "knn") for each in (masked, masked.filled(np.nan)))
    )


def test_bad_column_names_are_refused_before_the_search():
    with pytest.raises(TypeError, match="string names"):
        quick(callbacks=lambda _: pytest.fail("the search began")).fit(X.set_axis(["a", 1, 2, 3], axis=1), y)


def test_the_seed_also_settles_an_unseeded_splitter():
    scores = {quick(cv=ShuffleSplit(2, test_size=0.7)).fit(X, y).result_.score for _ in range(4)}
    assert len(scores) == 1


def test_nested_parameters_reach_a_part_given_by_name():
    selector = FeatureSelector("genesis", "edt").set_params(search__population=10)
    assert (type(selector.search), selector.search.population, selector.evaluator) == (GENESIS, 10, "edt")


@pytest.mark.slow
def test_a_compiled_search_is_the_same_with_x64(enable_x64):
    selector = quick(evaluator=EDT(backend="xla"), scoring="mcc")
    with enable_x64(True):
        wide = clone(selector).fit(X, y).result_
    narrow = selector.set_params(evaluator__backend="cpu").fit(X, y).result_
    assert (wide.selected, wide.score) == (narrow.selected, pytest.approx(narrow.score, abs=3e-7))
