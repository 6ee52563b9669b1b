"""Rankings from trained gates, which judge the features together. They serve searches as priors."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from jaxtyping import Bool, Float
from scipy import stats

from jaxfs._utils.blas import serial_blas
from jaxfs._utils.threads import run_ranges
from jaxfs.data.dataset import Dataset
from jaxfs.data.sampling import reweighted, sample_by_class
from jaxfs.data.scaling import SCALES
from jaxfs.data.screening import constant_columns
from jaxfs.rankings.gate_training import Embedding, train_gates

Merits = Float[np.ndarray, " features"]

_MAX_LEVELS = 32  # rarer levels share the origin
_MAX_CELLS, _ROW_LIMITS = 2 * 10**7, (200, 20_000)
_MAX_GATES = 2048  # on wider tables only the features that are best alone get one
_MIN_GATES = 9  # a search can try every subset of fewer, and needs no gates
_ANOVA_WEIGHT = 0.7
_WIDE = 128  # features; among more, many look useful by luck
_FALSE_DISCOVERY_RATE = 0.2
_MIN_KEPT = 4
_BELOW_CHANCE = 2.0  # more than any merit


@serial_blas()
def gates(dataset: Dataset, n_threads: int) -> Merits:
    """Each feature's mean gate during training; 0 for a constant one."""
    rows, varies = _embed(dataset)
    return _gates(rows, _explained(rows)[0], varies)


@serial_blas()
def gates_and_anova(dataset: Dataset, n_threads: int) -> Merits:
    """The gates, which see interactions, plus the variance that the class explains, which is steadier.

    On a wide table, features that neither shows to be better than chance get negative scores, in the same
    order. A constant feature scores minus infinity.
    """
    rows, varies = _embed(dataset)
    explained, p_values = _explained(rows)
    merits = _ANOVA_WEIGHT * _relative(explained) + np.finfo(np.float32).eps
    if varies.sum() >= _MIN_GATES:
        wide = varies.sum() > _WIDE
        trainings = [partial(_gates, rows, explained, varies), partial(_gates_by_chance, rows, varies)]
        opened, *by_chance = _side_by_side(trainings[: 1 + wide], n_threads)
        merits += _relative(opened)
        if wide:
            real = stats.false_discovery_control(p_values) < _FALSE_DISCOVERY_RATE
            real |= opened > np.max(by_chance)
            real[np.argsort(-merits)[:_MIN_KEPT]] = True
            merits -= _BELOW_CHANCE * ~real
    return np.where(varies, merits, -np.inf)


def _side_by_side(trainings: Sequence[Callable[[], Merits]], n_threads: int) -> list[Merits]:
    done: dict[int, Merits] = {}

    def train(start: int, stop: int) -> None:
        done.update({place: trainings[place]() for place in range(start, stop)})

    run_ranges(train, len(trainings), n_threads)
    return [done[place] for place in range(len(trainings))]


def _relative(scores: Merits) -> Merits:
    return scores / (scores.max() or 1)


def _gates(rows: Embedding, explained: Merits, varies: Bool[np.ndarray, " features"]) -> Merits:
    opened = np.zeros(len(varies))
    gated = np.sort(
        np.argsort(np.where(varies, -explained, 1), kind="stable")[: min(_MAX_GATES, varies.sum())]
    )
    if len(gated):
        columns = np.isin(rows.feature_of, gated)
        feature_of = np.searchsorted(gated, rows.feature_of[columns])
        opened[gated] = train_gates(rows._replace(points=rows.points[:, columns], feature_of=feature_of))
    return opened


def _gates_by_chance(rows: Embedding, varies: Bool[np.ndarray, " features"]) -> Merits:
    """The gates once the classes have been shuffled."""
    order = np.random.default_rng(0).permutation(len(rows.labels))
    shuffled = rows._replace(labels=rows.labels[order], weights=rows.weights[order])
    return _gates(shuffled, _explained(shuffled)[0], varies)


def _explained(rows: Embedding) -> tuple[Merits, Float[np.ndarray, " features"]]:
    """The share of each feature's variance that lies between the classes, and the F test's p-value."""
    points, feature_of, labels, weights, _ = map(np.asarray, rows)
    members = (labels == np.unique(labels)[:, None]) * weights
    totals = members.sum(axis=1)
    between = np.bincount(feature_of, np.square(members @ points).T @ (1 / totals))
    explained = between / np.maximum(np.bincount(feature_of, weights @ np.square(points)), 1e-300)

    # The test is of rows, each a single observation whatever its weight.
    members, centred = members > 0, points - points.mean(axis=0)
    between = np.square(members @ centred).T @ (1 / members.sum(axis=1))
    shares = between / np.maximum(np.square(centred).sum(axis=0), 1e-300)
    by_column = stats.beta.sf(shares, (len(totals) - 1) / 2, max(len(labels) - len(totals), 1) / 2)
    p_values = np.ones(len(explained))
    np.fmin.at(p_values, feature_of, by_column * np.bincount(feature_of)[feature_of])
    return explained.round(12), p_values


def _embed(dataset: Dataset) -> tuple[Embedding, Bool[np.ndarray, " features"]]:
    """Centred points about as far apart as the smooth evaluator's rows, and which features vary."""
    n_levels = dataset.schema.n_levels
    max_rows = np.clip(_MAX_CELLS // np.clip(n_levels, 1, _MAX_LEVELS).sum(), *_ROW_LIMITS)
    dataset = reweighted(dataset, sample_by_class(dataset, int(max_rows), np.random.default_rng(0)))
    weights, numeric = dataset.weights / dataset.weights.mean(), np.flatnonzero(n_levels == 0)

    scaled = SCALES["tempered"](dataset.values[:, numeric], weights)
    missing = np.isnan(scaled)
    gappy = missing.any(axis=0)
    blocks, owners = [np.nan_to_num(scaled), missing[:, gappy]], [numeric, numeric[gappy]]
    for feature in np.flatnonzero(n_levels):
        codes = np.nan_to_num(dataset.values[:, feature], nan=-1)
        levels, counts = np.unique(codes, return_counts=True)
        levels = levels[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]]
        blocks.append((codes[:, None] == levels) * np.sqrt(0.5))
        owners.append(np.full(len(levels), feature))
    points = np.hstack(blocks)
    points -= weights @ points / len(weights)
    groups = np.arange(dataset.n_rows) if dataset.blocks is None else dataset.blocks
    varies, feature_of = ~constant_columns(dataset), np.concatenate(owners)
    return Embedding(points * varies[feature_of], feature_of, dataset.labels, weights, groups), varies
