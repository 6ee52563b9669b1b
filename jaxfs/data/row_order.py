"""Finds the columns that only record the order of the rows, such as counters, keys and times of entry.

If the rows were entered in order of their target or in batches, or if the target drifted, such a column predicts the
target but means nothing. A column records the order if:

- the table is sorted by it, unless its values thin out towards the ends as a measurement's do; or
- it is a counter: its whole numbers fill their range too evenly to be random draws; or
- its values never repeat, and it is named like a key; or
- it holds dates, going by its type, its name or its digits, and in date order the target comes in batches or drifts.
"""

import re

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import ndimage, special

from jaxfs.data.chunks import in_chunks
from jaxfs.data.dataset import Dataset
from jaxfs.data.disagreement import Disagreement
from jaxfs.data.targets import Target

ID_NAME = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")
ROW_NUMBER_NAME = re.compile(rf"(?i:unnamed: 0|index|row|no\.?|#)|{ID_NAME.pattern}")
_DATE_NAME = re.compile(
    r"(?i:(.*[\W_])?(date|datetime|timestamp|epoch|created|entered)([\W_].*)?|.*_at)|.*[a-z]Date"
)
_UNIX_SECONDS = 6.3e8, 2.3e9  # These are the years 1990 to 2042.
MIN_VALUES = 8  # A column with fewer values is an experimental factor, or is sorted by chance.

_STRETCHES, _STRETCH_ROWS = 20, 1_000
# This share of the steps must go one way. That allows for typing errors and a counter that restarts, but not
# for a cycle such as the hour of the day.
_SORTED_SHARE = 0.97
# A counter repeats a value at most this often. More repeats are the replicates of a balanced design.
_MAX_ROWS_PER_VALUE = 4
_MAX_COUNTERS = 3  # If more columns than this look like counters, the table holds ranks.
# Random draws must be less likely than this, in log probability, to be as even as a counter.
_LOG_CHANCE = -9.0
_SHORT_BATCH = 3  # A short batch has at most this many rows.
_SELDOM = (
    0.6  # In batches or in a drift, consecutive rows disagree less than this times as much as by chance.
)
_SORTED_DRIFT = (
    0.02  # If they disagree less than this times as much, the rows were entered in the target's order.
)
_TREND_DEGREE = 3
# A drift must explain this share of the variance that a trend leaves, and this many standard errors of that share.
_MIN_DRIFT, _DRIFT_ERRORS = 0.15, 3
_ROWS_PER_STEP, _MAX_STEPS = 3, 200
_MIN_THINNING = 0.3  # The slope in _thins_out is about 0.8 for a normal distribution, and 0 for a counter.
_THINNING_CHANCE = 2e-4


def order_columns(dataset: Dataset, rows: Int[np.ndarray, " taken"]) -> Bool[np.ndarray, " features"]:
    """Find the columns that record the order of these rows. The rows should include no copies."""
    found, is_sorted, whole, is_counter = np.zeros((4, dataset.n_features), bool)
    if len(rows) < MIN_VALUES:
        return found
    target, schema = dataset.target.take(rows), dataset.schema
    numeric = np.flatnonzero(schema.n_levels == 0)
    sample = _stretches(rows)
    for features in in_chunks(numeric, len(sample)):
        columns = np.ascontiguousarray(dataset.values[np.ix_(sample, features)].T)
        is_sorted[features], whole[features] = _are_sorted(columns), is_whole(columns)
    for feature in np.flatnonzero(is_sorted).tolist():
        column = dataset.values[rows, feature]
        found[feature] = len(pd.unique(column)) >= MIN_VALUES and not _thins_out(column, target)
    for features in in_chunks(np.flatnonzero(whole), len(rows)):
        # A column with few values in the sample is not a counter, so skip the cost of sorting all of it.
        if len(sample) < len(rows):
            n_values = np.array([len(pd.unique(dataset.values[sample, each])) for each in features])
            features = features[n_values > _STRETCH_ROWS]
        columns = np.ascontiguousarray(dataset.values[np.ix_(rows, features)].T)
        is_counter[features] = _are_counters(columns)
    is_dated = np.array(schema.timed)
    is_dated[whole] |= _look_like_dates(dataset.values[np.ix_(sample[:_STRETCH_ROWS], whole)])
    for feature in numeric.tolist():
        name = schema.names[feature]
        # A column named like an id may have been scaled to fractions. One named "index" must hold whole
        # numbers, or it is a measurement.
        if (ROW_NUMBER_NAME if whole[feature] else ID_NAME).fullmatch(name):
            found[feature] |= len(pd.unique(dataset.values[rows, feature])) == len(rows)
        if is_dated[feature] or _DATE_NAME.fullmatch(name):
            found[feature] |= dates_mark_batches(dataset.values[rows, feature], target)
    return found | is_counter & (is_counter.sum() <= min(_MAX_COUNTERS, dataset.n_features / 2))


def dates_mark_batches(dates: Float[np.ndarray, " rows"], target: Target) -> bool:
    """Whether the target comes in batches, or drifts, once the rows are in order of date."""
    # Shuffle first, since rows with the same date have no order.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(dates)))
    rows = rows[np.argsort(dates[rows], kind="stable")]
    if len(rows) < MIN_VALUES:
        return False
    by_date = Disagreement.of(target.take(rows))
    return _drifts(by_date.positions) if by_date.is_ordered else _come_in_batches(by_date.labels())


def is_whole(columns: Float[np.ndarray, "*features rows"]) -> Bool[np.ndarray, "*features"]:
    """Whether the known values are all whole numbers."""
    return ~(np.abs(columns - np.rint(columns)) > 0).any(axis=-1)


def _look_like_dates(values: Float[np.ndarray, "rows features"]) -> Bool[np.ndarray, " features"]:
    """Whether whole numbers could all be dates such as 20240131, or Unix times in seconds or a finer unit."""
    least, most = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    ranges = [(19900101, 20421231), *(np.multiply(_UNIX_SECONDS, 1000**power) for power in range(4))]
    return np.any([(low <= least) & (most <= high) for low, high in ranges], axis=0)


def _stretches(rows: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " taken"]:
    """Sample evenly spaced stretches of consecutive rows, which show both the local and the overall order."""
    return np.concatenate([each[:_STRETCH_ROWS] for each in np.array_split(rows, _STRETCHES)])


def _are_sorted(columns: Float[np.ndarray, "features rows"]) -> Bool[np.ndarray, " features"]:
    """Whether each column nearly always rises, or nearly always falls.

    Rows are compared with the next row and with more distant ones, since entries may be slightly out of
    order.
    """
    found = np.zeros(len(columns), bool)
    n_rows = columns.shape[1]
    for lag in {1, max(1, min(8, n_rows // 12), n_rows // 20)}:
        earlier, later = columns[:, :-lag], columns[:, lag:]
        rises, falls = np.count_nonzero(earlier < later, axis=1), np.count_nonzero(earlier > later, axis=1)
        # At a long lag one outlying stretch is counted many times, so at least half of the rows must show a step.
        enough = MIN_VALUES - 1 if lag == 1 else earlier.shape[1] / 2
        found |= np.maximum(rises, falls) >= np.maximum(enough, _SORTED_SHARE * (rises + falls))
    return found


def _are_counters(columns: Float[np.ndarray, "features rows"]) -> Bool[np.ndarray, " features"]:
    """Whether whole numbers have fewer repeats, or leave fewer gaps, than random draws from their range would."""
    steps = np.diff(np.sort(columns))
    n_known, rises = np.count_nonzero(~np.isnan(columns), axis=1), steps > 0
    n_values, positions = 1 + rises.sum(axis=1), np.arange(1, columns.shape[1])
    # Count the tied pairs. Each value ties with all the values since the last rise.
    n_ties = ((positions - np.maximum.accumulate(rises * positions, axis=1)) * (steps == 0)).sum(axis=1)
    with np.errstate(all="ignore"):  # An empty or constant column has no steps.
        unit = np.gcd.reduce(np.where(rises & (steps < 2**53), steps, 0).astype(np.int64), axis=1)
        n_slots = 1 + np.nansum(steps, axis=1) / unit
        few_ties = special.pdtr(n_ties, n_known * (n_known - 1) / (2 * n_slots))
        few_gaps = special.pdtr(n_slots - n_values, n_slots * (1 - 1 / n_slots) ** n_known)
    # Relax the threshold for a short column, since even a perfect counter could not reach it.
    unlikely = np.minimum(few_ties, few_gaps) < np.exp(np.maximum(_LOG_CHANCE, 1 - n_known / 2))
    enough = np.maximum(MIN_VALUES, n_known / _MAX_ROWS_PER_VALUE)
    return unlikely & (n_values >= enough) & (2 * n_known > columns.shape[1])


def _come_in_batches(labels: Int[np.ndarray, " rows"]) -> bool:
    """Whether the class changes seldom and abruptly. Along a measurement, classes mix in many short batches."""
    changes = np.diff(labels) != 0
    by_chance = Disagreement(labels, is_ordered=False).by_chance()
    lengths = np.diff(np.flatnonzero(np.r_[True, changes, True]))
    # Single misplaced rows make up to half of the batches short. Mixed classes make 70% or more short.
    return bool(changes.mean() < _SELDOM * by_chance and (lengths <= _SHORT_BATCH).mean() < 0.6)


def _drifts(ranks: Float[np.ndarray, " rows"]) -> bool:
    """Whether each row predicts the next almost exactly, or predicts it well and better than a smooth trend does.

    A trend alone is what a real measurement shows, such as a date of birth. This is Durbin and Watson's test.
    """
    times = np.linspace(-1, 1, len(ranks))
    about_trend = (ranks - np.polyval(np.polyfit(times, ranks, _TREND_DEGREE), times)).var()
    about_previous = np.square(np.diff(ranks)).mean() / 2
    least = max(_MIN_DRIFT, _DRIFT_ERRORS / np.sqrt(len(ranks)))
    limit = np.clip((1 - least) * about_trend, _SORTED_DRIFT * ranks.var(), _SELDOM * ranks.var())
    return bool(about_previous < limit)


def _thins_out(column: Float[np.ndarray, " rows"], target: Target) -> bool:
    """Whether the steps between sorted values widen toward the ends, as they do in the tails of a distribution.

    It regresses the logarithm of each step on its depth in each tail. Thinning in the upper tail alone counts,
    since many measurements have a lower bound. In the lower tail alone it does not, since old keys are often sparser.
    """
    order = np.argsort(column, kind="stable")[: np.count_nonzero(~np.isnan(column))]
    values = column[order]
    # Tied rows get their middle rank, so ties make a step narrow rather than zero.
    distinct, firsts, counts = np.unique(values, return_index=True, return_counts=True)
    stride = max(min(_ROWS_PER_STEP, 1 + 3 * len(distinct) // len(values)), len(distinct) // _MAX_STEPS)
    taken = np.arange(len(distinct))[::-stride][::-1]
    ranks = (firsts + counts / 2)[taken]
    widths, middles = np.log(np.diff(distinct[taken]) / np.diff(ranks)), (ranks[1:] + ranks[:-1]) / 2
    # Equal steps must be caught here. Rounding can leave them a tiny constant, and not zero, once they are centred.
    if (dof := len(widths) - 3) < 1 or np.ptp(widths) == 0:
        return False
    depths = -np.log([1 - middles / len(values), middles / len(values)]).T
    widths, depths = widths - widths.mean(), depths - depths.mean(axis=0)
    covariance = np.linalg.inv(depths.T @ depths)
    slopes = covariance @ depths.T @ widths
    residual = np.square(widths - depths @ slopes).sum() + 1e-9
    chance = special.fdtrc(2, dof, (widths @ widths / residual - 1) * dof / 2)
    # Also test one slope for both tails, which detects a symmetric distribution from fewer rows.
    both = depths.sum(axis=1)
    correlation = min(np.corrcoef(both, widths)[0, 1], 1 - 1e-9)
    chance = min(chance, special.stdtr(dof + 1, -correlation * np.sqrt((dof + 1) / (1 - correlation**2))))
    upper_error = np.sqrt(residual / dof * covariance[0, 0])
    if not (chance < _THINNING_CHANCE and slopes[0] > max(_MIN_THINNING, 1.5 * upper_error)):
        return False
    if not _come_in_batches(labels := Disagreement.of(target.take(order)).labels()):
        return True
    # Each batch may instead have been entered at its own rate. Akaike's criterion chooses between the two models.
    batches = np.cumsum(np.diff(ndimage.median_filter(labels, 5), prepend=0) != 0)[middles.astype(int)]
    batch_residual = np.square(widths - pd.Series(widths).groupby(batches).transform("mean")).sum()
    return bool(residual < batch_residual * np.exp(2 * (len(np.unique(batches)) - 3) / len(widths)))
