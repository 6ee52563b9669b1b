"""The selectors that are compared. Each maps a split to a mask, and sees only its training rows."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale

import jaxfs
from experiments.quality.splits import Mask, Rows, Split

Order = Int[np.ndarray, " ranked"]

_HALVE_ABOVE = 128
_BORUTA_ITERATIONS = 20
_INVERSE_PENALTIES = np.geomspace(0.01, 10, 7)
_N_SIZES, _MRMR_MOST, _LEAST_REDUNDANCY = 6, 256, 1e-3


def everything(split: Split, seed: int) -> Mask:
    return np.ones(split.n_features, bool)


def default(split: Split, seed: int, **options: Any) -> Mask:
    selector = jaxfs.FeatureSelector(task=split.task, random_state=seed, n_jobs=1, **options)
    return selector.fit(split.X, split.y).support_


def rfecv(split: Split, seed: int, model: Any = None) -> Mask:
    """Recursive elimination to the size with the best mean score over the folds, by default around LightGBM.

    This is the procedure of scikit-learn's ``RFECV``, with another schedule. That drops a fixed number of
    features at each step, and this drops a fifth of those that remain, or a half while over 128 remain.
    """
    model = split.booster() if model is None else model
    scores = [
        [
            fitted.score(split.values[:, mask][test], split.y[test])
            for mask, fitted in _eliminate(split, model, train)
        ]
        for train, test in split.folds(seed)
    ]
    means = np.mean(scores, axis=0)
    n_steps = int(np.flatnonzero(means == means.max())[-1])  # A tie goes to the smaller subset.
    return next(islice(_eliminate(split, model, np.arange(len(split.y))), n_steps, None))[0]


def _eliminate(split: Split, model: Any, rows: Rows) -> Iterator[tuple[Mask, Any]]:
    """Each subset on the way down to one feature, with the model that was fitted on it."""
    mask = np.ones(split.n_features, bool)
    while size := mask.sum():
        fitted = split.fit_trees(model, mask, rows)
        yield mask, fitted
        order = np.flatnonzero(mask)[np.argsort(-fitted.feature_importances_, kind="stable")]
        mask = _mask_of(split, order[: size - max(1, size // (2 if size > _HALVE_ABOVE else 5))])


def boruta(split: Split, seed: int) -> Mask:
    """The features that BorutaPy confirms around LightGBM in 20 iterations, and the tentative ones that it favours.

    Its own limit is 100 iterations. It takes neither gaps nor categories, so it gets medians and codes.
    """
    from boruta import BorutaPy

    model = split.booster()
    selector = BorutaPy(model, model.n_estimators, max_iter=_BORUTA_ITERATIONS + 1, random_state=seed)
    selector.fit(split.as_numeric().values, split.y)
    return _at_least_one(selector.support_ | selector.support_weak_, -selector.ranking_)


def lasso(split: Split, seed: int) -> Mask:
    """The features with a coefficient at the best cross-validated L1 penalty. Each class has its own model."""
    X, folds = split.standardised[0], split.folds(seed)
    if split.has_classes:
        model = OneVsRestClassifier(
            LogisticRegression(l1_ratio=1, solver="liblinear", tol=1e-3, random_state=seed)
        )
        best = GridSearchCV(model, {"estimator__C": _INVERSE_PENALTIES}, cv=folds).fit(X, split.y)
        weights = np.abs([own.coef_[0] for own in best.best_estimator_.estimators_]).sum(axis=0)
    else:
        weights = np.abs(LassoCV(cv=folds).fit(X, split.y).coef_)
    return _at_least_one(np.bincount(split.feature_of, weights) > 0, _f_statistics(split, slice(None))[1])


def f_test(split: Split, seed: int) -> Mask:
    def rank(rows: Rows | slice) -> Order:
        return np.argsort(-_f_statistics(split, rows)[1], kind="stable")

    return _best_prefix(split, seed, rank)


def mrmr(split: Split, seed: int) -> Mask:
    """Up to 256 features, each with the best ratio of its F statistic to its mean correlation with those before."""

    def rank(rows: Rows | slice) -> Order:
        columns, relevance = _f_statistics(split, rows)
        X = scale(split.standardised[0][:, columns][rows])
        redundancy, order = np.zeros(split.n_features), list[int]()
        for _ in range(min(split.n_features, _MRMR_MOST)):
            ratios = relevance / np.maximum(redundancy, _LEAST_REDUNDANCY)
            ratios[order] = -np.inf
            order.append(int(ratios.argmax()))
            redundancy += np.abs(X[:, order[-1]] @ X) / len(X)
        return np.array(order)

    return _best_prefix(split, seed, rank)


def _f_statistics(
    split: Split, rows: Rows | slice
) -> tuple[Int[np.ndarray, " features"], Float[np.ndarray, " features"]]:
    """Each feature's one-hot or numeric column with the largest F statistic, and that statistic."""
    test = f_classif if split.has_classes else f_regression
    statistics = np.nan_to_num(test(split.standardised[0][rows], split.y[rows])[0])
    order = np.argsort(-statistics, kind="stable")
    columns = order[np.unique(split.feature_of[order], return_index=True)[1]]
    return columns, statistics[columns]


def _best_prefix(split: Split, seed: int, rank: Callable[[Rows | slice], Order]) -> Mask:
    """The top of a ranking, at the best of six sizes by LightGBM's cross-validation. Each fold ranks anew."""
    order = rank(slice(None))
    sizes = np.unique(np.geomspace(max(2, len(order) / 100), len(order), _N_SIZES).round().astype(int))
    scores = np.zeros(len(sizes))
    for train, test in split.folds(seed):
        own_order = rank(train)
        for index, size in enumerate(sizes):
            mask = _mask_of(split, own_order[:size])
            fitted = split.fit_trees(split.booster(), mask, train)
            scores[index] += fitted.score(split.values[:, mask][test], split.y[test])
    return _mask_of(split, order[: sizes[scores.argmax()]])


def _mask_of(split: Split, features: Order) -> Mask:
    return np.isin(np.arange(split.n_features), features)


def _at_least_one(mask: Mask, merit: Float[np.ndarray, " features"]) -> Mask:
    """The judges need a feature, so an empty subset gets the best one."""
    return mask if mask.any() else np.arange(len(mask)) == merit.argmax()


EVERYTHING, DEFAULT, BASELINE = "all", "default", "rfecv"
METHODS: dict[str, Callable[[Split, int], Mask]] = {
    EVERYTHING: everything,
    DEFAULT: default,
    "neighbours": partial(default, model="neighbours"),
    BASELINE: rfecv,
    "boruta": boruta,
    "lasso": lasso,
    "mrmr": mrmr,
    "f-test": f_test,
}
