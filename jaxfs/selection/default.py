"""The default selector's policy: which rows and columns its search sees, by what score, and for how long.

Every amount of work follows from the table's shape, so a seed gives the same subset on any machine.
"""

from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.data.dataset import Dataset
from jaxfs.data.sampling import reweighted, sample_by_class
from jaxfs.data.splits import Fold, Validation
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.evaluators.smooth import BRIER, SmoothNeighbours
from jaxfs.metrics.registry import resolve_scoring
from jaxfs.searches.base import Search
from jaxfs.searches.gates import Gates
from jaxfs.searches.seeded_chc import SeededCHC
from jaxfs.searches.space import Space
from jaxfs.selection.pairing import Plan, compute_ranking
from jaxfs.selection.tasks import task_for
from jaxfs.selection.vetting import blanked, point_out_leaks, vet
from jaxfs.selection.workload import guess_workload

# Rows for the ranking and for the search: as many as make these cells, within the limits.
_RANKED_CELLS, _RANKED_ROWS = 2 * 10**7, (400, 20_000)
_SEARCHED_CELLS, _SEARCHED_ROWS = 8 * 10**6, (400, 4_000)
_TRIALS_PER_SUBSET = 16  # a handful of features needs no more
# A trial's cost grows with the square of the rows, while their ranking leaves the search less to mend.
_FULL_SEARCH_ROWS, _MIN_TRIALS = 2_000, 500
_DEPARTURE_ROWS = 0.3  # a change to the anchor must save the loss of this many rows
_HALF_TRUSTED_ROWS = 50


def is_default(search: Search, evaluator: Evaluator) -> bool:
    return isinstance(search, SeededCHC | Gates) and isinstance(evaluator, SmoothNeighbours)


def plan_default(
    selector: Any,
    search: Search,
    evaluator: Evaluator,
    dataset: Dataset,
    space: Space,
    set_aside: Bool[np.ndarray, " features"],
    seed: int,
) -> Plan:
    """Vet and sample the table, rank its features, and set what ``search`` leaves open."""
    shown = resolve_scoring(selector.scoring, dataset)
    own_splits = not isinstance(selector.cv, str | Integral)
    given = task_for(selector, dataset, evaluator, seed) if own_splits else None
    rows = np.flatnonzero(dataset.weights) if given is None else _rows_in(given, "train", "query")
    table = dataset if len(rows) == dataset.n_rows else dataset.take(rows)
    sides = None if given is None else _side_ids(given)[rows]
    usable, weights, notices = vet(table, space.free & ~set_aside, space.included, sides)

    rng, n_distinct = np.random.default_rng(seed), np.count_nonzero(weights)
    samples = []
    for cells, limits in (_RANKED_CELLS, _RANKED_ROWS), (_SEARCHED_CELLS, _SEARCHED_ROWS):
        max_rows = int(np.clip(cells // dataset.n_features, *limits))
        weights = sample_by_class(replace(table, weights=weights), max_rows, rng)
        samples.append((blanked(reweighted(table, weights), usable), rows[weights > 0]))
    (ranked, ranked_rows), (searched, searched_rows) = samples
    if searched.n_rows < n_distinct:
        notices.append(
            f"Sampled rows by class: {ranked.n_rows:,} of {n_distinct:,} to rank the features, and "
            f"{searched.n_rows:,} to search and score."
        )
    if given is None:
        task = replace(task_for(selector, searched, evaluator, seed), scoring=shown)
    else:
        validations = [_narrowed(each, searched_rows) for each in given.validations]
        task = replace(given, dataset=searched, validations=validations)
        ranked = ranked.take(np.flatnonzero(np.isin(ranked_rows, _rows_in(given, "train"))))

    if isinstance(search, SeededCHC):
        _size_search(search, searched.n_rows, int(usable.sum()), automatic=selector.search == "auto")
    task = replace(task, workload=guess_workload(search, space, selector.n_runs))
    balances = shown == "balanced_accuracy"
    half_trusted = _HALF_TRUSTED_ROWS if selector.scoring == "auto" else 0
    steered, ranked = (_balanced(each, half_trusted) if balances else each for each in (searched, ranked))
    brier = evaluator.bind(replace(task, dataset=steered, scoring=BRIER))
    ranking = compute_ranking(search, replace(task, dataset=ranked))
    assert ranking is not None
    ranking = np.where(usable, ranking, -np.inf)
    notices += point_out_leaks(dataset.schema.names, brier, ranking)

    familiar = evaluator.bind(replace(task, dataset=_balanced(searched, 0)) if balances else task)
    if balances or shown == "accuracy":
        return Plan(task, brier, ranking, familiar, tuple(notices), ~usable)
    return Plan(task, familiar, ranking, None, tuple(notices), ~usable)


def _size_search(search: SeededCHC, n_rows: int, n_features: int, automatic: bool) -> None:
    if automatic and n_rows > _FULL_SEARCH_ROWS:
        search.trials = max(_MIN_TRIALS, search.trials * _FULL_SEARCH_ROWS**2 // n_rows**2)
    search.trials = min(search.trials, _TRIALS_PER_SUBSET * 2 ** min(n_features, 30))
    if search.departure_penalty is None:
        search.departure_penalty = _DEPARTURE_ROWS / n_rows


def _balanced(dataset: Dataset, half_trusted: int) -> Dataset:
    """Give the classes equal weight, but one of ``half_trusted`` rows only half: a few rows are mostly noise."""
    counts = np.bincount(dataset.labels)[dataset.labels]
    shares: Float[np.ndarray, " rows"] = dataset.weights / dataset.class_weights[dataset.labels]
    return replace(dataset, weights=shares * counts / (counts + half_trusted))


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
