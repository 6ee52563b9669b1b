"""The arrays that C4.5's compiled functions share."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, Shaped, UInt64

from jaxfs._utils.tiling import how_many_fit, tiles
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_memory

TOLERANCE = 1e-6  # weights and gains that differ by less are equal
# A column with more levels gets branches only for those that reach the node, or a tree would hold nodes x levels.
MAX_LEVELS_IN_FULL = 256

# Numba compiles a function anew for each literal that it is given, so callers write np.int64(0) for 0.

# A row's presence at a node. A row that misses a tested value is in every branch, with part of its weight.
ENTRY = np.dtype([("row", "i4"), ("label", "i4"), ("weight", "f8")], align=True)

NODE = np.dtype(
    [
        ("feature", "i8"),
        ("threshold", "f8"),  # NaN if the feature is nominal
        ("first_child", "i8"),  # siblings are adjacent
        ("n_children", "i8"),  # 0 for a leaf
        ("parent", "i8"),
        ("branch", "i8"),  # the level that leads here, or the side of the cut; it rises among siblings
        ("weight", "f8"),
        # The rest serves only while the tree is built.
        ("errors", "f8"),  # of the subtree: on its training rows, and later as pruning estimates them
        ("start", "i8"),  # of its entries
        ("stop", "i8"),
        ("missing_start", "i8"),  # its entries from here on miss its feature
        ("free", "i8"),  # the first entry that neither it nor an ancestor uses
        ("known_start", "i8"),  # of the parent's entries whose value leads here
        ("known_stop", "i8"),
        ("share", "f8"),  # of the parent's known weight
        ("slot", "i8"),  # its row of the memo
    ],
    align=True,
)

# One feature's best split of one node. A gain below 0 marks a feature that cannot split it.
SPLIT = np.dtype(
    [
        ("gain", "f8"),
        ("ratio", "f8"),
        ("low", "i4"),  # the ranks on either side of a cut
        ("high", "i4"),
        ("first_slot", "i4"),  # of the children
        ("is_scored", "?"),
    ],
    align=True,
)
UNSHARED_SLOT, ROOT_SLOT = 0, 1

VISIT = np.dtype([("node", "i8"), ("weight", "f8")], align=True)

_MAX_TABULATED = 2**16
_SLOTS_PER_MASK = 128


class OutOfRoomError(Exception):
    """The tree needs a larger workspace."""


class Rules(NamedTuple):
    min_leaf_weight: float
    prune: bool
    raise_subtrees: bool
    confidence: float
    deviate: float  # of the standard normal, with ``confidence`` above it


class Table(NamedTuple):
    """Training rows, sorted once by every feature. Missing values sort last."""

    entries: Shaped[np.ndarray, " rows"]
    columns: Float[np.ndarray, "features rows"]
    sorted_columns: Float[np.ndarray, "features rows"]
    ranks: Int[np.ndarray, "features rows"]
    n_known: Int[np.ndarray, " features"]
    n_levels: Int[np.ndarray, " features"]
    x_log_x: Float[np.ndarray, " whole_weights"]

    @classmethod
    def of(cls, train: Dataset) -> Self:
        entries = np.empty(train.n_rows, ENTRY)
        entries["row"] = np.arange(train.n_rows)
        entries["label"], entries["weight"] = train.labels, train.weights
        columns = np.array(train.values.T, order="C")
        sorted_columns, ranks = np.empty_like(columns), np.empty(columns.shape, np.uint32)
        for tile in tiles(len(columns), 3 * columns[0].nbytes):
            order = np.argsort(columns[tile], axis=1, kind="stable")
            sorted_columns[tile] = np.take_along_axis(columns[tile], order, axis=1)
            np.put_along_axis(ranks[tile], order, entries["row"], axis=1)
        wholes = np.arange(int(min(train.weights.sum(), _MAX_TABULATED)) + 1)
        return cls(
            entries,
            columns,
            sorted_columns,
            ranks,
            (~np.isnan(columns)).sum(axis=1),
            train.schema.n_levels,
            wholes * np.log2(np.maximum(wholes, 1)),
        )


class Tree(NamedTuple):
    """Node 0 is the root."""

    nodes: Shaped[np.ndarray, " nodes"]
    class_weights: Float[np.ndarray, "nodes classes"]


class Scratch(NamedTuple):
    """Room for scoring one split. The bit sets and level weights are zero between uses."""

    entries: Shaped[np.ndarray, " rows"]
    rank_bits: UInt64[np.ndarray, " words"]
    word_bits: UInt64[np.ndarray, " word_groups"]
    level_bits: UInt64[np.ndarray, " level_words"]
    per_class: Float[np.ndarray, "3 classes"]
    per_level: Float[np.ndarray, "levels classes+1"]
    levels_seen: Int[np.ndarray, " rows"]


class Workspace(NamedTuple):
    """One thread's memory.

    Attributes:
        memo: The splits scored so far, a row for each path from the root. The same path holds the same rows
            under any mask, so trees share the work on their large nodes.
        n_slots: How many rows of the memo are taken.
        n_nodes: How many nodes of the tree are taken.
        features: The features of the mask at hand.
        visits: The nodes that a query has yet to visit, with its weight at each.
    """

    tree: Tree
    entries: Shaped[np.ndarray, " entries"]
    scratch: Scratch
    memo: Shaped[np.ndarray, "slots features"]
    n_slots: Int[np.ndarray, " 1"]
    n_nodes: Int[np.ndarray, " 1"]
    features: Int[np.ndarray, " features"]
    visits: Shaped[np.ndarray, " nodes"]

    @classmethod
    def of(cls, table: Table, n_classes: int, n_masks: int, room: int) -> Self:
        """Allocate ``room`` times what a tree on complete data usually needs."""
        n_features, n_rows = table.columns.shape
        n_levels = int(table.n_levels.max())
        n_nodes = room * (n_rows + min(n_levels, MAX_LEVELS_IN_FULL) + 1)
        check_memory(
            f"A C4.5 tree on {n_rows:,} rows of {n_classes:,} classes",
            8 * (n_nodes + n_levels) * n_classes,
            "Use fewer rows, merge the rare classes, or choose another evaluator.",
        )
        n_shared = min(how_many_fit(SPLIT.itemsize * n_features), _SLOTS_PER_MASK * (n_masks - 1))
        n_slots = ROOT_SLOT + 1 + n_shared
        scratch = Scratch(
            np.empty(n_rows, ENTRY),
            np.zeros(n_rows // 64 + 1, np.uint64),
            np.zeros(n_rows // 64**2 + 1, np.uint64),
            np.zeros(n_levels // 64 + 1, np.uint64),
            np.empty((3, n_classes)),
            np.zeros((n_levels, n_classes + 1)),
            np.empty(n_rows, np.int64),
        )
        return cls(
            Tree(np.zeros(n_nodes, NODE), np.empty((n_nodes, n_classes))),
            np.empty(room * 4 * n_rows, ENTRY),
            scratch,
            np.zeros((n_slots, n_features), SPLIT),
            np.array([ROOT_SLOT + 1]),
            np.zeros(1, np.int64),
            np.empty(n_features, np.int64),
            np.empty(n_nodes, VISIT),
        )
