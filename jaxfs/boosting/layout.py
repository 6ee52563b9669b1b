"""The options, and the arrays of fixed shape in which the compiled code works.

A tree is complete, and its nodes are numbered level by level: the root is 1, and node ``n`` has the children
``2n`` and ``2n + 1``.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8, UInt16, UInt32

from jaxfs._utils.tiling import how_many_fit

SQUARED, LOGISTIC, SOFTMAX = range(3)  # These are the losses for numbers, two classes and more classes.
MAX_SLOTS = 2**16  # A histogram's slots are numbered in 16 bits.

SPLIT = np.dtype([("feature", np.int32), ("cut", np.int32), ("missing_left", np.int32), ("gain", np.float32)])


class Settings(NamedTuple):
    """The options, which ``Boosting`` describes."""

    n_trees: int = 25
    max_depth: int = 4
    learning_rate: float = 0.25
    max_bins: int = 32
    min_leaf_rows: int = 5


class Bins(NamedTuple):
    """A binned table.

    Attributes:
        codes: The bin of each training row and then of each query, or ``MISSING``.
        n_bins: How many bins each feature's known values have.
        n_slots: How many slots each feature takes in a histogram. There is one for each bin, or two if a
            training row lacks the feature.
    """

    codes: UInt8[np.ndarray, "features rows_and_queries"]
    n_bins: Int32[np.ndarray, " features"]
    n_slots: Int32[np.ndarray, " features"]


class Problem(NamedTuple):
    """The target and the weights of the training rows, in the form that the trees fit.

    Attributes:
        loss: ``SQUARED``, ``LOGISTIC`` or ``SOFTMAX``.
        targets: The standardised number, or the indicators of the classes, times ``ONE``.
        start: The scores before the first tree.
        weights: The rows' weights, scaled down until every sum over the rows fits in 32 bits.
        max_scale: The most that gradients may be scaled up again, where they are small enough to allow it.
        counts: The scaled weights times ``ONE``, as positive integers.
        penalty: The count of a row of weight 1, which is also the L2 penalty in the gain of a split.
        leaf_penalty: The L2 penalty in the Newton step of a leaf.
        min_leaf_count: The least total count of a leaf.
        max_step: The limit on a leaf's Newton step.
        step_size: The learning rate times ``ONE``.
    """

    loss: int
    targets: Int32[np.ndarray, "outputs rows"]
    start: Int32[np.ndarray, " outputs"]
    weights: Float32[np.ndarray, " rows"]
    max_scale: int
    counts: Int32[np.ndarray, " rows"]
    penalty: np.float32
    leaf_penalty: np.float32
    min_leaf_count: np.int32
    max_step: np.float32
    step_size: np.float32


class Trees(NamedTuple):
    """A fitted model: each inner node's ``SPLIT``, and what each leaf adds to the scores."""

    splits: np.ndarray
    leaves: Int32[np.ndarray, "trees outputs leaves"]

    @classmethod
    def empty(cls, settings: Settings, n_outputs: int) -> Self:
        n_trees, n_leaves = settings.n_trees, 2**settings.max_depth
        return cls(np.zeros((n_trees, n_leaves), SPLIT), np.zeros((n_trees, n_outputs, n_leaves), np.int32))


class Workspace(NamedTuple):
    """One thread's temporary arrays.

    A row's count and its gradients are packed in pairs into 64-bit words, so that one addition sums two. The
    subset's features are divided into blocks whose histograms fit in the memory budget.

    Attributes:
        features: The subset's features.
        offsets: Each one's first slot in the histogram of its block.
        blocks: Each block's first position in ``features``, and at the end the number of features.
        slots: The slot that each row adds to, for each feature. A row's slots lie together in memory.
        scales: The power of two by which each output's gradients and Hessians are multiplied in this tree.
        rows: The rows in order of their nodes, for the even levels and the odd ones.
        bounds: Where each node's rows start and stop in that order.
        totals: The sums of each node's words.
        histograms: For each inner node, the sums of the words that each candidate split would send left.
    """

    features: Int64[np.ndarray, " subset"]
    offsets: Int64[np.ndarray, " subset"]
    blocks: Int64[np.ndarray, " subset_and_1"]
    slots: UInt16[np.ndarray, "rows subset"]
    scores: Int32[np.ndarray, "outputs rows"]
    hessians: Int32[np.ndarray, "outputs rows"]
    words: Int64[np.ndarray, "words rows"]
    scales: Float32[np.ndarray, " outputs"]
    rows: UInt32[np.ndarray, "2 rows"]
    bounds: Int64[np.ndarray, "nodes 2"]
    totals: Int64[np.ndarray, "nodes words"]
    histograms: Int64[np.ndarray, "inner_nodes words slots"]
    gains: Int32[np.ndarray, " slots"]

    @classmethod
    def empty(cls, settings: Settings, n_rows: int, n_outputs: int, n_features: int) -> Self:
        """Allocate for subsets of up to ``n_features``."""
        n_words, n_leaves, n_slots = _sizes(settings, n_outputs, n_features)
        return cls(
            features=np.empty(n_features, np.int64),
            offsets=np.empty(n_features, np.int64),
            blocks=np.empty(n_features + 1, np.int64),
            slots=np.empty((n_rows, n_features), np.uint16),
            scores=np.empty((n_outputs, n_rows), np.int32),
            hessians=np.empty((n_outputs, n_rows), np.int32),
            words=np.empty((n_words, n_rows), np.int64),
            scales=np.empty(n_outputs, np.float32),
            rows=np.empty((2, n_rows), np.uint32),
            bounds=np.empty((2 * n_leaves, 2), np.int64),
            totals=np.empty((2 * n_leaves, n_words), np.int64),
            histograms=np.empty((n_leaves, n_words, n_slots), np.int64),
            gains=np.empty(n_slots, np.int32),
        )


def bytes_per_thread(settings: Settings, n_rows: int, n_outputs: int, n_features: int) -> int:
    """About how much memory a ``Workspace`` and its ``Trees`` take."""
    n_words, n_leaves, n_slots = _sizes(settings, n_outputs, n_features)
    per_row = 2 * n_features + 8 * (n_outputs + n_words + 1)
    per_leaf = 8 * n_words * n_slots + settings.n_trees * (SPLIT.itemsize + 4 * n_outputs)
    return n_rows * per_row + n_leaves * per_leaf


def _sizes(settings: Settings, n_outputs: int, n_features: int) -> tuple[int, int, int]:
    """The numbers of words, leaves and slots. The slots hold at least one feature, whatever the budget."""
    n_words, n_leaves, per_feature = n_outputs // 2 + 1, 2**settings.max_depth, 2 * settings.max_bins
    n_slots = min(n_features * per_feature, how_many_fit(8 * n_words * n_leaves), MAX_SLOTS)
    return n_words, n_leaves, max(n_slots, per_feature)
