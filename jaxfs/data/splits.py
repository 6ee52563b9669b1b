"""Turns the ``cv`` argument into rows to train on and rows to predict."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from sklearn.utils import check_random_state

from jaxfs._utils.options import check_choice, check_count
from jaxfs.data.copies import first_rows
from jaxfs.data.dataset import Dataset

DEFAULT_FOLDS = 5
_MAX_REMOVED = 0.75  # Separating blocks may remove at most this share of a fold's training rows.


class Fold(NamedTuple):
    """The indices of the rows to train on, and of the held-out rows to predict."""

    train: Int[np.ndarray, " train"]
    query: Int[np.ndarray, " queries"]


@dataclass(frozen=True)
class Validation:
    """Folds whose scores are averaged. Rows of weight zero are in none of them.

    Leave-one-out is a single fold of all rows with ``blocks`` set: a row is predicted from the rows outside
    its block, which is its group or else the row alone.
    """

    folds: tuple[Fold, ...]
    blocks: Int[np.ndarray, " rows"] | None = None

    def fits(self, fold: Fold) -> Iterable[tuple[Fold, Int[np.ndarray, " queries"]]]:
        """Yield each fit that a fold needs, with the positions of its queries in ``fold.query``.

        Leave-one-out needs a fit for each block. Any other fold needs one.
        """
        if self.blocks is None:
            yield fold, np.arange(len(fold.query))
            return
        for block in np.unique(self.blocks[fold.query]):
            positions = np.flatnonzero(self.blocks[fold.query] == block)
            yield Fold(fold.train[self.blocks[fold.train] != block], fold.query[positions]), positions


@dataclass(frozen=True)
class PerRun:
    """A ``cv`` that gives each of a selector's independent runs a validation of its own.

    All runs usually share one validation. With ``PerRun``, their subsets also show how much the choice of
    folds matters.

    Args:
        cvs: One ``cv`` for each of the selector's ``n_runs`` runs. Each may be ``"auto"``, ``"loo"``, a number
            of folds, a scikit-learn splitter, or a list of ``(train, query)`` pairs of row indices. A splitter
            with no seed gets the selector's seed plus the index of its run.

    Example:
        >>> import numpy as np
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> even, odd = np.arange(0, 150, 2), np.arange(1, 150, 2)
        >>> cv = jaxfs.PerRun([[(even, odd)], [(odd, even)]])
        >>> selector = jaxfs.FeatureSelector(search="forward", evaluator="naive_bayes", n_runs=2, cv=cv)
        >>> selector.fit(X, y).get_support().tolist()
        [False, False, False, True]
    """

    cvs: Sequence[Any]


def make_validation(cv: Any, dataset: Dataset) -> Validation:
    """Resolve ``"loo"``, a fold count, ``"auto"`` (up to five folds), a splitter or an iterable of splits.

    No fold has one of the dataset's blocks on both sides.
    """
    if isinstance(cv, str):
        check_choice("cv", cv, ("auto", "loo"))
        if cv == "loo":
            return _leave_one_out(dataset)
        cv = _auto_fold_count(dataset)
    if isinstance(cv, LeaveOneOut if dataset.groups is None else LeaveOneGroupOut):
        return _leave_one_out(dataset)
    if isinstance(cv, Integral):
        check_count("cv", cv, 2, dataset.n_rows)
        if dataset.is_regression and np.bincount(dataset.target.strata()).max() < int(cv):
            return make_validation(KFold(cv) if dataset.groups is None else GroupKFold(cv), dataset)
        cv = StratifiedKFold(cv) if dataset.groups is None else StratifiedGroupKFold(cv)
        if dataset.groups is None and dataset.related is not None:
            cv = split_by_block(cv, dataset.target.strata(), dataset.related)
    if hasattr(cv, "split"):
        cv = _split(cv, dataset)
    if not isinstance(cv, Iterable):
        raise ValueError(f"cv must be a fold count, 'loo', a splitter or (train, query) pairs, not {cv!r}.")
    folds = tuple(_check_fold(split, dataset) for split in cv)
    if not folds:
        raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
    if dataset.related is not None:
        separated = (separate(fold, dataset.related) for fold in folds)
        if not (folds := tuple(fold for fold in separated if all(map(len, fold)))):
            raise ValueError(
                "cv's splits leave no rows once related ones are kept together. Pass a fold count."
            )
    return Validation(folds)


def separate(fold: Fold, blocks: Int[np.ndarray, " rows"]) -> Fold:
    """Return the fold with no block on both sides, by dropping the training rows of the queries' blocks.

    If that would leave too few training rows, every second shared block is dropped from the queries instead.
    """
    train, query = fold
    is_shared = np.isin(blocks[train], blocks[query])
    if is_shared.mean() > _MAX_REMOVED:
        query = query[~np.isin(blocks[query], np.unique(blocks[train[is_shared]])[::2])]
        is_shared = np.isin(blocks[train], blocks[query])
    return Fold(train[~is_shared], query)


def split_by_block(
    splitter: Any, labels: Int[np.ndarray, " rows"], blocks: Int[np.ndarray, " rows"]
) -> Iterator[Fold]:
    """Split the first rows of the blocks, and put every other row on the same side as its block's first."""
    _, firsts, block_of = np.unique(blocks, return_index=True, return_inverse=True)
    for split in quiet_splits(splitter, firsts, labels[firsts]):
        yield Fold(*(np.flatnonzero(np.isin(block_of, side)) for side in split))


def with_seed(cv: Any, seed: int) -> Any:
    """Return ``cv`` with this seed given to any splitter in it that has none."""
    if isinstance(cv, PerRun):
        return PerRun([with_seed(each, (seed + run) % 2**32) for run, each in enumerate(cv.cvs)])
    if getattr(cv, "random_state", seed) is None:
        cv = copy.copy(cv)
        cv.random_state = seed
    return cv


def quiet_splits(splitter: Any, X: Any, y: Any, groups: Any = None) -> Iterator[Any]:
    """Return the splits without scikit-learn's warning about a rare class.

    Such a class is simply scored in the folds that hold it.
    """
    if type(splitter) is StratifiedGroupKFold and splitter.shuffle and groups is not None:
        # Before version 1.8, scikit-learn shuffles the groups' class counts but not the groups, and so does not
        # stratify. Renumbering the groups at random gives the folds of later versions on all of them.
        codes, order = np.unique(groups, return_inverse=True)[1], np.arange(len(np.unique(groups)))
        check_random_state(splitter.random_state).shuffle(order)
        splitter, groups = StratifiedGroupKFold(splitter.n_splits), np.argsort(order)[codes]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = iter(splitter.split(X, y, groups))
        first = list(islice(splits, 1))  # The warning comes with the first split.
    return chain(first, splits)


def _auto_fold_count(dataset: Dataset) -> int:
    """The number of folds for ``cv="auto"``: five, or fewer if there are too few blocks or rows of a class."""
    rows = np.arange(dataset.n_rows) if dataset.blocks is None else first_rows(dataset.blocks)
    strata = dataset.target.strata()
    strata = strata[rows] if dataset.groups is None else strata
    return max(2, min(DEFAULT_FOLDS, len(rows), int(np.bincount(strata).max())))


def _leave_one_out(dataset: Dataset) -> Validation:
    rows = np.flatnonzero(dataset.weights)
    blocks = np.arange(dataset.n_rows) if dataset.blocks is None else dataset.blocks
    if len(np.unique(blocks[rows])) < 2:
        raise ValueError(
            "groups holds only one group in these rows, so leaving it out leaves nothing to train on. "
            "Selecting needs two groups, and assessing three."
        )
    return Validation((Fold(rows, rows),), blocks)


def _split(splitter: Any, dataset: Dataset) -> list[Any]:
    name = type(splitter).__name__
    # scikit-learn's splitters declare whether they use groups. For other splitters, _check_fold tests the splits.
    declares = type(splitter).__module__.startswith("sklearn.") and hasattr(splitter, "get_metadata_routing")
    if (
        dataset.groups is not None
        and declares
        and not splitter.get_metadata_routing().consumes("split", ["groups"])
    ):
        raise ValueError(f"cv={name} ignores groups. Pass a fold count, 'loo' or a group splitter.")
    groups = None if dataset.groups is None else dataset.blocks
    y = dataset.target.strata() if dataset.is_regression else dataset.target.as_y()
    if groups is not None and not np.ptp(groups):
        raise ValueError(f"cv={name} cannot split these rows, since they are all in one group.")
    try:
        return list(quiet_splits(splitter, dataset.frame, y, groups))
    except ValueError as error:
        raise ValueError(f"cv={name} cannot split these rows: {error}") from error


def _check_fold(split: Any, dataset: Dataset) -> Fold:
    try:
        train, query = (np.arange(dataset.n_rows)[np.asarray(rows)] for rows in split)
        if train.ndim != 1 or query.ndim != 1:
            raise ValueError("each side must be a list of rows")
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv must give (train, query) pairs of row indices: {error}") from error
    train, query = train[dataset.weights[train] > 0], query[dataset.weights[query] > 0]
    if not (len(train) and len(query)):
        raise ValueError("cv has a split with no training rows or no query rows of weight above zero.")
    if dataset.groups is not None and np.isin(dataset.groups[query], dataset.groups[train]).any():
        raise ValueError("cv has a split with one of the groups on both sides. Pass a fold count or 'loo'.")
    return Fold(train, query)
