"""Plain NumPy and scikit-learn, for the jobs that no package does.

A subset scorer does once what all subsets share, and returns a function of one mask.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import entr
from sklearn.model_selection import StratifiedKFold

from experiments.benchmarks.baselines import numpy_loop
from experiments.benchmarks.breadth.packages import FOLDS, nearest_model
from experiments.benchmarks.breadth.tables import Arrays

Mask = Bool[np.ndarray, " features"]
Scorer = Callable[[Mask], float]
Codes = Int[np.ndarray, "rows features"]
Splits = Sequence[tuple[Int[np.ndarray, " train"], Int[np.ndarray, " queries"]]]

_BINS = 8
_MAX_TREE_COLUMNS = 6  # With more columns, brute force finds neighbours faster than a k-d tree.
_MAX_PRODUCT_ROWS = 5000  # With more rows, scikit-learn's chunks beat a single matrix product.


def scorer(evaluator: str, arrays: Arrays) -> Scorer:
    """The plain counterpart of one of our evaluators."""
    filters = {"cfs": _cfs, "consistency": _consistency, "distance": _distance}
    if evaluator in filters:
        return filters[evaluator](arrays)
    splits = list(StratifiedKFold(FOLDS).split(arrays.X, arrays.y))
    if evaluator == "dtm":
        return _decision_table(arrays, splits)
    if evaluator in ("edt", "knn", "smooth"):
        return _neighbours(evaluator, arrays, splits)
    return refitting(lambda _: nearest_model(evaluator, arrays.nominal), arrays, splits)


def refitting(make_model: Callable[[Mask], Any], arrays: Arrays, splits: Splits) -> Scorer:
    """Fit a model in each fold, without the overhead of ``cross_val_score``."""
    folds = _folds(arrays, splits)

    def score(mask: Mask) -> float:
        hits = (
            make_model(mask).fit(train[:, mask], labels).predict(queries[:, mask]) == truth
            for train, labels, queries, truth in folds
        )
        return float(np.mean([each.mean() for each in hits]))

    return score


def _folds(arrays: Arrays, splits: Splits) -> list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    return [(arrays.X[train], arrays.y[train], arrays.X[query], arrays.y[query]) for train, query in splits]


def _neighbours(evaluator: str, arrays: Arrays, splits: Splits) -> Scorer:
    X, feature_of = arrays.X, np.arange(arrays.X.shape[1])
    if arrays.nominal:
        feature_of = np.repeat(feature_of, X.max(axis=0) + 1)
        X = np.hstack([np.eye(column.max() + 1)[column] for column in X.T])
    if evaluator == "edt" and len(X) <= _MAX_PRODUCT_ROWS:
        folds = _folds(Arrays(X.astype(np.float32), arrays.y), splits)
        return lambda mask: 1 - sum(numpy_loop(mask[None, feature_of], *fold)[0] for fold in folds) / len(X)

    def make_model(mask: Mask) -> Any:
        algorithm = "kd_tree" if mask.sum() <= _MAX_TREE_COLUMNS else "brute"
        return nearest_model(evaluator).set_params(algorithm=algorithm)

    score = refitting(make_model, Arrays(X, arrays.y), splits)
    return lambda mask: score(mask[feature_of])


def _binned(arrays: Arrays) -> Codes:
    """Bins of equal width, which cost less than our cuts by the class."""
    if arrays.nominal:
        return arrays.X
    least = arrays.X.min(axis=0)
    return np.minimum((arrays.X - least) * (_BINS / (arrays.X.max(axis=0) - least)), _BINS - 1).astype(int)


def _cells(codes: Codes) -> Callable[[Mask], Int[np.ndarray, " rows"]]:
    """A function that gives rows the same number if they are equal on a mask's features."""
    hashes = np.ascontiguousarray(codes.T) * np.random.default_rng(0).integers(
        2**62, size=(codes.shape[1], 1)
    )
    return lambda mask: np.unique(hashes[mask].sum(axis=0), return_inverse=True)[1]


def _tally(cells: Int[np.ndarray, " rows"], y: Int[np.ndarray, " rows"], *shape: int) -> np.ndarray:
    return np.bincount(cells * shape[1] + y, minlength=shape[0] * shape[1]).reshape(shape)


def _consistency(arrays: Arrays) -> Scorer:
    cells_of, y = _cells(_binned(arrays)), arrays.y

    def score(mask: Mask) -> float:
        cells = cells_of(mask)
        return _tally(cells, y, cells.max() + 1, y.max() + 1).max(axis=1).sum() / len(y)

    return score


def _decision_table(arrays: Arrays, splits: Splits) -> Scorer:
    codes = np.column_stack([np.unique(column, return_inverse=True)[1] for column in arrays.X.T])
    cells_of, y = _cells(codes), arrays.y

    def score(mask: Mask) -> float:
        cells, shares = cells_of(mask), []
        for train, query in splits:
            votes = _tally(cells[train], y[train], cells.max() + 1, y.max() + 1)[cells[query]]
            guesses = np.where(votes.any(axis=1), votes.argmax(axis=1), np.bincount(y[train]).argmax())
            shares.append(np.mean(guesses == y[query]))
        return float(np.mean(shares))

    return score


def _entropies(codes: Codes, other: Int[np.ndarray, " rows"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's information about ``other``, its own entropy and that of ``other``, in bits."""
    (n_rows, n_features), shape = codes.shape, (codes.max() + 1, other.max() + 1)
    cells = (codes + np.arange(n_features) * shape[0]) * shape[1] + other[:, None]
    joint = np.bincount(cells.ravel(), minlength=n_features * np.prod(shape)).reshape(-1, *shape) / n_rows
    own, others, both = (
        entr(shares).sum(axis=1) / np.log(2)
        for shares in (joint.sum(axis=2), joint.sum(axis=1), joint.reshape(n_features, -1))
    )
    return own + others - both, own, others


def _uncertainties(codes: Codes, other: Int[np.ndarray, " rows"]) -> Float[np.ndarray, " features"]:
    gain, own, others = _entropies(codes, other)
    return 2 * gain / (own + others)


def _cfs(arrays: Arrays) -> Scorer:
    codes = _binned(arrays)
    relevances = _uncertainties(codes, arrays.y)
    redundancies = np.array([_uncertainties(codes, column) for column in codes.T])
    return lambda mask: relevances[mask].sum() / np.sqrt(redundancies[np.ix_(mask, mask)].sum())


def _squared_gaps(arrays: Arrays) -> Float[np.ndarray, "features class_pairs"]:
    members = arrays.y == np.unique(arrays.y)[:, None]
    means = (members / members.sum(axis=1, keepdims=True)) @ arrays.X / arrays.X.std(axis=0)
    first, second = np.triu_indices(len(means), 1)
    return np.ascontiguousarray(np.square(means[first] - means[second]).T)


def _distance(arrays: Arrays) -> Scorer:
    gaps = _squared_gaps(arrays)
    return lambda mask: np.sqrt(gaps[mask].sum(axis=0)).mean()


def feature_scores(arrays: Arrays, n_jobs: int, measure: str) -> Float[np.ndarray, " features"]:
    """The plain counterpart of one of our measures, for all columns at once."""
    if measure == "distance":
        return np.sqrt(_squared_gaps(arrays)).mean(axis=1)
    gain, own, others = _entropies(_binned(arrays), arrays.y)
    return {
        "info_gain": gain,
        "gain_ratio": gain / own,
        "symmetrical_uncertainty": 2 * gain / (own + others),
    }[measure]
