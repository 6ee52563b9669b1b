"""Prepares a table once, and then boosts trees on any subset of its columns."""

import numpy as np
from jaxtyping import Bool, Float, Int32

from jaxfs._utils.threads import run_ranges
from jaxfs._utils.tiling import BATCH, how_many_fit
from jaxfs.boosting.binning import bin_table
from jaxfs.boosting.growing import boost
from jaxfs.boosting.layout import Settings, Trees, Workspace, bytes_per_thread
from jaxfs.boosting.losses import make_problem
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_memory

# Work is measured in trees x outputs x rows x features. A call should do enough to repay Python's overhead.
# Compiled code cannot be interrupted, so it should also end within about a second.
_MIN_WORK, _MAX_WORK = 2**22, 2**29
_ENCODING_BYTES = 20  # Encoding the target takes this much for each row and output.


class Booster:
    """Training rows and queries that are binned, and ready to be fitted and predicted from any subset.

    Attributes:
        link: What turns ``scores`` into numbers or logits.
    """

    def __init__(
        self,
        train: Dataset,
        queries: Float[np.ndarray, "queries features"],
        settings: Settings,
        n_threads: int,
    ) -> None:
        train = train.counted()
        n_outputs = 1 if train.is_regression else np.count_nonzero(train.class_weights)
        check_memory(
            f"Boosting {train.n_rows:,} rows with {n_outputs:,} values in each leaf",
            _ENCODING_BYTES * train.n_rows * int(n_outputs)
            + bytes_per_thread(settings, train.n_rows, int(n_outputs), train.n_features),
            "Use fewer rows, fewer classes or smaller trees.",
        )
        self.settings, self.n_queries, self._n_threads = settings, len(queries), n_threads
        self.problem, self.link = make_problem(train, settings)
        self.bins = bin_table(train, queries, self.problem, settings.max_bins, n_threads)

    @property
    def n_bytes(self) -> int:
        return sum(each.nbytes for each in (*self.bins, *self.problem) if isinstance(each, np.ndarray))

    def scores(self, masks: Bool[np.ndarray, "masks features"]) -> Int32[np.ndarray, "masks outputs queries"]:
        """Fit each mask, and return the sum of its trees for each query."""
        n_outputs, n_rows = self.problem.targets.shape
        scores = np.zeros((len(masks), n_outputs, self.n_queries), np.int32)
        size = int(masks.sum(axis=1).max(initial=1))
        work = self.settings.n_trees * n_outputs * (n_rows + self.settings.max_bins * 8) * (size + 4)
        n_bytes = bytes_per_thread(self.settings, n_rows, n_outputs, size)
        n_threads = min(self._n_threads, how_many_fit(n_bytes, BATCH))
        run_ranges(
            lambda start, stop: self._boost(masks[start:stop], scores[start:stop]),
            len(masks),
            n_threads,
            grain=max(1, min(_MIN_WORK // work, len(masks) // n_threads)),
            max_tasks=max(1, _MAX_WORK // work),
        )
        return scores

    def trees(self, mask: Bool[np.ndarray, " features"]) -> Trees:
        """Fit one mask, and return its model."""
        return self._boost(mask[None], np.zeros((1, len(self.problem.targets), 0), np.int32))

    def fit(
        self, mask: Bool[np.ndarray, " features"]
    ) -> tuple[Trees, Int32[np.ndarray, "1 outputs queries"]]:
        """Fit one mask, and return both its model and what ``scores`` would."""
        scores = np.zeros((1, len(self.problem.targets), self.n_queries), np.int32)
        return self._boost(mask[None], scores), scores

    def gains(self, mask: Bool[np.ndarray, " features"]) -> Float[np.ndarray, " features"]:
        """Fit one mask, and return the total gain of each feature's splits, for each unit of weight."""
        splits = self.trees(mask).splits.ravel()
        return np.bincount(splits["feature"], splits["gain"], len(mask)) / self.problem.counts.sum()

    def _boost(
        self, masks: Bool[np.ndarray, "masks features"], scores: Int32[np.ndarray, "masks outputs queries"]
    ) -> Trees:
        n_outputs, n_rows = self.problem.targets.shape
        work = Workspace.empty(self.settings, n_rows, n_outputs, int(masks.sum(axis=1).max(initial=0)))
        trees = Trees.empty(self.settings, n_outputs)
        n_trees = boost(self.bins, self.problem, np.require(masks, bool, ["C", "W"]), work, trees, scores)
        return Trees(trees.splits[:n_trees], trees.leaves[:n_trees])
