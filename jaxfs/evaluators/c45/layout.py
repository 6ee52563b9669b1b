"""The arrays that C4.5's compiled functions share."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, Shaped, UInt64

from jaxfs._utils.tiling import how_many_fit, tiles
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_memory

TOLERANCE = 1e-6  # Weights and gains that differ by less than this count as equal.
# A feature with more levels than this gets branches only for the levels that occur at the node. Otherwise the
# empty branches would fill the memory.
MAX_LEVELS_IN_FULL = 256

# Numba compiles a function anew for each literal that it is given, so callers write np.int64(0) for 0.

# An entry is a row at a node. If its tested value is missing, a row enters every branch with part of its weight.
ENTRY = np.dtype([("row", "i4"), ("label", "i4"), ("weight", "f8")], align=True)

NODE = np.dtype(
    [
        ("feature", "i8"),
        ("threshold", "f8"),  # It is NaN if the feature is nominal.
        ("first_child", "i8"),  # Siblings are adjacent.
        ("n_children", "i8"),  # A leaf has none.
        ("parent", "i8"),
        # This is the level that leads here, or the side of the threshold. Siblings are sorted by it.
        ("branch", "i8"),
        ("weight", "f8"),
        # The remaining fields are used only while the tree is built.
        ("errors", "f8"),  # These are the subtree's training errors, until pruning puts its estimate here.
        ("start", "i8"),  # The node's entries lie between start and stop.
        ("stop", "i8"),
        ("missing_start", "i8"),  # From here on, its entries have no value for its feature.
        ("free", "i8"),  # This is the first entry that neither the node nor an ancestor uses.
        ("known_start", "i8"),  # The parent's entries whose value leads here lie between these two.
        ("known_stop", "i8"),
        ("share", "f8"),  # This is the node's share of the parent's weight, among rows with a known value.
        ("slot", "i8"),  # This is the node's row in the workspace's memo.
    ],
    align=True,
)

# This holds one feature's best split of one node. A gain below 0 marks a feature that cannot split the node.
SPLIT = np.dtype(
    [
        ("gain", "f8"),
        ("ratio", "f8"),
        ("low", "i4"),  # Low and high are the ranks of the values on either side of a numeric cut.
        ("high", "i4"),
        ("first_slot", "i4"),  # The children's rows in the memo start here.
        ("is_scored", "?"),
    ],
    align=True,
)
# Nodes whose splits are not worth remembering all use the unshared slot, and overwrite it.
UNSHARED_SLOT, ROOT_SLOT = 0, 1

VISIT = np.dtype([("node", "i8"), ("weight", "f8")], align=True)

_MAX_TABULATED = 2**16
_SLOTS_PER_MASK = 128


class WorkspaceFullError(Exception):
    """The tree needs a larger workspace."""


class Rules(NamedTuple):
    """The options of ``C45``, as compiled code takes them.

    Attributes:
        deviate: The value that a standard normal variable exceeds with probability ``confidence``.
    """

    min_leaf_weight: float
    prune: bool
    raise_subtrees: bool
    confidence: float
    deviate: float


class TrainingSet(NamedTuple):
    """The training rows, sorted once by every feature. Missing values sort last.

    Attributes:
        entries: The root's entries, one for each row.
        ranks: Each row's position in ``sorted_columns``.
        n_known: How many values of each feature are not missing.
        n_levels: How many levels each feature has, or 0 if it is numeric.
        x_log_x: ``x * log2(x)`` for whole numbers, to look up in computing entropies.
    """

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
    """A tree's nodes, and the training weight of each class at each. Node 0 is the root."""

    nodes: Shaped[np.ndarray, " nodes"]
    class_weights: Float[np.ndarray, "nodes classes"]


class Scratch(NamedTuple):
    """Temporary arrays for scoring one split. The bit sets and level weights are zero between uses."""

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
        features: The features of the current mask.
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
    def of(cls, train: TrainingSet, n_classes: int, n_masks: int, capacity: int) -> Self:
        """Allocate ``capacity`` times what a tree on complete data usually needs."""
        n_features, n_rows = train.columns.shape
        n_levels = int(train.n_levels.max())
        n_nodes = capacity * (n_rows + min(n_levels, MAX_LEVELS_IN_FULL) + 1)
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
            np.empty(capacity * 4 * n_rows, ENTRY),
            scratch,
            np.zeros((n_slots, n_features), SPLIT),
            np.array([ROOT_SLOT + 1]),
            np.zeros(1, np.int64),
            np.empty(n_features, np.int64),
            np.empty(n_nodes, VISIT),
        )
