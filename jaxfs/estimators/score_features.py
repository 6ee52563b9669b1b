"""Gives each feature a score, without searching for a subset."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxfs._utils.threads import count_threads
from jaxfs.data.sparse_dataset import SparseDataset
from jaxfs.evaluators.sklearn_model import fitted_importances
from jaxfs.rankings.nonzeros import rank_in_blocks
from jaxfs.rankings.registry import MEASURES, ORDERS, UNIVARIATE, get_ranking, is_model
from jaxfs.selection.encoding import encode_table, needs_of


def score_features(
    X: Any,
    y: Any,
    measure: Any = "info_gain",
    *,
    task: str = "auto",
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> Float[np.ndarray, " features"]:
    """Give each feature a score, where higher is better. It can be the ``score_func`` of ``SelectKBest``.

    Args:
        X: A table that may hold numeric, nominal and missing values. A sparse table stays sparse under the
            measures that score each feature alone: all but ``"relieff"``, ``"l1"``, ``"boosting"`` and ``"mrmr"``.
        y: Each row's class or number.
        measure: A ``Ranking``, a scikit-learn model with ``feature_importances_`` or ``coef_``, or one of these
            names. The first four discretise numeric features by the method of Fayyad and Irani, and score 0 if
            it makes no cut. They cut a numeric target into classes by its quantiles.

            - ``"info_gain"``: the mutual information of the feature and the class, in bits.
            - ``"gain_ratio"``: the information gain divided by the feature's entropy.
            - ``"symmetrical_uncertainty"``: the information gain divided by the mean of the two entropies.
            - ``"chi_squared"``: Pearson's statistic for the table of the feature and the class.
            - ``"t_test"``: the largest absolute value of Welch's t, for one class against the rest. It needs classes.
            - ``"distance"``: the mean distance between two classes' means, in standard deviations. It
              needs classes.
            - ``"relieff"``: ReliefF with ten neighbours, or RReliefF for numbers. It finds features that
              matter only together.
            - ``"correlation"``: the absolute correlation with the target, or the correlation ratio with classes.
            - ``"f_test"``: the F statistic, as in scikit-learn's ``f_classif`` and ``f_regression``.
            - ``"l1"``: the penalty at which the feature enters the lasso's path.
            - ``"boosting"``: the total gain of the feature's splits, in one fit of ``Boosting()`` on all the rows.
            - ``"mrmr"``: one over the step at which minimum redundancy, maximum relevance picks the feature.
        task: ``"classification"``, ``"regression"`` or ``"auto"``, as in ``FeatureSelector``.
        groups: Each row's group. ``"relieff"`` takes no neighbour from a row's own group, and the other named
            rankings ignore groups.
        sample_weight: Each row's weight. A weight of 2 counts as the row written twice.
        n_jobs: The number of threads. ``None`` uses every core.

    Returns:
        A score for each column of ``X``, in the order of the columns.

    Example:
        >>> jaxfs.score_features([["a", "x"], ["a", "y"], ["b", "x"], ["b", "y"]], [0, 0, 1, 1])
        array([1., 0.])

    References:
        Fayyad and Irani, "Multi-Interval Discretization of Continuous-Valued Attributes for Classification
        Learning", IJCAI, 1993.

        Kononenko, "Estimating Attributes: Analysis and Extensions of RELIEF", ECML, 1994.

        Efron, Hastie, Johnstone and Tibshirani, "Least Angle Regression", Annals of Statistics, 2004.

        Ding and Peng, "Minimum Redundancy Feature Selection from Microarray Gene Expression Data", Journal of
        Bioinformatics and Computational Biology, 2005.
    """
    ranking = None if is_model(measure) else get_ranking(measure, MEASURES | ORDERS)
    is_univariate = isinstance(measure, str) and measure in UNIVARIATE
    dataset = encode_table(
        X, y, groups, sample_weight, task, needs_of(measure=measure), allow_sparse=is_univariate
    )
    if isinstance(dataset, SparseDataset):
        return rank_in_blocks(measure, dataset, count_threads(n_jobs))
    if ranking is None:
        return fitted_importances(measure, dataset, np.ones(dataset.n_features, bool))
    return ranking(dataset, count_threads(n_jobs))
