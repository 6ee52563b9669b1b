"""Finds near copies: small sets of rows that lie far closer to each other than to any other row.

Independent rows form a few such sets by chance, especially if there are few columns. So the sets count only if
they are several times commoner than in the same table with each column shuffled. Unless they are extremely tight,
they must also leak the target: a row's target must disagree far less with its copy's than with that of the nearest
row outside the set.

A set's *ratio* is its radius divided by the distance to the nearest row outside it. A tight set has a small ratio.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from jaxfs.data.copies import first_rows, join
from jaxfs.data.dataset import Dataset
from jaxfs.data.disagreement import Disagreement

# Each of these ratios is tried, and the largest that passes the tests is used.
_RATIOS = 1e-5, 1e-3, 1e-2, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85
MANY_COPIES = 0.25  # This is a share of the rows.
_MIN_ROWS = 16
_LEAF_ROWS = 1_500  # Up to this many rows are compared pair by pair.
_TREES = 4  # Several trees are needed, since a split may separate a row from its copy.
_SPLIT_COLUMNS = 8
_SET_SIZES = 4, 64  # A set may hold up to a sixteenth of the rows, within these bounds.
_BEYOND_CHANCE = 5  # The sets must be this many times commoner than in the shuffled table.
_CHANCE = 1e-4
# The sets must leak the target of this share of the rows. The share is larger for loose sets, since many real
# tables have loose sets that leak a little.
_LOOSE, _MIN_LEAK, _MIN_LOOSE_LEAK = 0.5, 0.04, 0.15
_MIN_LEAKS = 5  # At least this many sets must leak.
_SCALING_ROWS = 256

Links = tuple[Int[np.ndarray, " links"], Int[np.ndarray, " links"]]


class _Neighbours(NamedTuple):
    """Each row's nearest rows in order, and the distance to each divided by the distance to the next."""

    rows: Int[np.ndarray, "rows nearest"]
    ratios: Float[np.ndarray, "rows nearest-1"]

    def n_copies(self, ratio: float) -> Int[np.ndarray, " rows"]:
        """For each row, the size of the largest set of its nearest neighbours that is tighter than ``ratio``."""
        return ((self.ratios < ratio) * np.arange(1, self.rows.shape[1])).max(axis=1)


def near_copies(
    dataset: Dataset, distinct: Int[np.ndarray, " distinct"], columns: Bool[np.ndarray, " features"]
) -> Links:
    """Pairs of the ``distinct`` rows that are near copies in the given columns."""
    rng, features = np.random.default_rng(0), np.flatnonzero(columns)
    if len(distinct) < _MIN_ROWS or not len(features):
        return distinct[:0], distinct[:0]
    leaf = next(_leaves(dataset.values, distinct, features, rng))
    points = _standardised(dataset.values[np.ix_(leaf, features)])
    neighbours, target = _nearest(points), Disagreement.of(dataset.target)
    labels = target.labels()
    class_sizes = np.bincount(labels[distinct], minlength=labels.max() + 1)[labels]
    if (ratio := _find_ratio(points, neighbours, target.take(leaf), class_sizes[leaf], rng)) is None:
        return distinct[:0], distinct[:0]
    links = [leaf[np.stack(_links(neighbours, ratio, class_sizes[leaf]))]]
    for _ in range(_TREES if len(leaf) < len(distinct) else 0):
        for rows in _leaves(dataset.values, distinct, features, rng):
            neighbours = _nearest(_standardised(dataset.values[np.ix_(rows, features)]))
            links.append(rows[np.stack(_links(neighbours, ratio, class_sizes[rows]))])
    rows, relatives = np.concatenate(links, axis=1)
    return rows, relatives


def exact_copies_leak(
    dataset: Dataset, first_copy: Int[np.ndarray, " rows"], columns: Bool[np.ndarray, " features"]
) -> bool:
    """Whether the exact copies would inflate a score, by the same test as for near copies."""
    distinct, copies = np.unique(first_copy), np.flatnonzero(first_copy != np.arange(dataset.n_rows))
    n_members = len(copies) + len(np.unique(first_copy[copies]))
    if n_members < _MIN_LEAK * dataset.n_rows:
        return False
    features, target = np.flatnonzero(columns), Disagreement.of(dataset.target)
    leaf = next(_leaves(dataset.values, distinct, features, np.random.default_rng(0)))
    nearest = leaf[_nearest(_standardised(dataset.values[np.ix_(leaf, features)])).rows[:, 0]]
    inside, outside = target.between(copies, first_copy[copies]).mean(), target.between(nearest, leaf).mean()
    return _leaks(target, inside, outside, len(copies), n_members / dataset.n_rows, _MIN_LEAK)


def _find_ratio(
    points: Float[np.ndarray, "rows features"],
    neighbours: _Neighbours,
    target: Disagreement,
    class_sizes: Int[np.ndarray, " rows"],
    rng: np.random.Generator,
) -> float | None:
    """The largest ratio at which the sets are copies, or ``None`` if there is no such ratio."""
    shuffled, found = None, None
    for ratio in _RATIOS:
        rows, relatives = _links(neighbours, ratio, class_sizes)
        if not len(members := np.unique(rows)):
            continue
        firsts = first_rows(join(np.arange(len(points)), rows, relatives)[members])
        outsiders = neighbours.rows[members, neighbours.n_copies(ratio)[members]]
        wrong = target.between(np.stack([neighbours.rows[members, 0], outsiders]), members)
        inside, outside = wrong.mean(axis=1)
        least = _MIN_LEAK if ratio <= _LOOSE else _MIN_LOOSE_LEAK
        leaks = wrong[1, firsts].sum() >= _MIN_LEAKS and _leaks(
            target, inside, outside, len(members) - len(firsts), len(members) / len(points), least
        )
        # Even in one dimension, only a share `ratio` of independent rows has a neighbour this close.
        is_tight = len(members) >= _tight_share(ratio) * len(points) and _beyond_chance(
            len(firsts), ratio * len(points) / 2
        )
        if leaks and found is not None:
            found = ratio
        elif leaks or (is_tight and inside <= outside):
            shuffled = shuffled or _nearest(rng.permuted(points, axis=0))
            if len(members) >= _BEYOND_CHANCE * np.count_nonzero(shuffled.n_copies(ratio)):
                found = ratio
    return found


def _tight_share(ratio: float) -> float:
    """The share of the rows that sets of this ratio must hold to count as copies, whether or not they leak."""
    return _MIN_LEAK if ratio <= 1e-3 else MANY_COPIES if ratio <= 0.05 else np.inf


def _beyond_chance(count: int, expected: float) -> bool:
    return bool(count >= _BEYOND_CHANCE * expected and special.pdtrc(count - 1, expected) < _CHANCE)


def _leaks(
    target: Disagreement, inside: float, outside: float, n_copies: int, share: float, least: float
) -> bool:
    """Whether a row's copy predicts its target far better than the nearest row outside their set does.

    Args:
        inside: The mean disagreement with the copy.
        outside: The mean disagreement with the nearest row outside the set.
        share: The share of the rows that are in sets.
        least: The share of the rows whose target the sets must leak.
    """
    factor = 1 / target.tolerance(1 / 3)
    is_large = factor * inside <= outside and (outside - inside) * share >= least
    chance = special.bdtr(round(inside * n_copies), n_copies, min(outside, 1))
    return bool(is_large and chance < 10 * _CHANCE)


def _links(neighbours: _Neighbours, ratio: float, class_sizes: Int[np.ndarray, " rows"]) -> Links:
    """The pairs of rows that count each other as copies.

    A set that holds most of a class is just a tight class, and does not count.
    """
    counts = neighbours.n_copies(ratio)
    counts[2 * (counts + 1) > class_sizes] = 0
    rows, positions = np.nonzero(np.arange(neighbours.rows.shape[1]) < counts[:, None])
    relatives = neighbours.rows[rows, positions]
    mutual = np.isin(relatives * len(counts) + rows, rows * len(counts) + relatives)
    return rows[mutual], relatives[mutual]


def _nearest(points: Float[np.ndarray, "rows features"]) -> _Neighbours:
    lengths = np.square(points).sum(axis=1)
    squares = lengths[:, None] + lengths - 2 * points @ points.T
    np.fill_diagonal(squares, np.inf)
    count = int(np.clip(len(points) // 16, *_SET_SIZES))
    rows = np.argpartition(squares, count, axis=1)[:, :count]
    # The lower bound hides the rounding errors of computing distances from dot products.
    nearest = np.maximum(np.take_along_axis(squares, rows, axis=1), 1e-13 * (1 + lengths[:, None]))
    order = np.argsort(nearest, axis=1)
    nearest = np.take_along_axis(nearest, order, axis=1)
    return _Neighbours(np.take_along_axis(rows, order, axis=1), np.sqrt(nearest[:, :-1] / nearest[:, 1:]))


def _standardised(values: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, "rows features"]:
    """Standardise each column, after an arcsinh that stops an outlier from setting the scale.

    Missing values all get one fixed value.
    """
    sample = values[:: 1 + len(values) // _SCALING_ROWS]
    lasts = np.maximum(np.count_nonzero(~np.isnan(sample), axis=0, keepdims=True) - 1, 0)
    medians = np.nan_to_num(np.take_along_axis(np.sort(sample, axis=0), lasts // 2, axis=0))
    spreads = np.take_along_axis(np.sort(np.abs(sample - medians), axis=0), lasts * 9 // 10, axis=0)
    offsets = values - medians
    spreads = np.where(spreads > 0, spreads, np.fmax.reduce(np.abs(offsets), axis=0))
    scores = np.nan_to_num(np.arcsinh(offsets / np.where(spreads > 0, spreads, 1)), nan=-1.5, copy=False)
    return scores / np.maximum(scores.std(axis=0), 1e-9)


def _leaves(
    values: Float[np.ndarray, "rows all"],
    rows: Int[np.ndarray, " taken"],
    features: Int[np.ndarray, " features"],
    rng: np.random.Generator,
) -> Iterator[Int[np.ndarray, " leaf"]]:
    """Yield the leaves of a random projection tree (Dasgupta and Freund, 2008).

    Rows that are close usually fall in the same leaf.
    """
    if len(rows) <= _LEAF_ROWS:
        yield rows
        return
    chosen = rng.permutation(features)[:_SPLIT_COLUMNS]
    pending = [(rows, _standardised(values.take(chosen, axis=1)[rows]).astype(np.float32))]
    while pending:
        rows, points = pending.pop()
        if len(rows) <= _LEAF_ROWS:
            yield rows
        else:
            order = np.argpartition(points @ rng.standard_normal(len(chosen), np.float32), len(rows) // 2)
            pending += [(rows[half], points[half]) for half in np.split(order, [len(rows) // 2])]
