"""Rankings by trained gates, which judge the features together and so can find interactions.

A gate is a feature's weight in the distance between rows. ``gate_training.py`` says how gates are trained.
"""

from functools import partial
from operator import call

import numpy as np
from jaxtyping import Bool, Float, Real
from scipy import stats

from jaxfs._utils.threads import map_in_threads, serial_blas
from jaxfs.data.dataset import Dataset
from jaxfs.rankings.embedding import Embedding, embed

Scores = Float[np.ndarray, " features"]

_MAX_GATES = 2048  # On a wider table, only the features with the best ANOVA scores get a gate.
_MIN_GATES = 9  # With fewer features a search can try every subset, and needs no gates.
_ANOVA_WEIGHT = 0.7
_WIDE = 128  # Among more features than this, many look useful by chance.
_FALSE_DISCOVERY_RATE = 0.2
_MIN_KEPT = 4  # This many of the best features count as better than chance, whatever the tests say.
_CHANCE_PENALTY = 2.0  # This exceeds every score, so subtracting it makes any score negative.


def gates(dataset: Dataset, n_threads: int) -> Scores:
    """Each feature's mean gate during training. A constant feature scores 0."""
    rows, varies = embed(dataset)
    return _mean_gates(rows, _anova(rows)[0], varies)


def gates_and_anova(dataset: Dataset, n_threads: int) -> Scores:
    """The gates, which find interactions, plus the variance that the target explains, which is less noisy.

    On a wide table, features that neither part shows to be better than chance get negative scores, and keep
    their order. A constant feature scores minus infinity.
    """
    rows, varies = embed(dataset)
    explained, p_values = _anova(rows)
    scores = _ANOVA_WEIGHT * _relative(explained) + np.finfo(np.float32).eps
    if varies.sum() >= _MIN_GATES:
        wide = varies.sum() > _WIDE
        trainings = [partial(_mean_gates, rows, explained, varies), partial(_permuted_gates, rows, varies)]
        mean_gates, *by_chance = map_in_threads(call, trainings[: 1 + wide], n_threads)
        scores += _relative(mean_gates)
        if wide:
            significant = stats.false_discovery_control(p_values) < _FALSE_DISCOVERY_RATE
            significant |= mean_gates > np.max(by_chance)
            significant[np.argsort(-scores)[:_MIN_KEPT]] = True
            scores -= _CHANCE_PENALTY * ~significant
    return np.where(varies, scores, -np.inf)


def _relative(scores: Scores) -> Scores:
    return scores / (scores.max() or 1)


def _mean_gates(rows: Embedding, explained: Scores, varies: Bool[np.ndarray, " features"]) -> Scores:
    """Train gates for the varying features that the target explains best. The others score 0."""
    from jaxfs.rankings.gate_training import train_gates  # Only a job that trains gates should import optax.

    mean_gates = np.zeros(len(varies))
    best_first = np.argsort(np.where(varies, -explained, 1), kind="stable")
    gated = np.sort(best_first[: min(_MAX_GATES, varies.sum())])
    if len(gated):
        columns = np.isin(rows.feature_of, gated)
        feature_of = np.searchsorted(gated, rows.feature_of[columns])
        mean_gates[gated] = train_gates(rows._replace(points=rows.points[:, columns], feature_of=feature_of))
    return mean_gates


def _permuted_gates(rows: Embedding, varies: Bool[np.ndarray, " features"]) -> Scores:
    """The gates after the targets are shuffled, which show how far a gate can open by chance."""
    order = np.random.default_rng(0).permutation(len(rows.targets))
    shuffled = rows._replace(targets=rows.targets[order], weights=rows.weights[order])
    return _mean_gates(shuffled, _anova(shuffled)[0], varies)


@serial_blas()
def _anova(rows: Embedding) -> tuple[Scores, Float[np.ndarray, " features"]]:
    """The share of each feature's variance that the target explains, and the F test's p-value."""
    points, feature_of, targets, weights, _ = map(np.asarray, rows)
    between = np.bincount(feature_of, _fitted_squares(points, _regressors(targets, weights), weights))
    explained = between / np.maximum(np.bincount(feature_of, weights @ np.square(points)), 1e-300)

    # The test counts each row as one observation, whatever its weight.
    ones, centred = np.ones(len(points)), points - points.mean(axis=0)
    regressors = _regressors(targets, ones)
    shares = _fitted_squares(centred, regressors, ones) / np.maximum(np.square(centred).sum(axis=0), 1e-300)
    by_column = stats.beta.sf(shares, (len(regressors) - 1) / 2, max(len(points) - len(regressors), 1) / 2)
    # A feature takes the smallest p-value of its columns, with Bonferroni's correction.
    p_values = np.ones(len(explained))
    np.fmin.at(p_values, feature_of, by_column * np.bincount(feature_of)[feature_of])
    return explained.round(12), p_values


def _regressors(
    targets: Real[np.ndarray, " rows"], weights: Float[np.ndarray, " rows"]
) -> Float[np.ndarray, "regressors rows"]:
    """An indicator for each class, or a constant and the centred number. They are orthogonal under the weights."""
    if targets.dtype.kind == "f":
        return np.stack([np.ones(len(targets)), targets - np.average(targets, weights=weights)])
    return (targets == np.unique(targets)[:, None]).astype(float)


def _fitted_squares(
    points: Float[np.ndarray, "rows columns"],
    regressors: Float[np.ndarray, "regressors rows"],
    weights: Float[np.ndarray, " rows"],
) -> Float[np.ndarray, " columns"]:
    """The weighted sum of squares of each column's least-squares fit on orthogonal regressors."""
    weighted = regressors * weights
    return np.square(weighted @ points).T @ (1 / np.maximum((weighted * regressors).sum(axis=1), 1e-300))
