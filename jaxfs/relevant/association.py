"""Scores how closely each column goes with a target, on all the rows. Only the stored cells are read."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float64, Int, UInt8

from jaxfs._utils.jit import compiled_loop, loop
from jaxfs.boosting.rules import MISSING
from jaxfs.relevant.codes import Codes
from jaxfs.relevant.draws import Blocks

_SHAPE_HANDICAP = (
    0.5  # Most effects are smooth, so any other shape needs a z-score that is higher by this much.
)
_INFLATION_SHUFFLES = 40
_MIN_INFLATION = 0.25


class Effects(NamedTuple):
    """The terms of an additive model: what each code of some columns adds. The last code is for missing values."""

    columns: Int[np.ndarray, " used"]
    values: Float64[np.ndarray, "used codes outputs"]


class Association:
    """The greatest z-score of three chi-squared tests across a column's bins: for a line, a parabola or any shape.

    The z-scores need be only roughly right, since they are judged against those of decoys.
    """

    def __init__(
        self,
        codes: Codes,
        targets: Float[np.ndarray, "rows outputs"],
        weights: Float[np.ndarray, " rows"],
        blocks: Blocks,
        rng: np.random.Generator,
    ) -> None:
        self._codes, self._weights, self._freedom = codes, weights, max(1, targets.shape[1] - 1)
        # A few rows of a rare class would make a small bin look remarkable, so each bin's variance is padded.
        self._padding = np.mean(targets**4) / np.mean(targets**2) ** 2 / 4 * np.mean(weights**2)
        self._inflation: np.ndarray | float = 1.0
        if len(blocks) < len(weights):
            # Related rows inflate a test most for the columns that vary least within blocks, which would drown others.
            total = sum(self._tests(targets, blocks.donors(rng))[0] for _ in range(_INFLATION_SHUFFLES))
            self._inflation = np.maximum(total / _INFLATION_SHUFFLES, _MIN_INFLATION)

    def scores(
        self,
        targets: Float[np.ndarray, "rows outputs"],
        donors: Int[np.ndarray, " rows"] | None = None,
        own: Effects | None = None,
    ) -> Float[np.ndarray, " features"]:
        """Score every column.

        Args:
            donors: If given, the decoys that take their values from these rows are scored instead.
            own: If ``targets`` are a model's residuals, its terms. Each column gets its own term back.
        """
        ratios, freedoms = self._tests(targets, donors, own)
        variances = 2 / (
            9 * freedoms
        )  # Wilson and Hilferty's approximation, unlike a p-value, never underflows.
        line, parabola, shape = (np.cbrt(ratios / self._inflation) - 1 + variances) / np.sqrt(variances)
        return np.where(
            self._codes.is_nominal, shape, np.max([line, parabola, shape - _SHAPE_HANDICAP], axis=0)
        )

    def _tests(
        self,
        targets: Float[np.ndarray, "rows outputs"],
        donors: np.ndarray | None,
        own: Effects | None = None,
    ) -> tuple[Float[np.ndarray, "3 features"], Float[np.ndarray, "3 features"]]:
        """Each test's statistic divided by its degrees of freedom, and those degrees."""
        codes, stored, weights = self._codes, self._codes.stored, self._weights
        weighted = weights[:, None] * (targets - np.average(targets, axis=0, weights=weights))
        variance = np.square(weighted).sum() / np.square(weights).sum() or 1.0
        # Each row holds its weight, the variance that it adds to a sum, and its weighted targets.
        rows = np.column_stack([weights, np.square(weights), weighted])
        if donors is not None:
            rows = np.column_stack([np.bincount(donors, each, len(donors)) for each in rows.T])
        own = own or Effects(np.zeros(0, int), np.zeros((0, 1, 1)))
        places = np.full(stored.shape[1], -1)
        places[own.columns] = np.arange(len(own.columns))
        statistics, freedoms = np.zeros((2, 3, stored.shape[1]))
        _test(
            (stored.indptr, stored.indices, stored.data, codes.zero_codes, codes.n_bins),
            np.ascontiguousarray(rows),
            rows.sum(axis=0),
            (places, own.values),
            self._padding,
            np.empty((MISSING + 1, rows.shape[1])),
            statistics,
            freedoms,
        )
        freedoms = np.maximum(freedoms, 1)
        return statistics / variance / freedoms, freedoms * self._freedom


@compiled_loop
def _test(
    table: tuple[np.ndarray, np.ndarray, UInt8[np.ndarray, " stored"], np.ndarray, np.ndarray],
    rows: Float64[np.ndarray, "rows terms"],
    totals: Float64[np.ndarray, " terms"],
    own: tuple[Int[np.ndarray, " features"], Float64[np.ndarray, "used codes outputs"]],
    padding: float,
    sums: Float64[np.ndarray, "bins terms"],
    statistics: Float64[np.ndarray, "3 features"],
    freedoms: Float64[np.ndarray, "3 features"],
) -> None:
    """Add up each column's rows by bin in ``sums``, with the missing values last, and test those sums."""
    (bounds, stored_rows, codes, zero_codes, n_bins), (places, effects), n_terms = table, own, len(totals)
    for feature in range(len(n_bins)):
        n_known = n_bins[feature]
        for term in range(n_terms):
            for code in range(n_known + 1):
                sums[code, term] = 0
        for index in range(np.uint64(bounds[feature]), np.uint64(bounds[feature + 1])):
            # Unsigned indices spare Numba's test for negative ones.
            slot = np.uint32(codes[index] if codes[index] < n_known else n_known)
            row = np.uint32(stored_rows[index])
            for term in range(n_terms):
                sums[slot, term] += rows[row, term]
        for term in range(n_terms):
            rest = totals[term]
            for code in range(n_known + 1):
                rest -= sums[code, term]
            sums[zero_codes[feature], term] += rest
        if places[feature] >= 0:
            _add_effect(sums, n_known, totals[0], effects[places[feature]])
        line, bend = _line_and_bend(sums, n_known, padding)
        statistics[0, feature], statistics[1, feature] = line, line + bend
        freedoms[0, feature], freedoms[1, feature] = 1, 2
        n_filled, freedom = 0, 0.0
        for code in range(n_known + 1):
            inverse = 1 / (sums[code, 1] + padding)
            n_filled, freedom = (
                n_filled + (sums[code, 1] > 1e-9 * totals[1]),
                freedom + sums[code, 1] * inverse,
            )
            for term in range(2, n_terms):
                statistics[2, feature] += sums[code, term] ** 2 * inverse
        freedoms[2, feature] = freedom * (n_filled - 1) / n_filled


@loop
def _add_effect(
    sums: Float64[np.ndarray, "bins terms"],
    n_known: int,
    weight: float,
    effect: Float64[np.ndarray, "codes outputs"],
) -> None:
    """Add a column's own term, less its mean, to the sums of the residuals."""
    for output in range(effect.shape[1]):
        mean = 0.0
        for code in range(n_known + 1):
            mean += sums[code, 0] * effect[code if code < n_known else -1, output] / weight
        for code in range(n_known + 1):
            sums[code, 2 + output] += sums[code, 0] * (effect[code if code < n_known else -1, output] - mean)


@loop
def _line_and_bend(
    sums: Float64[np.ndarray, "bins terms"], n_known: int, padding: float
) -> tuple[float, float]:
    """The sums of squares that the first two orthogonal polynomials of the bin's number explain."""
    weight, mean, second, third = 1e-9, 0.0, 1e-9, 0.0
    for code in range(n_known):
        weight, mean = weight + sums[code, 0], mean + code * sums[code, 0]
    mean /= weight
    for code in range(n_known):
        second, third = (
            second + (code - mean) ** 2 * sums[code, 0],
            third + (code - mean) ** 3 * sums[code, 0],
        )
    skew, spread, line, bend = third / second, second / weight, 0.0, 0.0
    for term in range(2, sums.shape[1]):
        line_sum, bend_sum, line_variance, bend_variance = 0.0, 0.0, 0.0, 0.0
        for code in range(n_known):
            x = code - mean
            curve = x * x - skew * x - spread
            line_sum, bend_sum = line_sum + x * sums[code, term], bend_sum + curve * sums[code, term]
            variance = sums[code, 1] + padding
            line_variance, bend_variance = (
                line_variance + x * x * variance,
                bend_variance + curve * curve * variance,
            )
        line += line_sum**2 / line_variance if n_known > 1 else 0.0
        bend += bend_sum**2 / bend_variance if n_known > 2 else 0.0
    return line, bend
