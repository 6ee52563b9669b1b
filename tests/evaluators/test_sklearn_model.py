import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import parallel_config
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.metrics import accuracy_score, f1_score, fbeta_score, log_loss, make_scorer, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import jaxfs
from jaxfs.evaluators.sklearn_model import SklearnModel
from tests.evaluators.wrapper_cases import bind, mixed_table

X, y = load_iris(return_X_y=True)
MASKS = np.array([[1, 1, 0, 0], [0, 1, 0, 1]], bool)


def score(model, masks=MASKS, X=X, y=y, **options):
    return bind(SklearnModel(model), X, y, **options).score(masks)


@pytest.mark.parametrize(
    "scoring",
    [
        "accuracy",
        "neg_log_loss",
        make_scorer(fbeta_score, beta=2, average="macro"),
        lambda m, X, y: m.score(X, y),
    ],
)
def test_equals_cross_val_score(scoring):
    expected = [cross_val_score(GaussianNB(), X[:, mask], y, cv=3, scoring=scoring).mean() for mask in MASKS]
    np.testing.assert_array_equal(score(GaussianNB(), scoring=scoring), expected)


def test_worker_processes_give_the_same_scores():
    shared, alone = (score(GaussianNB(), scoring="neg_log_loss", n_threads=count) for count in (2, 1))
    np.testing.assert_array_equal(shared, alone)


def test_the_area_of_many_classes_is_one_against_the_rest():
    np.testing.assert_array_equal(*(score(GaussianNB(), scoring=name) for name in ("roc_auc", "roc_auc_ovr")))


def test_a_pipeline_sees_the_dtypes():
    (table, labels), mask = mixed_table(0), np.array([1, 1, 0, 1, 0, 0], bool)
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        (SimpleImputer(), make_column_selector(dtype_include="number")),
    )
    model = make_pipeline(encoder, RidgeClassifier())
    expected = cross_val_score(model, table.loc[:, mask], labels, cv=3).mean()
    assert score(model, mask[None], table, labels)[0] == expected


class NeedsNames(GaussianNB):
    def fit(self, X, y):
        return super().fit(X[list(X.columns)], y)


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (NeedsNames(), "accuracy"),
        (make_pipeline(FunctionTransformer(lambda X: X[["x1"]]), GaussianNB()), "accuracy"),
        (make_pipeline(make_column_transformer(("passthrough", ["x1"])), GaussianNB()), "accuracy"),
        (GaussianNB(), lambda model, X, y: X["x1"].mean()),
    ],
)
def test_whatever_could_use_the_names_is_given_them(model, scoring):
    table = pd.DataFrame(X).add_prefix("x")
    expected = [cross_val_score(model, table.loc[:, mask], y, cv=3, scoring=scoring).mean() for mask in MASKS]
    np.testing.assert_array_equal(score(model, scoring=scoring), expected)


def test_a_plain_model_is_spared_the_checks_of_a_data_frame(monkeypatch):
    kinds, fit = set(), StandardScaler.fit
    monkeypatch.setattr(StandardScaler, "fit", lambda *given: kinds.add(type(given[1])) or fit(*given))
    score(make_pipeline(StandardScaler(), RidgeClassifier(class_weight={0: 2})))
    assert kinds == {np.ndarray}


@pytest.mark.parametrize(("n_threads", "density"), [(2, 0.03), (3, 0.5), (7, 0.9)])
def test_a_score_does_not_depend_on_how_the_fits_are_divided(n_threads, density):
    rng = np.random.default_rng(n_threads)
    table, masks = rng.normal(size=(150, 40)) + y[:, None], rng.random((4, 40)) < density
    masks[0] = False
    alone = [score(GaussianNB(), mask[None], table, cv=9, scoring="neg_log_loss")[0] for mask in masks]
    with parallel_config("threading"):
        divided = score(GaussianNB(), masks, table, cv=9, scoring="neg_log_loss", n_threads=n_threads)
    np.testing.assert_array_equal(divided, alone)


def test_workers_import_neither_jax_nor_numba():
    code = "import sys, jaxfs.evaluators.sklearn_fits; sys.exit(bool({'jax', 'numba'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_mask_is_fitted_twice(monkeypatch):
    fits, fit = [], GaussianNB.fit
    monkeypatch.setattr(GaussianNB, "fit", lambda model, X, y: fits.append(X.shape) or fit(model, X, y))
    scores = jaxfs.score_subsets(X, y, MASKS[[0, 1, 0]], GaussianNB(), cv=3, n_jobs=1)
    assert len(fits) == 2 * 3
    np.testing.assert_array_equal(scores, score(GaussianNB())[[0, 1, 0]])

    fits.clear()
    search = jaxfs.CHC(population=8, trials=100)
    jaxfs.FeatureSelector(search, GaussianNB(), cv=2, n_runs=2, n_jobs=1, random_state=0).fit(X, y)
    assert 0 < len(fits) <= (2**4 - 1) * 2


def test_an_empty_batch_has_no_scores():
    assert score(GaussianNB(), MASKS[:0]).shape == (0,)


@pytest.mark.parametrize(("scoring", "expected"), [("accuracy", 1 / 3), ("roc_auc", 0.5)])
def test_the_empty_mask_predicts_the_class_frequencies(scoring, expected):
    assert score(GaussianNB(), np.zeros((1, 4), bool), cv=5, scoring=scoring)[0] == pytest.approx(expected)


def test_leave_one_out_pools_predictions():
    table, labels = X[::5, :2], pd.Series(y[::5]).map(dict(enumerate("abc")))
    expected = f1_score(
        labels, cross_val_predict(GaussianNB(), table, labels, cv=LeaveOneOut()), average="macro"
    )
    assert (
        score(GaussianNB(), np.ones((1, 2), bool), table, labels, cv="loo", scoring="f1_macro")[0] == expected
    )


def test_leaving_groups_out_pools_decisions():
    groups, model = np.arange(150) % 4, RidgeClassifier()
    pooled = cross_val_predict(
        model, X, y == 1, groups=groups, cv=LeaveOneGroupOut(), method="decision_function"
    )
    actual = score(model, np.ones((1, 4), bool), y=y == 1, cv="loo", scoring="roc_auc", groups=groups)
    assert actual[0] == pytest.approx(roc_auc_score(y == 1, pooled))


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_pooling_allows_for_a_class_that_is_all_in_one_group():
    groups, model = np.where(y == 0, 0, np.arange(150) % 4), LinearDiscriminantAnalysis()
    pooled = cross_val_predict(model, X, y, groups=groups, cv=LeaveOneGroupOut(), method="predict_proba")
    actual = score(model, np.ones((1, 4), bool), cv="loo", scoring="neg_log_loss", groups=groups)
    assert actual[0] == pytest.approx(-log_loss(y, pooled))


@pytest.mark.parametrize("wrapping", ["bare", "pipeline", "routed"])
def test_weights_reach_the_model_and_the_scorer(wrapping):
    weights, table = np.random.default_rng(0).exponential(size=150) ** 2, X[:, MASKS[0]]
    expected = [
        accuracy_score(
            y[query],
            GaussianNB().fit(table[train], y[train], weights[train]).predict(table[query]),
            sample_weight=weights[query],
        )
        for train, query in StratifiedKFold(3).split(X, y)
    ]
    with sklearn.config_context(enable_metadata_routing=wrapping == "routed"):
        model = GaussianNB().set_fit_request(sample_weight=True) if wrapping == "routed" else GaussianNB()
        model = model if wrapping == "bare" else make_pipeline("passthrough", model)
        assert score(model, sample_weight=weights)[0] == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (KNeighborsClassifier(), "accuracy"),
        (make_pipeline(StandardScaler(), KNeighborsClassifier()), "accuracy"),
        (GaussianNB(), lambda model, X, y: 1.0),
    ],
)
def test_refuses_weights_that_would_be_ignored(model, scoring):
    with pytest.raises(ValueError, match="does not take sample_weight"):
        bind(SklearnModel(model), X, y, scoring=scoring, sample_weight=np.arange(150))


def test_an_unseeded_model_is_repeatable_and_left_as_it_was():
    search = GridSearchCV(ExtraTreesClassifier(1), {"max_depth": [2, 3, 4]}, cv=KFold(2, shuffle=True))
    model, state = make_pipeline(search), np.random.get_state()  # noqa: NPY002
    np.testing.assert_array_equal(*(score(model, MASKS[:1], scoring="neg_log_loss") for _ in range(2)))
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002
    assert search.estimator.random_state is search.cv.random_state is None


def test_a_failed_fit_names_the_columns_and_the_remedy():
    with pytest.raises(ValueError, match=r"(?s)GaussianNB on the columns \['few'\] failed.*Pipeline"):
        score(GaussianNB(), np.arange(6)[None] == 1, *mixed_table(0))


def test_refuses_a_score_that_is_not_a_number():
    with pytest.raises(ValueError, match="scored nan"):
        score(GaussianNB(), scoring=lambda model, X, y: np.nan)


@pytest.mark.parametrize("model", [LinearRegression(), GaussianNB, object()])
def test_refuses_what_is_not_a_classifier(model):
    with pytest.raises(ValueError, match="scikit-learn classifier"):
        score(model)


@pytest.mark.parametrize("scoring", ["acuracy", ["accuracy", "f1"]])
def test_refuses_an_unknown_scoring(scoring):
    with pytest.raises(ValueError, match="scoring"):
        score(GaussianNB(), scoring=scoring)


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "neg_log_loss"])
def test_a_class_too_rare_for_the_folds_is_named(scoring):
    rare = np.where(np.arange(150) < 3, 7, y)
    with pytest.raises(ValueError, match="class 7 on one side only"):
        score(GaussianNB(), y=rare, cv=5, scoring=scoring)
    assert np.isfinite(score(GaussianNB(), y=rare, cv=3, scoring=scoring)).all()
