"""Finds columns whose repeated values mark related rows, as a patient's id marks that patient's visits.

Two rows are *tied* if they have the same value in the column, and *adjacent* if their values are next to each
other in sorted order. Rows that are tied in an id agree in their target, or resemble each other, more than adjacent
rows do.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import special, stats

from jaxfs.data.chunks import in_chunks
from jaxfs.data.copies import first_in_block
from jaxfs.data.dataset import Dataset
from jaxfs.data.disagreement import Disagreement
from jaxfs.data.row_order import ID_NAME, is_whole

_PERSON_NAME = re.compile(
    r"(?i)(patient|subject|participant|donor)([\W_]?(id|no\.?|nr|num|number|code|name))?"
)
_MIN_VALUES, _MANY_VALUES = 10, 20
_SMALL_GROUP = 20  # A small group has at most this many rows on average.
_TIED_SHARE = 0.1  # A numeric column with a smaller share of tied rows is a measurement.
_SAMPLED_ROWS = 20_000
_MAX_CANDIDATES = 16  # This does not count the columns that are named like ids.
_COMPARED_COLUMNS = 64
_CHANCE = 1e-4
# These are thresholds on impurity: how much tied rows disagree in their target, relative to other rows.
_PURE, _MOSTLY_PURE, _RELATED = 0.2, 0.4, 0.7
_ALIKE = 0.06  # Rows that disagree less have the same class, or numbers within about a sixth of the ranks.


class Verdict(Enum):
    """How likely a column is to be an id."""

    ID = auto()
    UNCLEAR = auto()  # The data cannot tell whether it is an id, and the score depends on the answer.
    POSSIBLE = auto()  # It is more likely a category, or the answer makes little difference.


class _Pairs(NamedTuple):
    """Pairs of tied rows and pairs of adjacent rows. The two rows of a pair are in different blocks."""

    tied: Int[np.ndarray, "2 tied"]
    adjacent: Int[np.ndarray, "2 adjacent"]


def has_id_name(name: str) -> bool:
    return bool(ID_NAME.fullmatch(name) or _PERSON_NAME.fullmatch(name))


def find_candidates(dataset: Dataset, columns: Bool[np.ndarray, " features"]) -> list[int]:
    """The columns that may be ids: first those named like ids, then those whose tied rows agree most."""
    rows = np.random.default_rng(0).permutation(dataset.n_rows)[:_SAMPLED_ROWS]
    named = [each for each in np.flatnonzero(columns).tolist() if has_id_name(dataset.schema.names[each])]
    others, evidence = np.setdiff1d(np.flatnonzero(columns), named), np.zeros(dataset.n_features)
    target = Disagreement.of(dataset.target)
    by_chance = target.by_chance()
    for features in in_chunks(others, len(rows)):
        values = np.ascontiguousarray(dataset.values[np.ix_(rows, features)].T)
        order = np.argsort(values)
        steps = np.diff(np.take_along_axis(values, order, axis=1))
        # One pair for each value, so that a common one, such as 0, counts no more than the others.
        last_ties = (steps == 0) & (np.pad(steps[:, 1:], ((0, 0), (0, 1)), constant_values=1) != 0)
        n_pairs = last_ties.sum(axis=1)
        tied_in, places = np.nonzero(last_ties)
        disagreements = target.between(rows[order[tied_in, places]], rows[order[tied_in, places + 1]])
        disagreement = np.bincount(tied_in, disagreements, len(features))
        evidence[features] = (n_pairs >= _MIN_VALUES) * (_RELATED * by_chance * n_pairs - disagreement)
    best = np.argsort(-evidence, kind="stable")[:_MAX_CANDIDATES]
    return named + best[evidence[best] > 0].tolist()


def id_links(column: Float[np.ndarray, " rows"]) -> Int[np.ndarray, "2 links"]:
    """Pairs of rows that link all the rows with the same id. A placeholder such as 0 or "unknown" links none."""
    return _neighbouring_rows(column, np.arange(len(column))).tied


def id_verdict(
    dataset: Dataset, feature: int, blocks: Int[np.ndarray, " rows"], is_used: bool
) -> Verdict | None:
    """Whether the column marks related rows that ``blocks`` does not already join.

    ``None`` means that it does not.

    Args:
        is_used: Whether a search could select it. If not, it can leak only through the other columns.
    """
    name, column = dataset.schema.names[feature], dataset.values[:, feature]
    pairs, target = _neighbouring_rows(column, blocks), Disagreement.of(dataset.target)
    n_ties, n_values = pairs.tied.shape[1], len(pd.unique(column))
    is_named = has_id_name(name) and (dataset.schema.n_levels[feature] > 0 or is_whole(column))
    # With about one value for each class, the column is just a recoding of the target.
    if not n_ties or n_values < 2 * len(np.unique(target.labels())):
        return None
    disagreement, by_chance = target.between(*pairs.tied).sum(), target.by_chance()
    if n_values < _MIN_VALUES:
        return Verdict.ID if is_named and disagreement <= _PURE * by_chance * n_ties else None
    is_small = n_values >= _MANY_VALUES and dataset.n_rows <= _SMALL_GROUP * n_values
    if is_named and (is_small or _PERSON_NAME.fullmatch(name)):
        return Verdict.ID

    between = target.between(*pairs.adjacent).sum() / max(1, pairs.adjacent.shape[1])
    is_code = is_named or dataset.schema.n_levels[feature] > 0
    if not is_code and n_ties < _TIED_SHARE * dataset.n_rows:
        return None
    # The target changes slowly along a measurement, so adjacent rows agree as well as tied rows do.
    is_arbitrary = is_code or between > by_chance / 2
    expected = n_ties * (by_chance if is_code or not is_arbitrary else min(between, by_chance))
    impurity = disagreement / expected
    # Where near copies have joined most of an id's rows already, too few ties are left for a test.
    if (
        is_code
        and disagreement < min(1, _MOSTLY_PURE * expected)
        and n_ties < n_values
        and _is_constant_in(blocks, column)
    ):
        return Verdict.ID
    if impurity > _RELATED or special.pdtr(disagreement, expected) > _CHANCE / dataset.n_features:
        return Verdict.POSSIBLE if is_named else None
    resembles = _ties_resemble(dataset, feature, pairs, target)
    if resembles and n_values >= _MANY_VALUES:
        return Verdict.ID
    if not is_arbitrary:
        return None
    is_contiguous = np.count_nonzero(np.diff(column)) < n_values
    if impurity <= target.tolerance(_MOSTLY_PURE) and (is_small or is_named or is_contiguous):
        return Verdict.ID
    if is_used and (is_named or (impurity <= _PURE and (resembles or n_values >= _MANY_VALUES))):
        return Verdict.UNCLEAR
    return Verdict.POSSIBLE if impurity <= _PURE or is_named else None


def _is_constant_in(blocks: Int[np.ndarray, " rows"], column: Float[np.ndarray, " rows"]) -> bool:
    """Whether the blocks join many rows, and the column is nearly always constant within a block."""
    firsts = first_in_block(blocks)
    return bool(
        (firsts != np.arange(len(blocks))).mean() > _TIED_SHARE and (column[firsts] == column).mean() > 0.9
    )


def _neighbouring_rows(column: Float[np.ndarray, " rows"], blocks: Int[np.ndarray, " rows"]) -> _Pairs:
    # Shuffle first. In a table sorted by its target, consecutive ties would agree whatever the column meant.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(column)))
    rows = rows[~pd.DataFrame({"value": column[rows], "block": blocks[rows]}).duplicated().to_numpy()]
    _, codes, counts = np.unique(column[rows], return_inverse=True, return_counts=True)
    is_placeholder = counts > max(len(column) / 20, 10 * np.median(counts) if len(counts) else 0)
    rows = rows[np.argsort(codes, kind="stable")[~np.repeat(is_placeholder, counts)]]
    tied = np.stack([rows[:-1], rows[1:]])[:, np.diff(column[rows]) == 0]
    # Pair each row with the first row of the next value.
    following = np.searchsorted(column[rows], column[rows], side="right")
    adjacent = np.stack([rows[following < len(rows)], rows[following[following < len(rows)]]])
    return _Pairs(tied, adjacent[:, blocks[adjacent[0]] != blocks[adjacent[1]]])


def _ties_resemble(dataset: Dataset, feature: int, pairs: _Pairs, target: Disagreement) -> bool:
    """Whether, in most other columns, tied rows are much closer than adjacent rows with like targets are."""
    alike = pairs.adjacent[:, target.between(*pairs.adjacent) < _ALIKE]
    others = np.random.default_rng(0).permutation(np.delete(np.arange(dataset.n_features), feature))
    if alike.shape[1] < _MIN_VALUES // 2 or len(others) < 2:
        return False
    within, between = _rank_distances(dataset.values[:, others[:_COMPARED_COLUMNS]], pairs.tied, alike)
    # Independent rows are 1/6 apart on average. The second test ignores columns that are functions of this
    # one, in which adjacent rows are close too.
    return bool(((within < 0.6 * between) & (between > 1 / 24)).mean() > 0.5)


def _rank_distances(
    values: Float[np.ndarray, "rows columns"], *pairings: Int[np.ndarray, "2 pairs"]
) -> Iterator[Float[np.ndarray, " columns"]]:
    """For each set of pairs, yield each column's mean squared difference of ranks.

    The ranks are scaled to lie between 0 and 1.
    """
    pairings = tuple(pairs[:, :: 1 + pairs.shape[1] // _SAMPLED_ROWS] for pairs in pairings)
    rows = np.unique(np.concatenate(pairings, axis=1))
    ranks = stats.rankdata(np.nan_to_num(values[rows]), axis=0) / len(rows)
    for pairs in pairings:
        first, second = ranks[np.searchsorted(rows, pairs)]
        yield np.square(first - second).mean(axis=0)
