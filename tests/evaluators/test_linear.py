"""Ridge and logistic regression, against scikit-learn's scaler and models in each fold."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, log_loss, r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.preprocessing import StandardScaler

import jaxfs
from jaxfs._utils.placement import Workload
from jaxfs.data.splits import make_validation
from jaxfs.evaluators.linear import objective

N_ROWS = 60
FOLDS = list(KFold(3).split(np.arange(N_ROWS)))
MASKS = np.array([np.isin(np.arange(10), subset) for subset in ([0, 1, 2, 3], [2, 4, 5, 9], [0])])


def table(seed=0, n_classes=0, n_features=10):
    """Badly scaled columns, the first two nearly collinear, and a target that follows the first three."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N_ROWS, n_features))
    X[:, 1] = X[:, 0] + 1e-3 * X[:, 1]
    y = X[:, :3].sum(axis=1) + rng.normal(size=N_ROWS)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return (X + rng.choice([0, 1e5], n_features)) * 10.0 ** rng.integers(-8, 9, n_features), y


def converged(alpha=1.0):
    model = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=1000)
    return model.set_params(**{"alpha": alpha} if "alpha" in model.get_params() else {"C": 1 / alpha})


def fitted(model, X, y, train, weights):
    """Fit on imputed and standardised columns, and return those for all rows."""
    known = ~np.isnan(X[train])
    means = weights[train] @ np.nan_to_num(X[train]) / np.maximum(weights[train] @ known, 1e-300)
    X = np.where(np.isnan(X), means, X)
    X = StandardScaler().fit(X[train], sample_weight=weights[train]).transform(X)
    model.fit(X[train], y[train], sample_weight=weights[train])
    return X


def expected(model, X, y, scoring, folds=FOLDS, weights=None):
    weights, scores = np.ones(len(y)) if weights is None else weights, []
    for train, query in folds:
        scaled = fitted(model, X, y, train, weights)
        scores.append(get_scorer(scoring)(model, scaled[query], y[query], sample_weight=weights[query]))
    return np.mean(scores)


def bind(evaluator, X, y, scoring, cv=FOLDS, **options):
    dataset = jaxfs.Dataset.of(X, y)
    return evaluator.bind(jaxfs.Task(dataset, [make_validation(cv, dataset)], scoring, **options))


@pytest.fixture(params=["grams", "rows"])
def route(request, monkeypatch):
    if request.param == "rows":
        monkeypatch.setattr(objective, "_MAX_GRAM_VALUES", 0)


@pytest.mark.parametrize(
    ("kind", "n_classes", "scoring"),
    [
        ("linear", 0, "r2"),
        ("linear", 0, "neg_root_mean_squared_error"),
        ("linear", 0, "neg_mean_absolute_error"),
        ("linear", 2, "roc_auc"),
        ("linear", 3, "balanced_accuracy"),
        ("logistic", 2, "neg_log_loss"),
        ("logistic", 3, "neg_log_loss"),
    ],
)
@settings(max_examples=4)
@given(seed=st.integers(0, 1000), penalty=st.sampled_from([1e-3, 1.0, 30.0]))
def test_scores_equal_scikit_learns(kind, n_classes, scoring, seed, penalty):
    (X, y), weights = table(seed, n_classes), np.random.default_rng(seed).uniform(0.1, 3, N_ROWS)
    if kind == "linear":
        ours, model = jaxfs.Linear(penalty), (RidgeClassifier if n_classes else Ridge)(penalty)
    else:
        ours, model = jaxfs.Logistic(penalty), converged(penalty)
    scores = jaxfs.score_subsets(X, y, MASKS, ours, FOLDS, scoring, sample_weight=weights)
    answers = [expected(model, X[:, mask], y, scoring, weights=weights) for mask in MASKS]
    assert scores == pytest.approx(answers, abs=1e-4 if kind == "logistic" else 1e-7)


@pytest.mark.parametrize("penalty", [1.0, 1e-5])
def test_collinear_spectra(data_folder, penalty):
    X, y = jaxfs.read_table(next(data_folder.rglob("tecator.arff")), target="fat")
    X, y, folds = X.to_numpy(float)[:, :100], np.asarray(y, float), list(KFold(3).split(X))
    for ours, model, target, scoring in (
        (jaxfs.Linear(penalty), Ridge(penalty, solver="svd"), y, "r2"),
        (jaxfs.Logistic(penalty), converged(penalty), y > np.median(y), "neg_log_loss"),
    ):
        score = jaxfs.score_subsets(X, target, np.ones(100), ours, folds, scoring)[0]
        assert score == pytest.approx(expected(model, X, target, scoring, folds), abs=1e-4)


@pytest.mark.parametrize(
    ("ours", "model", "n_classes", "scoring"),
    [(jaxfs.Linear(), Ridge(), 0, "r2"), (jaxfs.Logistic(), converged(), 3, "neg_log_loss")],
    ids=["linear", "logistic"],
)
def test_a_mask_wider_than_the_rows(ours, model, n_classes, scoring, monkeypatch):
    monkeypatch.setattr(objective.GramFits, "of", None)  # A table this wide must not get Gram matrices.
    X, y = table(1, n_classes, n_features=2000)
    X[7], mask = X[5], np.arange(2000) < 200
    bound = bind(ours, X, y, scoring)
    assert bound.score(mask[None])[0] == pytest.approx(expected(model, X[:, mask], y, scoring), abs=1e-4)
    fitted(model, X[:, mask], y, np.arange(N_ROWS), np.ones(N_ROWS))
    norms = np.linalg.norm(np.atleast_2d(model.coef_), axis=0) / (1 if n_classes else y.std())
    assert bound.importances(mask) == pytest.approx(np.pad(norms, (0, 1800)), abs=1e-4)


def test_missing_values_and_levels(route):
    rng = np.random.default_rng(0)
    number, colour = (
        rng.normal(size=N_ROWS),
        rng.choice([*"abcd", None], N_ROWS, p=[0.3, 0.05, 0.05, 0.2, 0.4]),
    )
    y = number + (colour == "a") + rng.normal(size=N_ROWS)
    number[y > 1.5] = np.nan
    late = np.where(np.arange(N_ROWS) < 40, np.nan, y)  # The last fold has no value of it to train on.
    X = pd.DataFrame({"number": number, "colour": colour, "late": late})
    levels = [pd.isna(colour), colour == "a", colour == "d", (colour == "b") | (colour == "c")]
    encoded = np.column_stack([number, np.isnan(number), *levels, np.isnan(late)])
    bound = bind(jaxfs.Linear(max_levels=4), X, y, "r2")
    assert bound.score(np.array([[1, 1, 0]], bool))[0] == pytest.approx(
        expected(Ridge(), encoded[:, :6], y, "r2")
    )
    alone = bind(jaxfs.Linear(max_levels=4), X, y, "r2", FOLDS[2:] * 3).score(
        np.array([[0, 0, 1], [0, 0, 0]], bool)
    )
    assert alone == pytest.approx([r2_score(y[40:], np.full(20, y[:40].mean()))] * 2)


def test_importances_gather_a_features_columns():
    X, y = table(n_classes=2)
    frame = pd.DataFrame({"unused": X[:, 3], "sign": X[:, 2] > np.median(X[:, 2]), "number": X[:, 0]})
    model = converged()
    fitted(
        model,
        np.column_stack([frame["sign"], ~frame["sign"], X[:, 0]]),
        y,
        np.arange(N_ROWS),
        np.ones(N_ROWS),
    )
    found = bind(jaxfs.Logistic(), frame, y, "accuracy").importances(np.array([False, True, True]))
    assert found == pytest.approx([0, np.hypot(*model.coef_[0, :2]), abs(model.coef_[0, 2])], abs=1e-4)


@pytest.mark.parametrize("groups", [None, np.arange(N_ROWS) % 17], ids=["rows", "groups"])
def test_leave_one_out_pools_its_predictions(route, groups):
    (X, y), predictions, model = table(), np.empty(N_ROWS), Ridge()
    blocks = np.arange(N_ROWS) if groups is None else groups
    for block in np.unique(blocks):
        scaled = fitted(model, X[:, MASKS[0]], y, blocks != block, np.ones(N_ROWS))
        predictions[blocks == block] = model.predict(scaled[blocks == block])
    for scoring, answer in (("r2", r2_score(y, predictions)), ("mae", -np.abs(y - predictions).mean())):
        assert jaxfs.score_subsets(X, y, MASKS[0], "linear", "loo", scoring, groups=groups) == pytest.approx(
            answer
        )


def test_folds_of_unequal_size_with_repeated_rows(route):
    X, y = table()
    folds = [
        (np.append(train, train[:5]), query[index:])
        for index, (train, query) in enumerate(TimeSeriesSplit(3).split(X))
    ]
    score = jaxfs.score_subsets(X, y, MASKS[0], "linear", folds)[0]
    assert score == pytest.approx(expected(Ridge(), X[:, MASKS[0]], y, "r2", folds))


class Probabilities(jaxfs.Metric):
    needs = "probabilities"

    def score(self, outputs, truth):
        self.seen = outputs.copy()
        return np.zeros(len(outputs))


def test_classes_that_a_fold_or_the_table_lacks_get_no_probability():
    (X, y), metric, model = table(n_classes=2), Probabilities(), converged()
    y[:3] = 3
    folds = [*FOLDS[:2], (np.flatnonzero(y == 1), FOLDS[2][1])]
    bind(jaxfs.Logistic(), X, pd.Categorical(y, range(4)), metric, folds).score(MASKS[:1])
    scaled = fitted(model, X[:, MASKS[0]], y, FOLDS[0][0], np.ones(N_ROWS))
    assert metric.seen[0, 0] == pytest.approx(
        np.pad(model.predict_proba(scaled[:20]), [(0, 0), (0, 2)]), abs=1e-5
    )
    assert (metric.seen[0, 2] == [0, 1, 0, 0]).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_empty_mask_predicts_the_class_frequencies(n_classes):
    X, y = table(n_classes=n_classes)
    losses = [
        log_loss(y[query], np.tile(softmax(np.log(np.bincount(y[train]))), (20, 1))) for train, query in FOLDS
    ]
    for evaluator, margin in (("logistic", 1e-9), ("linear", 1e-3)):
        score = jaxfs.score_subsets(X, y, np.zeros(10), evaluator, FOLDS, "neg_log_loss")
        assert score == pytest.approx(-np.mean(losses), abs=margin)


def test_units_change_no_score(route):
    X, y = table()
    scores = jaxfs.score_subsets(X, y, MASKS, "linear", FOLDS)
    for columns, target in ((X * 1e200, y * 1e-9), (X * 1e-200, y * 1e9), (X, y + 1e6)):
        assert jaxfs.score_subsets(columns, target, MASKS, "linear", FOLDS) == pytest.approx(scores, abs=1e-8)


def test_copies_and_constants_need_no_penalty(route):
    X, y = table()
    X[:, 1], X[:, 3] = X[:, 0], 0.1
    score = jaxfs.score_subsets(X, y, MASKS[0], jaxfs.Linear(0), FOLDS)
    assert score == pytest.approx(expected(Ridge(0), X[:, [0, 2]], y, "r2"), abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "n_classes", "scoring"), [(jaxfs.Linear, 0, "r2"), (jaxfs.Logistic, 3, "neg_log_loss")]
)
def test_a_score_depends_on_nothing_but_its_mask(kind, n_classes, scoring, enable_x64):
    X, y = table(n_classes=n_classes)
    masks = np.random.default_rng(0).random((200, 10)).argsort(axis=1) < np.arange(200)[:, None] % 11
    scores = bind(kind(), X, y, scoring, n_threads=3).score(masks)
    assert not jax.config.jax_enable_x64
    with jaxfs.memory_budget("1MB"), enable_x64(True):
        bound = bind(kind(), X, y, scoring)
        assert bound.score(masks[::-1])[::-1].tolist() == scores.tolist()
        assert [bound.score(mask[None])[0] for mask in masks[:10]] == scores[:10].tolist()
    vectorised = bind(kind(backend="xla"), X, y, scoring)
    assert vectorised.backend == "xla"
    assert vectorised.score(masks[:9]) == pytest.approx(scores[:9], abs=1e-5)


def test_only_long_jobs_go_to_an_accelerator(monkeypatch):
    dataset = jaxfs.Dataset.of(*table(n_classes=2))
    short, long = (
        jaxfs.Task(dataset, [make_validation(5, dataset)], workload=Workload(count, 4))
        for count in (100, 1e8)
    )
    for platform, answers in (("gpu", [False, True]), ("tpu", [False, False]), ("cpu", [False, False])):
        monkeypatch.setattr(jax, "default_backend", lambda platform=platform: platform)
        assert [jaxfs.Logistic().uses_accelerator(task) for task in (short, long)] == answers


@pytest.mark.parametrize(
    ("evaluator", "message"),
    [
        (jaxfs.Linear(-1), "alpha must be"),
        (jaxfs.Logistic(np.nan), "alpha must be"),
        (jaxfs.Linear(max_levels=1), "max_levels must be"),
        (jaxfs.Logistic(backend="gpu"), "Unknown backend"),
    ],
)
def test_bad_options_are_refused(evaluator, message):
    with pytest.raises(ValueError, match=message):
        jaxfs.score_subsets(*table(n_classes=2), MASKS, evaluator)


def test_logistic_refuses_numbers_and_names_linear():
    with pytest.raises(ValueError, match=r"Logistic needs classes.*linear"):
        jaxfs.score_subsets(*table(), MASKS, "logistic")
