"""The features that could stand in for each chosen one."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import stats
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs._utils.options import check_count, check_number
from jaxfs.data.dataset import Dataset
from jaxfs.data.sampling import reweighted, sample_by_class
from jaxfs.data.sparse_dataset import SparseDataset, encode_sparse
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.selection.columns import excluded_by_all
from jaxfs.selection.options import make_config
from jaxfs.selection.shortlist import Shortlist

_MAX_ROWS = 4_000
_BINS = 8
_ROUNDING = 1e-9


def substitutes(
    selector: FeatureSelector,
    X: Any,
    y: Any,
    groups: Any = None,
    sample_weight: Any = None,
    *,
    min_similarity: float = 0.7,
    tolerance: float | None = None,
    n_candidates: int = 10,
) -> pd.DataFrame:
    """List the features that could replace each selected feature with little loss of score.

    When features carry the same information, a selector keeps one of them, partly by luck. This finds the
    others, which may be cheaper to measure or easier to explain.

    A substitute must resemble the selected feature, and swapping the two must keep the score and obey the
    selector's constraints. The score alone would not be enough, since any noise can replace a feature that adds
    little.

    Args:
        selector: A fitted ``FeatureSelector``.
        X: The table that it was fitted on. A selector does not store its rows.
        y: Each row's class or number, as given to ``fit``.
        groups: Each row's group, as given to ``fit``.
        sample_weight: Each row's weight, as given to ``fit``.
        min_similarity: How similar a substitute must be, from 0 to 1. Similarity is the absolute rank
            correlation, or Cramér's V if either feature is categorical.
        tolerance: How far the swap may lower the score, in the score's own units. ``None`` allows two standard
            errors, because the selected subset owes some of its score to luck. If the score has no standard
            error, ``None`` allows no fall.
        n_candidates: How many of the most similar features to try in place of each selected one.

    Returns:
        A DataFrame with a row for each pair, in which each feature's best substitute comes first. Its columns are
        ``feature``, ``substitute``, their ``similarity``, the ``score`` after the swap, and the ``change`` in
        score.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> selector = jaxfs.FeatureSelector("forward", "knn", max_features=1).fit(X, y)
        >>> jaxfs.substitutes(selector, X, y, tolerance=0.1)[["feature", "substitute"]].to_numpy().tolist()
        [['petal width (cm)', 'petal length (cm)']]
    """
    check_is_fitted(selector)
    check_number("min_similarity", min_similarity, 0, 1)
    check_number("tolerance", 0 if tolerance is None else tolerance, 0)
    check_count("n_candidates", n_candidates, 1)
    excluded = partial(excluded_by_all, [selector.exclude])
    dataset = encode_sparse(X, y, groups, sample_weight, excluded, selector.result_.task)
    validate_data(
        selector, dataset.frame if hasattr(X, "to_pandas") else X, skip_check_array=True, reset=False
    )
    config, support = make_config(selector, dataset.columns), selector.get_support()
    screening = config.screening(dataset)
    if isinstance(dataset, SparseDataset):
        shortlist = Shortlist.of(config, dataset, screening, np.flatnonzero(support))
        config, support = shortlist.narrow_config(), support[shortlist.features]
        dataset, screening = shortlist.narrow_table(screening), shortlist.narrow_screening(screening)
    labels, space, dataset = dataset.columns, config.space, screening.apply(dataset)
    sample = reweighted(dataset, sample_by_class(dataset, _MAX_ROWS, np.random.default_rng(0)))

    chosen = np.flatnonzero(support & space.free)
    others = np.flatnonzero(~support & space.free & ~screening.set_aside)
    masks, pairs = [support], []
    for feature, similarities in zip(chosen, _similarities(sample, chosen, others), strict=True):
        for candidate in np.argsort(-similarities, kind="stable")[:n_candidates]:
            genes = space.by_gene(support)
            genes[space.gene_of[[feature, others[candidate]]]] = False, True
            if similarities[candidate] >= min_similarity - _ROUNDING and space.holds(genes):
                masks.append(space.expand(genes))
                pairs.append((feature, others[candidate], similarities[candidate]))

    # Any other kind of ``cv`` may hold row indices, which are valid only in the whole table.
    rows = sample if isinstance(selector.cv, str | Integral) else dataset
    task = config.task(rows, selector.result_.seed)
    validation = selector.result_.best_run if len(task.validations) > 1 else 0
    objective = config.evaluator.bind(task)
    scores = objective.score(np.array(masks), validation)
    if scores[0] == -np.inf:
        raise ValueError(objective.explain_failure(support, validation))
    if tolerance is None:
        tolerance = 2 * np.nan_to_num(task.standard_errors(scores, validation)[0])
    table = pd.DataFrame(pairs, columns=["feature", "substitute", "similarity"])
    table = table.assign(score=scores[1:], change=scores[1:] - scores[0])
    table = table[table["change"] >= -tolerance - _ROUNDING * abs(scores[0])]
    table = table.sort_values(["feature", "score"], ascending=[True, False], ignore_index=True)
    return table.assign(
        **{role: labels[table[role].to_numpy(int)].tolist() for role in ("feature", "substitute")}
    )


def _similarities(
    dataset: Dataset, chosen: Int[np.ndarray, " chosen"], others: Int[np.ndarray, " others"]
) -> Float[np.ndarray, "chosen others"]:
    """The similarity of each chosen feature to each other one.

    A missing value ranks below all known values, and is a category of its own.
    """
    ranks = stats.rankdata(np.nan_to_num(dataset.values, nan=-np.inf), axis=0)
    centred = ranks - ranks.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), _ROUNDING)
    similarities, nominal = abs(centred[:, chosen].T @ centred[:, others]), dataset.schema.n_levels > 0
    levels = np.where(nominal, ranks, (ranks - 1) * _BINS // dataset.n_rows)
    for row, column in np.argwhere(nominal[chosen, None] | nominal[others]):
        similarities[row, column] = _cramers_v(levels[:, chosen[row]], levels[:, others[column]])
    return similarities


def _cramers_v(first: Float[np.ndarray, " rows"], second: Float[np.ndarray, " rows"]) -> float:
    counts = stats.contingency.crosstab(first, second).count
    return stats.contingency.association(counts) if min(counts.shape) > 1 else 0.0
