"""Decides whether a target of whole numbers holds quantities, such as prices, or the codes of classes."""

import numpy as np
from jaxtyping import Float, Int, Real
from scipy import sparse, stats

from jaxfs.data.targets import CLASSIFICATION, REGRESSION

MAX_FEW_VALUES = 20
_MAX_CELLS, _MIN_ROWS = 4 * 10**6, 2_000  # A larger table is judged by a sample of its rows.
_SIGNIFICANCE = 0.001
# The means of neighbouring values correlate at about 1 if the values are quantities, and about 0 if they are codes.
_MAX_FOR_CODES, _MIN_FOR_QUANTITIES = 0.4, 0.6


def are_mostly_distinct(n_values: int, n_rows: int) -> bool:
    """Whether a target has too many values for them to be classes."""
    return n_values > max(MAX_FEW_VALUES, n_rows / 2)


def task_of_whole_numbers(
    y: Real[np.ndarray, " rows"], values: Float[np.ndarray, "rows features"], preferred: str | None, name: str
) -> str:
    """A few values are classes. Many are numbers if most are rare, and otherwise the features decide.

    Raises:
        ValueError: There are many values, and the features do not show what they are.
    """
    counts = np.unique(y, return_counts=True)[1]
    if are_mostly_distinct(len(counts), len(y)):
        return REGRESSION
    if preferred is not None:
        return preferred
    if len(counts) <= MAX_FEW_VALUES:
        return CLASSIFICATION
    if np.median(counts) <= 2:
        return REGRESSION
    rows = np.random.default_rng(0).permutation(len(y))[: max(_MIN_ROWS, _MAX_CELLS // values.shape[1])]
    sample = values[rows] if isinstance(values, np.ndarray) else values[rows].toarray()
    if (task := _by_features(np.unique(y[rows], return_inverse=True)[1], sample)) is None:
        raise ValueError(
            f"{name} holds {len(counts):,} different whole numbers, and the features do not show whether they are "
            "quantities or the codes of classes. Pass task='regression' or task='classification' (--task)."
        )
    return task


def _by_features(codes: Int[np.ndarray, " rows"], values: Float[np.ndarray, "rows features"]) -> str | None:
    """Compare the mean rank of each feature at each value of the target with that at the next value."""
    (n_rows, n_features), counts = values.shape, np.bincount(codes)
    ranks = stats.rankdata(np.nan_to_num(values, nan=-np.inf), axis=0)
    ranks = (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-12)
    # For a feature that has nothing to do with the target, these are standard normal.
    deviations = sparse.csr_array((counts[codes] ** -0.5, (codes, np.arange(n_rows)))) @ ranks
    variation, expected = np.square(deviations).sum(axis=0), len(counts) - 1
    if (differs := stats.chi2.sf(variation, expected) < _SIGNIFICANCE / n_features).any():
        alike = (deviations[1:, differs] * deviations[:-1, differs]).sum() / (
            variation[differs] - expected
        ).sum()
        return (
            REGRESSION if alike > _MIN_FOR_QUANTITIES else CLASSIFICATION if alike < _MAX_FOR_CODES else None
        )
    # A trend can be too weak to tell any two values apart.
    trends = stats.zscore(stats.rankdata(codes)) @ ranks / n_rows**0.5
    return REGRESSION if 2 * stats.norm.sf(abs(trends).max()) < _SIGNIFICANCE / n_features else None
