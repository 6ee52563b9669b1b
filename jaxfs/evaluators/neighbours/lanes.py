"""How the accelerator back ends hold their tables.

Training rows are dealt into lanes of one class each. The fast pass keeps one running minimum a lane, and
reports the lanes that could hold a voting row: the shortlist, as a bit for each lane.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float32, Int

from jaxfs._utils.arrays import pad_to, round_up
from jaxfs.evaluators.neighbours.table import Points, Table, group_by_class

WORD = 32  # lanes in one word of a shortlist
MIN_LANES = 64
_QUERY_MULTIPLE = 64


class Lanes(NamedTuple):
    """Tables of one shape, stacked. ``train`` is indexed by table, lane and depth, and ``queries`` by table.

    Attributes:
        weights: 0 marks a row that is only padding.
        classes: Each lane's class, rising.
        real_queries: False for padding.
    """

    train: Points
    queries: Points
    weights: Int[np.ndarray, "tables lanes depth"]
    classes: Int[np.ndarray, "tables lanes"]
    real_queries: Bool[np.ndarray, "tables queries"]
    kinds: Int[np.ndarray, " features"]
    whole: Bool[np.ndarray, "tables features"]
    unit: Float32[np.ndarray, " tables"]


def stack_in_lanes(tables: Sequence[Table]) -> Lanes:
    """Pad tables to one shape, from a few sizes so that similar folds share a compilation."""
    sizes = np.stack([table.class_sizes for table in tables])
    n_lanes = max(MIN_LANES, round_up(3 * int((sizes > 0).sum(axis=1).max()) // 2, WORD))
    depth = -(-int(sizes.sum(axis=1).max()) // n_lanes)
    while (-(-sizes // depth)).sum(axis=1).max() > n_lanes:
        depth += 1
    depth = coarse(depth)
    n_queries = count_padded_queries(tables)

    def deal(table: Table) -> tuple[object, ...]:
        rows, classes = group_by_class(table.class_sizes, depth)
        rows, classes = pad_to(rows, n_lanes, fill=-1), pad_to(classes, n_lanes, fill=classes[-1])
        return (
            Points(*(column[rows] for column in table.train)),
            Points(*(pad_to(column, n_queries) for column in table.queries)),
            np.where(rows < 0, 0, table.weights[rows]),
            classes,
            np.arange(n_queries) < len(table.queries.high),
            table.whole,
            table.unit,
        )

    *stacked, whole, unit = jax.tree.map(lambda *each: np.stack(each), *map(deal, tables))
    return Lanes._make([*stacked, tables[0].kinds, whole, unit])


def count_padded_queries(tables: Sequence[Table]) -> int:
    most = max(len(table.queries.high) for table in tables)
    return _QUERY_MULTIPLE * coarse(-(-most // _QUERY_MULTIPLE))


def coarse(count: int) -> int:
    """Round up to five significant bits, which wastes at most a sixteenth."""
    return round_up(count, 1 << max(0, count.bit_length() - 5))
