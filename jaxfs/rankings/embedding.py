"""Turns a table's rows into the points on which gates are trained."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Real

from jaxfs._utils.arrays import AnyArray
from jaxfs._utils.threads import serial_blas
from jaxfs.data.chunks import in_chunks
from jaxfs.data.dataset import Dataset
from jaxfs.data.sampling import reweighted, sample_by_class
from jaxfs.data.scaling import SCALES, tempered_target
from jaxfs.data.screening import constant_columns

_MAX_LEVELS = 32  # A nominal feature gets a column for each of its commonest levels, up to this many.
# A tall table is sampled down to about this many values, but its rows stay within the limits.
_MAX_CELLS, _ROW_LIMITS = 2 * 10**7, (200, 20_000)
_TARGET_UNIT = 2.0  # Numbers that are this many standard deviations apart are as unlike as two classes.


class Embedding(NamedTuple):
    """Rows as points. A feature may have several columns, such as one for each level.

    Attributes:
        feature_of: The feature that each column belongs to.
        targets: The index of each row's class, as an integer, or its tempered number, as a float. Either way,
            targets that differ by 1 or more have nothing in common.
        blocks: Rows of one block are never each other's neighbours.
    """

    points: Float[AnyArray, "rows columns"]
    feature_of: Int[AnyArray, " columns"]
    targets: Real[AnyArray, " rows"]
    weights: Float[AnyArray, " rows"]
    blocks: Int[AnyArray, " rows"]

    def take(self, rows: Int[AnyArray, " taken"]) -> "Embedding":
        return Embedding(
            self.points[rows], self.feature_of, self.targets[rows], self.weights[rows], self.blocks[rows]
        )


@serial_blas()
def embed(dataset: Dataset) -> tuple[Embedding, Bool[np.ndarray, " features"]]:
    """The rows as centred points, and a mask of the features that are not constant.

    Distances between the points are close to those that ``SmoothNeighbours`` uses. A numeric feature with
    missing values gets a second column, which marks them.
    """
    n_levels = dataset.schema.n_levels
    max_rows = np.clip(_MAX_CELLS // np.clip(n_levels, 1, _MAX_LEVELS).sum(), *_ROW_LIMITS)
    dataset = reweighted(dataset, sample_by_class(dataset, int(max_rows), np.random.default_rng(0)))
    weights, numeric = dataset.weights / dataset.weights.mean(), np.flatnonzero(n_levels == 0)

    chunks = in_chunks(numeric, dataset.n_rows)  # Scaling makes several copies of what it is given.
    scaled = np.hstack([SCALES["tempered"](dataset.values[:, chunk], weights) for chunk in chunks])
    missing = np.isnan(scaled)
    incomplete = missing.any(axis=0)
    columns, features = (
        [np.nan_to_num(scaled, copy=False), missing[:, incomplete]],
        [numeric, numeric[incomplete]],
    )
    for feature in np.flatnonzero(n_levels):
        codes = np.nan_to_num(dataset.values[:, feature], nan=-1)
        levels, counts = np.unique(codes, return_counts=True)
        levels = levels[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]]
        columns.append((codes[:, None] == levels) * np.sqrt(0.5))  # Two levels are then 1 apart.
        features.append(np.full(len(levels), feature))
    points = np.hstack(columns)
    del scaled, columns
    points -= weights @ points / len(weights)
    blocks = np.arange(dataset.n_rows) if dataset.blocks is None else dataset.blocks
    varies, feature_of = ~constant_columns(dataset), np.concatenate(features)
    targets = dataset.target.numbers()
    if dataset.is_regression:
        targets = tempered_target(targets, weights) / _TARGET_UNIT
    points *= varies[feature_of]
    return Embedding(points, feature_of, targets, weights, blocks), varies
