"""Chooses the rows that the default recipe ranks and searches on."""

from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.sampling import reweighted, sample_by_class
from jaxfs.data.splits import Fold, Validation
from jaxfs.evaluators.base import Task
from jaxfs.metrics.registry import resolve_scoring
from jaxfs.selection.cleaning import blanked, clean
from jaxfs.selection.config import Config

# The ranking and the search each get as many rows as make these cells, within these limits.
_RANKED_CELLS, _RANKED_ROWS = 2 * 10**7, (400, 20_000)
_SEARCHED_CELLS, _SEARCHED_ROWS = 8 * 10**6, (400, 4_000)


class Sample(NamedTuple):
    """The cleaned rows to rank the features on, and the task on those to search on.

    Attributes:
        ranked: The larger sample, less any rows that none of the user's own splits trains on.
        with_queries: The larger sample, with those rows.
        given: The user's own splits of ``with_queries``, or ``None`` if ``cv`` holds none.
    """

    ranked: Dataset
    task: Task
    usable: Bool[np.ndarray, " features"]
    notices: list[str]
    with_queries: Dataset
    given: Validation | None = None


def clean_and_sample(
    config: Config,
    dataset: Dataset,
    set_aside: Bool[np.ndarray, " features"],
    seed: int,
    max_ranked: int | None = None,
) -> Sample:
    """Clean the table, and take a sample of a tall one. The search's rows are a sample of the ranking's.

    Args:
        max_ranked: The most rows to rank on, in place of the usual limit.
    """
    scoring, space = resolve_scoring(config.scoring, dataset), config.space
    # The user's own splits name rows of the whole table, so they are made first and then narrowed.
    given = None if isinstance(config.cv, str | Integral) else config.task(dataset, seed)
    rows = np.flatnonzero(dataset.weights) if given is None else _rows_in(given, "train", "query")
    table = dataset if len(rows) == dataset.n_rows else dataset.take(rows)
    sides = None if given is None else _side_ids(given)[rows]
    usable, weights, notices = clean(table, space.free & ~set_aside, space.included, sides)

    rng, n_distinct = np.random.default_rng(seed), np.count_nonzero(weights)
    samples = []
    ranked_limits = _RANKED_ROWS[0], max_ranked or _RANKED_ROWS[1]
    for cells, limits in (_RANKED_CELLS, ranked_limits), (_SEARCHED_CELLS, _SEARCHED_ROWS):
        max_rows = int(np.clip(cells // dataset.n_features, *limits))
        weights = sample_by_class(replace(table, weights=weights), max_rows, rng)
        samples.append((blanked(reweighted(table, weights), usable), rows[weights > 0]))
    (ranked, ranked_rows), (searched, searched_rows) = samples
    if searched.n_rows < n_distinct:
        strata = "quantile of the target" if dataset.is_regression else "class"
        notices.append(
            f"Sampled rows by {strata}: {ranked.n_rows:,} of {n_distinct:,} to rank the features, and "
            f"{searched.n_rows:,} to search and score."
        )
    if given is None:
        return Sample(ranked, replace(config.task(searched, seed), scoring=scoring), usable, notices, ranked)
    validations = [_narrowed(each, searched_rows) for each in given.validations]
    trained = ranked.take(np.flatnonzero(np.isin(ranked_rows, _rows_in(given, "train"))))
    task = replace(given, dataset=searched, validations=validations)
    return Sample(trained, task, usable, notices, ranked, _narrowed(given.validations[0], ranked_rows))


def _rows_in(task: Task, *sides: str) -> Int[np.ndarray, " rows"]:
    used = np.zeros(task.dataset.n_rows, bool)
    for validation in task.validations:
        for fold in validation.folds:
            for side in sides:
                used[getattr(fold, side)] = True
    return np.flatnonzero(used)


def _side_ids(task: Task) -> Int[np.ndarray, " rows"]:
    """A hash of the sides of the folds that each row is on."""
    ids, rng = np.zeros(task.dataset.n_rows, np.int64), np.random.default_rng(0)
    for validation in task.validations:
        for side in chain.from_iterable(validation.folds):
            np.add.at(ids, side, rng.integers(2**63))
    return ids


def _narrowed(validation: Validation, rows: Int[np.ndarray, " kept"]) -> Validation:
    """The folds among the given rows, renumbered. A fold with nothing left on one side is dropped."""
    folds = (
        Fold(*(np.searchsorted(rows, side[np.isin(side, rows)]) for side in fold))
        for fold in validation.folds
    )
    kept = tuple(fold for fold in folds if len(fold.train) and len(fold.query))
    if not kept:
        raise ValueError("cv's splits are too small to survive sampling. Pass larger ones, or name a search.")
    return Validation(kept, None if validation.blocks is None else validation.blocks[rows])
