"""Scores every cluster of columns beside a decoy of itself, in several rounds that each have new decoys.

Nothing in a round may treat a column otherwise than its decoy, since the q-values rest on that alone. So a
shortlist that uses the target does no harm: decoys get on to it by luck as often as null columns do.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Float32, Int
from scipy import special, stats

from jaxfs._utils.threads import run_ranges, serial_blas
from jaxfs._utils.tiling import BATCH, how_many_fit
from jaxfs.data.dataset import Dataset
from jaxfs.data.limits import check_memory
from jaxfs.relevant.association import Association, Effects
from jaxfs.relevant.codes import Codes
from jaxfs.relevant.draws import Blocks, shuffled_order
from jaxfs.relevant.half_samples import fit_halves, least_squares_problem
from jaxfs.relevant.pairs import pair_scores

ALONE, ADJUSTED, PAIRED, IN_TREES = range(4)  # These are the kinds of score.
HALVES_PER_ROUND = 4

# A class of almost no weight lies further out than this, and would overflow the trees' integers.
_MAX_DEVIATIONS = 2**12
_MAX_MEMBERS = 4  # More columns of one cluster would add little to a shortlist.
_N_BOOSTED = 128
_MIN_PAIRED, _MAX_PAIRED = 200, 1024  # Between these limits, two columns are paired for each row.


class Scores(NamedTuple):
    """What the rounds found. The decoys of the clusters follow the clusters themselves.

    Attributes:
        values: Each kind of score, which is never negative.
        frequencies: The share of the half samples in which trees gained more from a cluster than from any decoy.
    """

    values: Float32[np.ndarray, "4 rounds clusters_and_decoys"]
    frequencies: Float[np.ndarray, " clusters"]


class Rounds:
    """What the rounds share. In a round, column ``n_features + j`` is the decoy of column ``j``."""

    def __init__(
        self,
        dataset: Dataset,
        codes: Codes,
        blocks: Blocks,
        clusters: Int[np.ndarray, " features"],
        rng: np.random.Generator,
    ) -> None:
        self._codes, self._blocks, self._weights = codes, blocks, dataset.weights
        self._n_clusters = int(clusters.max()) + 1
        self._owners = np.concatenate([clusters, clusters + self._n_clusters])
        self._targets = _standardised_targets(dataset)
        self._problem = least_squares_problem(dataset, self._targets)
        self._association = Association(codes, self._targets, dataset.weights, blocks, rng)
        self._alone = self._association.scores(self._targets)

    def run(self, rngs: list[np.random.Generator], n_threads: int, on_round: Callable[[], object]) -> Scores:
        """Run a round with each generator."""
        (n_rows, n_outputs), shape = self._targets.shape, (4, len(rngs), 2 * self._n_clusters)
        n_bytes = 8 * n_rows * (min(_MAX_PAIRED, len(self._owners)) + 12 * n_outputs) + 160 * len(
            self._owners
        )
        check_memory(
            f"Testing {len(self._alone):,} columns against {n_outputs:,} outputs in {len(rngs):,} rounds",
            n_bytes + 16 * int(np.prod(shape)),
            "Use fewer columns, fewer classes or a higher fdr.",
        )
        values, wins = np.zeros(shape, np.float32), np.zeros((len(rngs), self._n_clusters), np.uint8)

        def work(start: int, stop: int) -> None:
            for index in range(start, stop):
                wins[index] = self._score(rngs[index], values[:, index])
                on_round()

        with serial_blas():
            run_ranges(work, len(rngs), min(n_threads, how_many_fit(n_bytes, BATCH)), max_tasks=1)
        return Scores(values, wins.mean(axis=0) / HALVES_PER_ROUND)

    def _score(
        self, rng: np.random.Generator, values: Float32[np.ndarray, "4 clusters_and_decoys"]
    ) -> Int[np.ndarray, " clusters"]:
        """Fill in one round's scores, and return how many half samples each cluster won."""
        codes, owners, n_features = self._codes, self._owners, len(self._alone)
        donors = self._blocks.donors(rng)
        alone = np.concatenate([self._alone, self._association.scores(self._targets, donors)])
        listed = self._shortlist(alone, rng)
        features, is_decoy = listed % n_features, listed >= n_features
        table = codes.dense(features)
        table[is_decoy] = table[is_decoy].take(donors, axis=1)

        halves = [self._blocks.half(rng) for _ in range(HALVES_PER_ROUND // 2)]
        boosted = features[:_N_BOOSTED]
        fits = fit_halves(
            table[:_N_BOOSTED],
            codes.n_bins[boosted],
            codes.is_nominal[boosted],
            self._problem,
            halves + [~half for half in halves],
            rng,
        )
        used, effects = fits.effects
        residuals = self._targets.copy()
        for column, effect in zip(used, effects, strict=True):
            residuals -= effect.take(table[column], axis=0, mode="clip")
        adjusted = [
            self._association.scores(residuals, rows, Effects(features[used[own]], effects[own]))
            for rows, own in ((None, ~is_decoy[used]), (donors, is_decoy[used]))
        ]
        residuals -= np.average(residuals, axis=0, weights=self._weights)

        for kind, z_scores in (ALONE, alone), (ADJUSTED, np.concatenate(adjusted)):
            np.maximum.at(values[kind], owners, np.square(np.maximum(z_scores, 0), dtype=np.float32))
        np.maximum.at(values[PAIRED], owners[listed], pair_scores(table, self._weights[:, None] * residuals))
        stump_gains, tree_gains = (
            np.stack([np.bincount(owners[listed[:_N_BOOSTED]], each, values.shape[1]) for each in gains])
            for gains in (fits.stump_gains, fits.tree_gains)
        )
        # The root favours a gain that recurs in every half sample over a large one that does not.
        values[IN_TREES] = np.square(np.sqrt(tree_gains).mean(axis=0))
        gains, decoy_gains = np.hsplit(stump_gains + tree_gains, 2)
        return (gains > decoy_gains.max(axis=1, keepdims=True)).sum(axis=0)

    def _shortlist(
        self, scores: Float[np.ndarray, " columns"], rng: np.random.Generator
    ) -> Int[np.ndarray, " listed"]:
        """The best columns and decoys, with the best first. Ties fall at random, so that they favour neither."""
        order = shuffled_order(-scores, rng)
        if len(order) > 2 * self._n_clusters:
            owners = self._owners[order]
            order = order[pd.Series(owners).groupby(owners).cumcount().to_numpy() < _MAX_MEMBERS]
        return order[: np.clip(2 * len(self._weights), _MIN_PAIRED, _MAX_PAIRED)]


def _standardised_targets(dataset: Dataset) -> Float[np.ndarray, "rows outputs"]:
    """Centred outputs whose variances add up to 1.

    Numbers become normal scores, so that outliers and units do not matter. Each class weighs as in Pearson's
    chi-squared test, so that a rare one is heard. Two classes need only one output.
    """
    if dataset.is_regression:
        targets = special.ndtri(stats.rankdata(dataset.target.numbers()) / (dataset.n_rows + 1))[:, None]
    else:
        present = np.flatnonzero(dataset.class_weights)
        present = present[:1] if len(present) == 2 else present
        targets = (dataset.labels[:, None] == present) / np.sqrt(dataset.class_weights[present])
    targets = targets - np.average(targets, axis=0, weights=dataset.weights)
    spread = np.sqrt(np.average(np.square(targets).sum(axis=1), weights=dataset.weights))
    return np.clip(targets / spread, -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
